"""Turning a column of text into the values that the schema declares."""

import ipaddress
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from featurize.schema import ADDRESS, SERVICES, Column, Kind
from models.attack_names import CLASS_OF_NAME
from models.tables.addresses import address_halves
from models.tables.reader import plain_name, quoted, unknown
from models.tables.times import parse_recorded_time

_NANOSECOND_DIGITS = 9
_UNLISTED_SERVICE = SERVICES.index("other")


class BadCell(Exception):
    """A cell that cannot be read, and the cause."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(cause)
        self.row = row


def convert(column: Column, cells: pl.Series) -> np.ndarray:
    """The column's values, or BadCell."""
    if cells.has_nulls():
        raise BadCell(cells.is_null().arg_true()[0], "the cell is empty")
    if column.kind is Kind.CATEGORY:
        return _each_distinct(cells, _category_parser(column), column.dtype)
    if column.kind is Kind.ADDRESS:
        return _each_distinct(cells, _parse_address, ADDRESS)
    if column.kind is Kind.TIME:
        return _times(cells)
    if column.name == "flow_id":
        _require(cells, ~cells.str.contains("[eE]").to_numpy(), "was rounded, probably by a spreadsheet")
    return _numbers(column, cells)


def convert_labels(cells: pl.Series) -> np.ndarray:
    """The plain name of each row's class or attack; empty where the row has none."""
    return _each_distinct(cells.fill_null(""), _parse_label, np.dtype(object))


def _numbers(column: Column, cells: pl.Series) -> np.ndarray:
    numbers = cells.cast(pl.Float64, strict=False)
    if numbers.has_nulls():
        tidied = cells.str.strip_chars()
        if column.kind is not Kind.INTEGER:  # in a count, a comma could only group thousands
            tidied = tidied.str.replace(",", ".", literal=True)
        numbers = tidied.cast(pl.Float64, strict=False)
    values = numbers.to_numpy()
    _require(cells, np.isfinite(values), "is not a number")
    _require(cells, values >= 0, "is negative")
    if column.kind is Kind.INTEGER:
        largest = np.iinfo(column.dtype).max
        _require(cells, values == np.floor(values), "is not a whole number")
        _require(cells, values < float(largest + 1), f"is above the limit of {largest}")
    elif column.kind is Kind.RATE:
        _require(cells, values <= 1, "is above 1")
    return values


def _times(cells: pl.Series) -> np.ndarray:
    if cells.str.contains(r"^[0-8]?[0-9]{1,9}(\.[0-9]{1,9})?$").all():
        return cells.cast(pl.Decimal(scale=_NANOSECOND_DIGITS)).to_physical().cast(pl.Int64).to_numpy()
    return _each_distinct(cells, parse_recorded_time, np.dtype("i8"))


def _require(cells: pl.Series, good: np.ndarray, complaint: str) -> None:
    if not good.all():
        row = int(good.argmin())
        raise BadCell(row, f"{quoted(cells[row])} {complaint}")


def _each_distinct(cells: pl.Series, parse: Callable[[str], Any], dtype: np.dtype) -> np.ndarray:
    """Call `parse` once for each spelling, of which there are far fewer than rows."""
    spellings = cells.unique(maintain_order=True)
    values = np.empty(len(spellings), dtype)
    for index, text in enumerate(spellings):
        try:
            values[index] = parse(text.strip())
        except ValueError as error:
            raise BadCell((cells == text).arg_true()[0], str(error)) from None
    return values[cells.cast(pl.Enum(spellings)).to_physical().to_numpy()]


def _category_parser(column: Column) -> Callable[[str], int]:
    codes = {plain_name(name): code for code, name in enumerate(column.names)}

    def parse(text: str) -> int:
        code = codes.get(plain_name(text), _UNLISTED_SERVICE if text and column.name == "service" else None)
        if code is None:
            raise ValueError(unknown("value", text, column.names))
        return code

    return parse


def _parse_address(text: str) -> tuple[int, int]:
    try:
        return address_halves(ipaddress.ip_address(text))
    except ValueError:
        raise ValueError(f"{quoted(text)} is not an IP address") from None


def _parse_label(text: str) -> str:
    name = plain_name(text)
    if name and name not in CLASS_OF_NAME:
        raise ValueError(f"unknown attack name {quoted(text)}; use a class or one of KDD-99's attack names")
    return name
