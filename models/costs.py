"""The cost matrix: what each verdict costs for each true class."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from models.classes import CLASSES
from models.errors import CostError
from models.tables.reader import (
    FREE_TEXT_COLUMNS,
    Row,
    Table,
    parse_number,
    plain_name,
    quoted,
    read_table,
    unknown,
)

MAX_COST = 1e30  # sums of costs must stay finite, also in float32
_MAX_ROWS = 10_000
_AXES = ("actual", "predicted")
_CORNER = "actual\\predicted"


@dataclass(frozen=True, eq=False)
class CostMatrix:
    """`values[actual, predicted]`, both in the order of CLASSES. Matrices with equal values are equal."""

    values: np.ndarray
    name: str = "custom"

    def __post_init__(self) -> None:
        values = np.array(self.values, dtype=np.float64, order="C")
        if values.shape != (len(CLASSES), len(CLASSES)):
            raise CostError(f"{self.name}: a cost matrix has a row and a column for {', '.join(CLASSES)}")
        if not ((values >= 0) & (values <= MAX_COST)).all():
            raise CostError(f"{self.name}: costs must be numbers from 0 to {MAX_COST:g}")
        if not values.any():
            raise CostError(f"{self.name}: every cost is 0, so no verdict is better than another")
        object.__setattr__(self, "values", values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CostMatrix) and np.array_equal(self.values, other.values)

    def __hash__(self) -> int:
        return hash(tuple(self.values.flat))

    def risks(self, probabilities: np.ndarray) -> np.ndarray:
        """The expected cost of each verdict, shape (n, 5), for class probabilities of shape (n, 5)."""
        return probabilities @ self.values


CUP_COSTS = CostMatrix(
    np.array(
        [
            # Predicted normal, dos, probe, u2r, r2l
            [0, 2, 1, 2, 2],  # actual normal
            [2, 0, 1, 2, 2],  # actual dos
            [1, 2, 0, 2, 2],  # actual probe
            [3, 2, 2, 0, 2],  # actual u2r
            [4, 2, 2, 2, 0],  # actual r2l
        ]
    ),
    "kdd-cup",
)


def read_costs(path: str | Path) -> CostMatrix:
    """Read a CSV with class names on both axes, whose corner cell says what the rows are."""
    hint = f"a cost matrix starts with a line such as {_CORNER},{','.join(CLASSES)}"
    table = read_table(path, CostError, _names_classes, hint, _MAX_ROWS)
    corner, row_axis = _find_corner(table)
    header = table.header
    positions = [
        position
        for position, name in enumerate(table.names)
        if position != corner and name not in FREE_TEXT_COLUMNS and (name or any(table.column(position)))
    ]
    columns = _class_order(table, "column", [(header.line, header.cells[each]) for each in positions])
    rows = _class_order(table, "row", [(row.line, row.cells[corner]) for row in table.rows])
    values = np.zeros((len(CLASSES), len(CLASSES)))
    values[np.ix_(rows, columns)] = [
        [_cost(table, row, position) for position in positions] for row in table.rows
    ]
    return CostMatrix(values if row_axis == "actual" else values.T, str(path))


def write_costs(costs: CostMatrix, path: str | Path) -> None:
    """Write a file that `read_costs` reads back to exactly the same values."""
    lines = [",".join([_CORNER, *CLASSES])]
    for name, row in zip(CLASSES, costs.values.tolist(), strict=True):
        lines.append(",".join([name, *(repr(cost).removesuffix(".0") for cost in row)]))
    Path(path).write_text("\n".join(lines) + "\n", encoding="utf-8")


def _names_classes(names: list[str]) -> bool:
    return sum(name in CLASSES for name in names) >= 2


def _find_corner(table: Table) -> tuple[int, str]:
    """The position of the column that names the rows, and what its heading says that they are."""
    first_words = [name.partition("_")[0] for name in table.names]
    corner = next((position for position, word in enumerate(first_words) if word in _AXES), 0)
    if first_words[corner] not in _AXES:
        raise table.error(
            table.header.line,
            f"the corner cell, {quoted(table.header.cells[0])}, does not say what the rows are; "
            "start it with 'actual' or 'predicted'",
        )
    return corner, first_words[corner]


def _class_order(table: Table, axis: str, headings: list[tuple[int, str]]) -> list[int]:
    """The class of each heading along one axis, which must name every class once."""
    names: list[str] = []
    for line, heading in headings:
        name = plain_name(heading)
        if not name:
            raise table.error(line, f"a {axis} has no class name")
        if name not in CLASSES:
            raise table.error(line, unknown("class", heading, CLASSES))
        if name in names:
            raise table.error(line, f"a second {axis} for {name}")
        names.append(name)
    if missing := [name for name in CLASSES if name not in names]:
        raise CostError(f"{table.path}: the matrix is incomplete: no {axis} for {', '.join(missing)}")
    return [CLASSES.index(name) for name in names]


def _cost(table: Table, row: Row, position: int) -> float:
    try:
        return _parse_cost(row.cells[position], table.separator)
    except ValueError as error:
        raise table.error(row.line, f"column {table.names[position]}: {error}") from None


def _parse_cost(text: str, separator: str) -> float:
    if not text:
        raise ValueError("the cost is missing")
    cost = parse_number(text, separator)
    if not math.isfinite(cost):
        raise ValueError(f"{quoted(text)} is not a finite number")
    if cost < 0:
        raise ValueError(f"{quoted(text)} is negative")
    if cost > MAX_COST:
        raise ValueError(f"{quoted(text)} is above the limit of {MAX_COST:g}")
    return cost
