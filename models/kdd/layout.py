"""Which column of a data file is which."""

from dataclasses import dataclass
from pathlib import Path

from featurize.schema import COLUMNS, FEATURE_COLUMNS, KDD_COLUMNS, PROTOCOLS
from models.errors import DataError
from models.tables.reader import find_header, plain_name

LABEL = "class"
_LABEL_HEADINGS = (LABEL, "label", "labels", "attack", "attack_type", "target", "xattack")
_KDD_NAMES = tuple(column.name for column in KDD_COLUMNS)
_FEATURE_NAMES = frozenset(column.name for column in FEATURE_COLUMNS)
_PROTOCOL_POSITION = _KDD_NAMES.index("protocol_type")
_NSL_KDD_WIDTH = len(_KDD_NAMES) + 2  # the label, then a difficulty score


@dataclass(frozen=True)
class Layout:
    separator: str
    first_line: int
    """Where the rows start, counted from 1."""
    width: int
    positions: dict[str, int]
    """Of the schema's columns that the file has, and of LABEL if it has one."""


def find_layout(path: Path, opening_lines: list[str]) -> Layout:
    """The layout given by the header or, in a file with none, by the first KDD row."""
    if any("\0" in line for line in opening_lines):
        raise DataError(f"{path}: not UTF-8 text; expected CSV, which may be compressed")
    found = find_header(opening_lines, lambda names: _is_header(names) or _is_row(names))
    if found is None:
        raise DataError(f"{path}: no records found; expected KDD-99 rows, NSL-KDD rows or a records CSV")
    (line, cells), separator = found
    names = [plain_name(cell) for cell in cells]
    if _is_header(names):
        return Layout(separator, line + 1, len(names), _named_positions(path, line, names))
    if not len(_KDD_NAMES) <= len(names) <= _NSL_KDD_WIDTH:
        raise DataError(
            f"{path}, line {line}: {len(names)} cells; with no header, a row has the "
            f"{len(_KDD_NAMES)} KDD columns and then a label"
        )
    positions = dict(zip((*_KDD_NAMES, LABEL), range(len(names)), strict=False))
    return Layout(separator, line, len(names), positions)


def _is_header(names: list[str]) -> bool:
    return len(_FEATURE_NAMES.intersection(names)) >= 2


def _is_row(names: list[str]) -> bool:
    """True also of a damaged first row, which must be reported and not passed over as a title."""
    has_protocol = len(names) > _PROTOCOL_POSITION and names[_PROTOCOL_POSITION] in PROTOCOLS
    is_numbering = names == [str(number) for number in range(len(names))]  # what pandas writes for no names
    return has_protocol or (sum(name.isdigit() for name in names) > len(_KDD_NAMES) // 4 and not is_numbering)


def _named_positions(path: Path, line: int, names: list[str]) -> dict[str, int]:
    label_heading = next((heading for heading in _LABEL_HEADINGS if heading in names), None)
    positions = {}
    for position, name in enumerate(names):
        if name in COLUMNS or name == label_heading:
            if names.count(name) > 1:
                raise DataError(f"{path}, line {line}: the column {name} appears twice")
            positions[name if name in COLUMNS else LABEL] = position
    if label_heading is None and tuple(names[:-1][: len(_KDD_NAMES)]) == _KDD_NAMES:
        # Copies of KDD-99 give the label all sorts of headings, some of which are columns of ours.
        positions.pop(names[len(_KDD_NAMES)], None)
        positions[LABEL] = len(_KDD_NAMES)
    return positions
