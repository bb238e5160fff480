"""The small tables that people type or save from a spreadsheet: costs, labels and manifests."""

import csv
import difflib
import io
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

SEPARATORS = ",;\t|"
FREE_TEXT_COLUMNS = ("note", "notes", "comment", "comments", "remark", "remarks", "description", "reason")
HEADER_SEARCH_LINES = 100
MAX_CHARACTERS = 64_000_000
_QUOTED_LENGTH = 60
_COMMENT = re.compile(r"\s*#(?!N/A|[A-Z/0]+[!?])")  # but not a spreadsheet's error value, such as #REF!

HeaderTest = Callable[[list[str]], bool]


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    """A header and the rows under it, all of one width, with no space around any cell."""

    path: Path
    separator: str
    header: Row
    rows: list[Row]
    error_type: type[Exception]

    def error(self, line: int, cause: str) -> Exception:
        return self.error_type(f"{self.path}, line {line}: {cause}")

    @property
    def names(self) -> list[str]:
        return [plain_name(cell) for cell in self.header.cells]

    def column(self, position: int) -> list[str]:
        return [row.cells[position] for row in self.rows]

    def positions(self, known: Collection[str]) -> dict[str, int]:
        """Where each known column is. Any other but a note is an error, since it may be a misspelling."""
        found: dict[str, int] = {}
        for position, name in enumerate(self.names):
            if name in found:
                raise self.error(self.header.line, f"the column {name} appears twice")
            if name in known:
                found[name] = position
            elif name and name not in FREE_TEXT_COLUMNS:
                raise self.error(self.header.line, unknown("column", self.header.cells[position], known))
            elif not name and (row := next((row for row in self.rows if row.cells[position]), None)):
                raise self.error(row.line, f"{quoted(row.cells[position])} is in a column with no name")
        return found


def read_table(
    path: str | Path, error_type: type[Exception], is_header: HeaderTest, header_hint: str, max_rows: int
) -> Table:
    """Read the table under the first line whose plain names pass `is_header`, or raise `error_type`."""
    path = Path(path)
    text = _read_text(path, error_type)
    lines = io.StringIO(text)
    found = find_header(lines, is_header)
    if found is None:
        raise error_type(f"{path}: no header line found; {header_hint}")
    header, separator = found
    if text.rstrip().count("\n") + 1 - header.line > max_rows:
        raise error_type(f"{path}: more than the limit of {max_rows:,} rows")
    table = Table(path, separator, header, [], error_type)
    table.rows.extend(_rows(table, lines))
    return table


def find_header(lines: Iterable[str], is_header: HeaderTest) -> tuple[Row, str] | None:
    """The header and its separator. Takes no line from `lines` beyond it."""
    for number, line in enumerate(islice(lines, HEADER_SEARCH_LINES), start=1):
        if is_comment(line) or len(line) > csv.field_size_limit():
            continue
        for separator in sorted(SEPARATORS, key=line.count, reverse=True):
            cells = _trimmed(next(csv.reader([line], delimiter=separator, skipinitialspace=True), []))
            if is_header([plain_name(cell) for cell in cells]):
                return Row(number, cells), separator
            if separator not in line:
                break
    return None


def _read_text(path: Path, error_type: type[Exception]) -> str:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise error_type(f"{path}: {error.strerror}") from error
    if "\0" in text:
        raise error_type(f"{path}: not UTF-8 text; save it as CSV in UTF-8")
    if len(text) > MAX_CHARACTERS:
        raise error_type(f"{path}: larger than the limit of {MAX_CHARACTERS // 1_000_000} MB")
    if not text.strip():
        raise error_type(f"{path}: the file is empty")
    return text


def _rows(table: Table, lines: Iterable[str]) -> Iterator[Row]:
    # Comments go before parsing, as a quotation mark in one would swallow the rows after it.
    uncommented = ("\n" if is_comment(line) else line.strip(" \n") + "\n" for line in lines)
    reader = csv.reader(uncommented, delimiter=table.separator, skipinitialspace=True, strict=True)
    width = len(table.header.cells)
    line = table.header.line + 1
    try:
        for raw_cells in reader:
            cells = _trimmed(raw_cells)
            if len(cells) > width:
                raise table.error(line, f"{len(cells)} cells, but the header has {width}")
            if cells and cells != table.header.cells:
                yield Row(line, cells + [""] * (width - len(cells)))
            line = table.header.line + reader.line_num + 1
    except csv.Error as error:
        raise table.error(line, f"a quoted cell is not closed properly, or is too long ({error})") from error


def is_comment(line: str) -> bool:
    return "#" in line and _COMMENT.match(line) is not None


def _trimmed(raw_cells: Sequence[str]) -> list[str]:
    cells = [cell.strip() for cell in raw_cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def plain_name(text: str) -> str:
    """`Src IP`, `src-ip` and `SRC_IP.` are all `src_ip`."""
    return "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold())) or text.strip()


def quoted(text: str) -> str:
    """A cell as a message shows it: short, on one line, and free of control characters."""
    return repr(text if len(text) <= _QUOTED_LENGTH else text[:_QUOTED_LENGTH] + "...")


def first_few(names: Sequence[str], shown: int = 3) -> str:
    others = len(names) - shown
    return ", ".join(names[:shown]) + (f" and {others:,} more" if others > 0 else "")


def unknown(kind: str, text: str, choices: Collection[str]) -> str:
    """The message for a name that is not among `choices`."""
    nearest = difflib.get_close_matches(plain_name(text), list(choices), n=1, cutoff=0.7)
    advice = f"did you mean {nearest[0]}?" if nearest else f"expected one of {', '.join(choices)}"
    return f"unknown {kind} {quoted(text)}; {advice}"


def parse_number(text: str, separator: str) -> float:
    """A number with a decimal point or comma. Raises ValueError, also where it could be read two ways."""
    # Spreadsheets that separate cells with semicolons group thousands with points.
    grouping = "[,.]" if separator == ";" else ","
    if re.fullmatch(rf"[1-9]\d{{0,2}}{grouping}\d{{3}}", text):
        raise ValueError(f"{quoted(text)} could be thousands or a fraction; write it like 1000 or 1.5")
    try:
        digits = re.sub(r"(?<=\d) (?=\d{3}\b)", "", unicodedata.normalize("NFKC", text))
        return float(digits.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        raise ValueError(f"{quoted(text)} is not a number") from None
