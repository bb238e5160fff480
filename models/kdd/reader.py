"""Reading a file of connection records, a block of lines at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np
import polars as pl
from xopen import xopen

from featurize.schema import COLUMNS, row_dtype
from models.attack_names import CLASS_OF_NAME
from models.classes import UNLABELLED
from models.errors import DataError
from models.kdd.cells import BadCell, convert, convert_labels
from models.kdd.layout import LABEL, Layout, find_layout
from models.tables.reader import HEADER_SEARCH_LINES, is_comment

MAX_LINE_CHARACTERS = 100_000
_BLOCK_LINES = 50_000
_CLASS_OF_LABEL = CLASS_OF_NAME | {"": UNLABELLED}


@dataclass(frozen=True)
class RecordFile:
    rows: np.ndarray
    """A structured array of the schema's columns that the file has."""
    classes: np.ndarray
    """int8; UNLABELLED where the file gives no class."""
    attack_names: np.ndarray
    """Each row's label as a string, such as `smurf` or `normal`; empty where there is none."""


def read_records(path: str | Path) -> RecordFile:
    """Read KDD-99, NSL-KDD or a records CSV, compressed or not, or raise DataError."""
    path = Path(path)
    blocks = _line_blocks(path)
    opening = next(blocks, [])
    layout = find_layout(path, opening[:HEADER_SEARCH_LINES])
    parts = [_parse_block(path, layout, opening[layout.first_line - 1 :], layout.first_line)]
    for number, block in enumerate(blocks, start=1):
        parts.append(_parse_block(path, layout, block, number * _BLOCK_LINES + 1))
    rows = np.concatenate([rows for rows, _ in parts], dtype=parts[0][0].dtype)
    if len(rows) == 0:
        raise DataError(f"{path}: there are no rows under the header")
    return labelled_records(rows, np.concatenate([names for _, names in parts]))


def labelled_records(rows: np.ndarray, attack_names: np.ndarray) -> RecordFile:
    classes = np.fromiter(map(_CLASS_OF_LABEL.__getitem__, attack_names), np.int8, len(attack_names))
    return RecordFile(rows, classes, attack_names)


def _line_blocks(path: Path) -> Iterator[list[str]]:
    try:
        with xopen(path, "rt", encoding="utf-8-sig", errors="replace", threads=0) as file:
            lines = _bounded_lines(path, file)
            while block := list(islice(lines, _BLOCK_LINES)):
                yield block
    except DataError:
        raise
    except Exception as error:  # each decompressor has an error type of its own
        raise DataError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


def _bounded_lines(path: Path, file: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS), ""), start=1):
        if len(line) == MAX_LINE_CHARACTERS:
            raise DataError(f"{path}, line {number}: over the limit of {MAX_LINE_CHARACTERS:,} characters")
        yield line


def _parse_block(path: Path, layout: Layout, lines: list[str], first_line: int) -> tuple[np.ndarray, ...]:
    """The rows and their attack names."""
    filler = f' \t\n"{layout.separator}'
    kept = [index for index, line in enumerate(lines) if line.lstrip(filler) and not is_comment(line)]
    try:
        return convert_cells(_split(layout, [lines[index] for index in kept]))
    except BadCell as error:
        raise DataError(f"{path}, line {first_line + kept[error.row]}: {error}") from None


def _split(layout: Layout, lines: list[str]) -> dict[str, pl.Series]:
    # Polars takes the width from a header. One spare column shows rows that are too long.
    header = layout.separator.join(map(str, range(layout.width + 1))) + "\n"
    try:
        frame = pl.read_csv(
            "".join([header, *lines]).encode(),
            separator=layout.separator,
            infer_schema=False,
            truncate_ragged_lines=True,
        )
    except pl.exceptions.PolarsError:
        unbalanced = next((row for row, line in enumerate(lines) if line.count('"') % 2), 0)
        raise BadCell(unbalanced, "a quoted cell here or below is not closed properly") from None
    spare, last = frame.to_series(layout.width), frame.to_series(layout.width - 1)
    if len(too_long := (spare.str.strip_chars() != "").arg_true()):
        raise BadCell(too_long[0], f"the row has more than {layout.width} cells")
    for row in last.is_null().arg_true():
        if (width := lines[row].count(layout.separator) + 1) < layout.width and '"' not in lines[row]:
            raise BadCell(row, f"the row is short: it has {width} of {layout.width} cells")
    return {name: frame.to_series(position) for name, position in layout.positions.items()}


def convert_cells(cells: dict[str, pl.Series]) -> tuple[np.ndarray, np.ndarray]:
    """The rows and their attack names, from columns of text. Raises BadCell."""
    height = len(next(iter(cells.values())))
    rows = np.zeros(height, row_dtype(tuple(column for name, column in COLUMNS.items() if name in cells)))
    attack_names = np.full(height, "", dtype=object)
    for name, texts in cells.items():
        try:
            if name == LABEL:
                attack_names = convert_labels(texts)
            else:
                rows[name] = convert(COLUMNS[name], texts)
        except BadCell as error:
            raise BadCell(error.row, f"{name}: {error}") from None
    return rows, attack_names
