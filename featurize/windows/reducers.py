"""Adding an event to a cell, and reading a column from cells."""

from typing import Any

import numpy as np

from featurize.jit import helper
from featurize.jit.pool import NONE
from featurize.windows.memory import TICKS_PER_SECOND, ticks_since
from featurize.windows.plan import AGE, DISTINCT, PERCENT, PRESENCE, SUM
from featurize.windows.terms import SPAN_SECONDS, Span

LEARNING_SECONDS = 60.0
"""Whatever a key does for this long at first is taken as usual."""
ROUTINE_GROWTH, LEAST_USUAL_RATE = 2.0, 1.0
PRIOR_EVENTS = 2.0
"""Added to the whole of a percentage, so that one event in one is not 100%."""

_SECONDS = np.array(SPAN_SECONDS)
_SHORTEST = SPAN_SECONDS[Span.TWO_SECONDS]


@helper(forceinline=True)
def update(rows: np.ndarray, status: Any, step: Any, slots: np.ndarray, amount: Any) -> None:
    slot = slots[step.key]
    if slot == NONE:
        return
    row = rows[slot]
    if step.operation == SUM:
        value = max(row.cells[step.cell] + amount, np.float32(0))
    elif step.operation == PRESENCE:
        value = np.float32(1)
    elif step.operation == DISTINCT:
        value = row.cells[step.cell] + (np.float32(1) - rows[slots[step.other_key]].cells[step.other_cell])
    else:
        value = row.cells[step.cell] + amount * np.float32(_usual_share(row, status, step))
    row.cells[step.cell] = value


@helper(forceinline=True)
def read(rows: np.ndarray, status: Any, step: Any, slots: np.ndarray, events: int) -> np.float32:
    slot = slots[step.key]
    if slot == NONE:  # a source with no rows has done only this
        return np.float32(step.operation <= DISTINCT and events >> step.event & 1 != 0)
    if step.operation <= DISTINCT:
        return rows[slot].cells[step.cell]
    return np.float32(_derive(rows[slot], status, step))


@helper
def _derive(row: Any, status: Any, step: Any) -> float:
    if step.operation == AGE:
        return _age(row, status)
    if step.operation == PERCENT:
        return min(100 * row.cells[step.cell] / (row.cells[step.other_cell] + PRIOR_EVENTS), 100.0)
    return row.cells[step.other_cell] / _SHORTEST / _usual_rate(row, status, step)


@helper(forceinline=True)
def _age(row: Any, status: Any) -> float:
    return (ticks_since(status, row.born) - ticks_since(status, row.tick)) / TICKS_PER_SECOND


@helper(forceinline=True)
def _usual_rate(row: Any, status: Any, step: Any) -> float:
    """Events a second. The divisor is near enough what a steady 1 a second would have summed to by now."""
    span, age = _SECONDS[step.span], max(_age(row, status), _SHORTEST)
    return row.cells[step.cell] / min(age * span / (span + age / 2), span) + LEAST_USUAL_RATE


@helper(forceinline=True)
def _usual_share(row: Any, status: Any, step: Any) -> float:
    if _age(row, status) < LEARNING_SECONDS:
        return 1.0
    rate = row.cells[step.other_cell] / _SHORTEST
    return min(ROUTINE_GROWTH * _usual_rate(row, status, step) / rate, 1.0)
