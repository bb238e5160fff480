"""Rewrites the column tables in docs/records.md from the schema: python -m tools.make_columns"""

from itertools import groupby
from pathlib import Path

from featurize import schema

PAGE = Path(__file__).parents[1] / "docs" / "records.md"
_START = "<!-- columns: written by `python -m tools.make_columns` from featurize/schema.py -->\n"
_END = "<!-- end of columns -->\n"

_SECTIONS = {
    "Identity": schema.IDENTITY_COLUMNS,
    "KDD: the connection": schema.BASIC_COLUMNS,
    "KDD: content": schema.CONTENT_COLUMNS,
    "KDD: traffic": schema.TRAFFIC_COLUMNS,
    "Added: the connection": schema.PROGRESS_COLUMNS,
    "Added: sliding windows": schema.SOURCE_COLUMNS,
    "Added: the exchange": schema.EXCHANGE_COLUMNS,
    "Added: the application": schema.APPLICATION_COLUMNS,
    "Added: decaying windows": schema.MEMORY_COLUMNS,
}
_TITLES = {column.name: title for title, columns in _SECTIONS.items() for column in columns}


def _tables() -> str:
    lines = []
    for title, columns in groupby(schema.RECORD_COLUMNS, lambda column: _TITLES[column.name]):
        lines += ["", f"### {title}", "", "| Column | Unit | Meaning |", "|---|---|---|"]
        for column in columns:
            meaning = column.meaning[0].upper() + column.meaning[1:]
            lines.append(f"| `{column.name}` | {column.unit} | {meaning} |")
    return "\n".join(lines) + "\n\n"


def with_current_tables(page: str) -> str:
    return page[: page.index(_START)] + _START + _tables() + page[page.index(_END) :]


if __name__ == "__main__":
    PAGE.write_text(with_current_tables(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
