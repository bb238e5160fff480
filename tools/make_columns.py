"""Prints docs/columns.md from the schema: python tools/make_columns.py > docs/columns.md"""

from featurize import schema

_SECTIONS = {
    "Identity": (schema.IDENTITY_COLUMNS, "No model reads these."),
    "KDD: the connection": (schema.BASIC_COLUMNS, "[Records](records.md) gives the states and services."),
    "KDD: content": (schema.CONTENT_COLUMNS, "[Content](content.md) says how each is derived."),
    "KDD: traffic": (schema.TRAFFIC_COLUMNS, "[Records](records.md#windows) defines the windows."),
    "Added: the connection": (schema.PROGRESS_COLUMNS, "[Records](records.md#outcomes) gives the rules."),
    "Added: windows": (
        schema.SOURCE_COLUMNS,
        "`victim_` columns count all sources, and the others only this connection's. `target_` is this host "
        "and port,\n`pair_` this host, `sweep_` this port, `subnet_` this host's /24 or /64, "
        "and `source_` anywhere.",
    ),
}


def page() -> str:
    lines = ["# Columns", "", "Generated from `featurize/schema.py`, in the order of the records CSV."]
    for title, (columns, note) in _SECTIONS.items():
        lines += ["", f"## {title}", "", note, "", "| Column | Unit | Meaning |", "|---|---|---|"]
        for column in columns:
            lines.append(
                f"| `{column.name}` | {column.unit} | {column.meaning[0].upper()}{column.meaning[1:]} |"
            )
    return "\n".join(lines)


if __name__ == "__main__":
    print(page())
