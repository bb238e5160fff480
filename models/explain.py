"""Which measurements drove a verdict.

Integrated gradients (Sundararajan, Taly and Yan, 2017) share out the rise in the verdict's log odds along
the straight line from a typical normal connection to this one.
"""

import re
from typing import NamedTuple

import numpy as np

from featurize.schema import COLUMNS, Column, Kind
from models.classes import NORMAL
from models.model import Model
from models.svm.machine import Machine

_PATH = (np.arange(16) + 0.5) / 16
_LEAST_SHARE = 0.1  # of the strongest reason's contribution
_COUNT_BONUS = 1.5  # "412 ports" tells a reader more than a share, category or flag of about equal effect
_PLURAL_ENDING = re.compile(r"((?<=ss)es|(?<=[a-z]{2})s)\b")
_WINDOW_ENDING = re.compile(r"_\d+[smhd]$")


class Reason(NamedTuple):
    column: str
    value: float
    """Always a float, since indexers refuse a field whose type varies. For a category, its index."""
    words: str


def explain(model: Model, row: np.void | np.ndarray, verdict: int, limit: int = 3) -> list[Reason]:
    """The columns of one row that speak most for `verdict`, strongest first."""
    rows = np.asarray(row).reshape(1)
    by_input = _contributions(model.machine, model.typical, model.encoder.matrix(rows)[0], int(verdict))
    by_column = dict.fromkeys(model.columns, 0.0)
    for each, contribution in zip(model.inputs, by_input.tolist(), strict=True):
        by_column[each.column] += contribution * (_COUNT_BONUS if _is_count(COLUMNS[each.column]) else 1)
    ranked = sorted(by_column, key=lambda name: -by_column[name])
    floor = _LEAST_SHARE * by_column[ranked[0]]
    strong = [ranked[0], *(name for name in ranked[1:] if by_column[name] >= floor)]
    reasons = [word_reason(COLUMNS[name], rows[name].item()) for name in strong]
    return (_informative(reasons) or reasons)[:limit]


def _informative(reasons: list[Reason]) -> list[Reason]:
    """Drop zeros, windows that hold only this connection, and the same things counted in another window."""
    kept: dict[object, Reason] = {}
    for reason in reasons:
        is_count = _is_count(COLUMNS[reason.column])
        only_itself = is_count and reason.value == 1 and _WINDOW_ENDING.search(reason.column)
        if (reason.value != 0 or COLUMNS[reason.column].names) and not only_itself:
            kept.setdefault(reason.value if is_count else reason.column, reason)
    return list(kept.values())


def _is_count(column: Column) -> bool:
    return column.kind is Kind.INTEGER and not column.is_bit


def _contributions(machine: Machine, start: np.ndarray, end: np.ndarray, verdict: int) -> np.ndarray:
    """Each input's part in the change of the log odds from `start` to `end`."""
    step = (end - start).astype(np.float64)
    away = start - machine.vectors.astype(np.float64)
    along = _PATH[:, None]
    distances = (away * away).sum(axis=1) + 2 * along * (away @ step) + along**2 * (step @ step)
    pull = np.exp(-machine.gamma * distances) * (machine.coefficients @ _contrast(machine, verdict))
    mean_gradient = pull.mean(axis=0) @ away + (pull * along).mean(axis=0).sum() * step
    return -2 * machine.gamma * mean_gradient * step


def _contrast(machine: Machine, verdict: int) -> np.ndarray:
    """Weights over the pairs that give the log odds of the verdict against normal."""
    attacks = set(machine.classes) - {NORMAL}
    # Costs can pick a class that the model never saw; it then stands for any attack.
    favoured = {verdict} if verdict in machine.classes else attacks
    rivals = {NORMAL} if NORMAL in machine.classes and verdict != NORMAL else attacks - favoured
    signs = [(a in favoured and b in rivals) - (b in favoured and a in rivals) for a, b in machine.pairs]
    return machine.slopes * signs


def word_reason(column: Column, value: int | float) -> Reason:
    """Fill in the column's phrase. In that of a count, the first plural is the thing counted."""
    if column.names:
        name = column.names[int(value)]
        return Reason(column.name, float(value), column.phrase.format(name))
    if column.dtype.kind == "f":
        value = round(value, 3)
    if "{}" not in column.phrase:
        label = column.name.replace("_", " ")
        return Reason(column.name, float(value), column.phrase if value else f"{label}: no")
    text = f"{value:.0%}" if column.unit == "share" else f"{value:,}"
    is_one = _is_count(column) and value == 1
    phrase = _PLURAL_ENDING.sub("", column.phrase, count=1) if is_one else column.phrase
    return Reason(column.name, float(value), phrase.format(text))
