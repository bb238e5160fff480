"""Connection records as CSV, laid out by the schema.

Every cell is a number, an address or one of the schema's own names, so none needs quoting.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from agent.outputs.csv_text import (
    put_address,
    put_integer,
    put_letter,
    put_probability,
    put_rate,
    put_seconds,
)
from featurize.jit import compiled, helper
from featurize.schema import KDD_COLUMNS, KDD_PROTOCOLS, RECORD_COLUMNS, SECOND, SNAPSHOT, Column, Kind
from models.classes import CLASSES

SCORE_COLUMNS = ("verdict", *(f"p_{name}" for name in CLASSES))

_COMMA, _NEWLINE = b",\n"
_ROWS_AT_ONCE = 2048
_WIDEST_CELL = 40
_NO_VERDICTS = np.zeros(0, np.uint8)
_NO_PROBABILITIES = np.zeros((0, len(CLASSES)), np.float32)

_U1, _U2, _U4, _U8, _RATE, _NAME, _TIME, _SECONDS, _WHOLE_SECONDS, _ADDRESS = range(10)
_STYLES = {
    (Kind.INTEGER, 1): _U1,
    (Kind.INTEGER, 2): _U2,
    (Kind.INTEGER, 4): _U4,
    (Kind.INTEGER, 8): _U8,
    (Kind.RATE, 4): _RATE,
    (Kind.CATEGORY, 1): _NAME,
    (Kind.TIME, 8): _TIME,
    (Kind.SECONDS, 8): _SECONDS,
    (Kind.ADDRESS, 16): _ADDRESS,
}
_CELL = np.dtype([("style", "u4"), ("index", "u4"), ("first_name", "u4")])


class _Views(NamedTuple):
    """The bytes of a batch of snapshots as each type that a column may have, one row for each."""

    u1: np.ndarray
    u2: np.ndarray
    u4: np.ndarray
    u8: np.ndarray
    f4: np.ndarray
    f8: np.ndarray


class RecordFormat:
    """The records CSV or, with `kdd`, KDD-99's 41 columns, its whole seconds and only its protocols."""

    def __init__(self, *, scored: bool = False, kdd: bool = False) -> None:
        columns = KDD_COLUMNS if kdd else RECORD_COLUMNS
        headings = [column.name for column in columns] + list(SCORE_COLUMNS if scored else ())
        self.header = b"" if kdd else f"{','.join(headings)}\n".encode()
        self._kdd = kdd
        names = list(CLASSES)
        self._cells = np.zeros(len(columns), _CELL)
        for position, column in enumerate(columns):
            index = SNAPSHOT.fields[column.name][1] // column.dtype.alignment  # type: ignore[index]
            self._cells[position] = (_style(column, kdd), index, len(names))
            names += column.names
        self._names = np.array(names, f"S{_WIDEST_CELL}").view(np.uint8).reshape(len(names), -1)
        self._buffer = np.empty(_ROWS_AT_ONCE * len(headings) * _WIDEST_CELL, np.uint8)

    def lines(
        self,
        snapshots: np.ndarray,
        verdicts: np.ndarray = _NO_VERDICTS,
        probabilities: np.ndarray = _NO_PROBABILITIES,
        finals: np.ndarray | None = None,
    ) -> Iterator[tuple[memoryview, int]]:
        """The final rows, or those given, as text and its number of lines. Each lasts until the next."""
        if finals is None:
            finals = np.flatnonzero(snapshots["final"])
        if self._kdd:
            finals = finals[snapshots["protocol_type"][finals] < len(KDD_PROTOCOLS)]
        raw = np.ascontiguousarray(snapshots).view(np.uint8).reshape(len(snapshots), SNAPSHOT.itemsize)
        views = _Views(*(raw.view(kind) for kind in _Views._fields))
        for start in range(0, len(finals), _ROWS_AT_ONCE):
            rows = finals[start : start + _ROWS_AT_ONCE]
            size = _write_rows(self._buffer, self._cells, self._names, views, rows, verdicts, probabilities)
            yield self._buffer[:size].data, len(rows)


def address_texts(addresses: np.ndarray) -> np.ndarray:
    """An ADDRESS array as an array of byte strings."""
    texts = np.zeros((len(addresses), _WIDEST_CELL), np.uint8)
    _write_addresses(texts, addresses.copy())
    return texts.view(f"S{_WIDEST_CELL}").ravel()


@compiled
def _write_addresses(texts: np.ndarray, addresses: np.ndarray) -> None:
    for row in range(len(addresses)):
        end = put_address(texts[row], 0, addresses[row]["high"], addresses[row]["low"])
        texts[row, end] = 0  # an IPv4 address leaves a spare dot there


def _style(column: Column, kdd: bool) -> int:
    style = _STYLES[column.kind, column.dtype.itemsize]
    return _WHOLE_SECONDS if kdd and style == _SECONDS else style


@compiled
def _write_rows(
    out: np.ndarray,
    cells: np.ndarray,
    names: np.ndarray,
    views: _Views,
    rows: np.ndarray,
    verdicts: np.ndarray,
    probabilities: np.ndarray,
) -> int:
    at = 0
    for row in rows:
        for cell in cells:
            at = put_letter(out, _put_cell(out, at, cell, names, views, np.uint64(row)), _COMMA)
        if len(verdicts):
            at = put_letter(out, _put_name(out, at, names, np.int64(verdicts[row])), _COMMA)
            for column in range(probabilities.shape[1]):
                at = put_letter(out, put_probability(out, at, probabilities[row, column]), _COMMA)
        out[at - 1] = _NEWLINE
    return at


@helper(forceinline=True)
def _put_cell(out: np.ndarray, at: int, cell: Any, names: np.ndarray, views: _Views, row: Any) -> int:
    style, index = cell["style"], cell["index"]
    if style == _U2:
        value = np.uint64(views.u2[row, index])
    elif style == _RATE:
        return put_rate(out, at, views.f4[row, index])
    elif style == _U1:
        value = np.uint64(views.u1[row, index])
    elif style == _U4:
        value = np.uint64(views.u4[row, index])
    elif style == _U8:
        value = views.u8[row, index]
    elif style == _WHOLE_SECONDS:
        value = np.uint64(views.f8[row, index])
    elif style == _NAME:
        return _put_name(out, at, names, np.int64(cell["first_name"] + views.u1[row, index]))
    elif style == _TIME:
        return put_seconds(out, at, np.int64(views.u8[row, index]))
    elif style == _SECONDS:
        return put_seconds(out, at, np.int64(views.f8[row, index] * SECOND + 0.5))
    else:
        return put_address(out, at, views.u8[row, index], views.u8[row, index + 1])
    return put_integer(out, at, value)


@helper
def _put_name(out: np.ndarray, at: int, names: np.ndarray, name: int) -> int:
    length = 0
    while names[name, length]:
        out[at + length] = names[name, length]
        length += 1
    return at + length
