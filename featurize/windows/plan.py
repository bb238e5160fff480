"""The declarations, laid out as tables that the compiled loops follow."""

from collections.abc import Iterable, Iterator

import numpy as np

from featurize.windows.declarations import FORGED_SOURCES, WINDOWS
from featurize.windows.terms import (
    Age,
    Distinct,
    Event,
    Key,
    Percent,
    Presence,
    Reducer,
    Routine,
    Span,
    Sum,
    Surge,
    Window,
)

SUM, DISTINCT, PRESENCE, ROUTINE, PERCENT, SURGE, AGE = range(7)
_OPERATIONS = {
    Sum: SUM,
    Distinct: DISTINCT,
    Presence: PRESENCE,
    Routine: ROUTINE,
    Percent: PERCENT,
    Surge: SURGE,
    Age: AGE,
}

_STEP = np.dtype(
    [
        ("operation", "u1"),
        ("key", "u1"),
        ("cell", "u1"),
        ("other_key", "u1"),  # the second cell that the operation needs, if any
        ("other_cell", "u1"),
        ("event", "u1"),  # that the cell counts
        ("span", "u1"),
        ("column", "u1"),  # for a reading, its place in WINDOWS
        ("spent_after", "u4"),  # for a reading: it is skipped once the connection has had any of these events
        ("taken_with", "u4"),  # and when any of these, which come earlier, has just taken it
    ],
    align=True,
)


def event_mask(events: Iterable[Event]) -> int:
    return sum(1 << event for event in set(events))


def _operands(reducer: Reducer) -> tuple[Sum, ...]:
    """The cell that a reducer adds to or reads, and then any other that it consults."""
    match reducer:
        case Distinct():
            return reducer, Presence(reducer.member, reducer.event, reducer.span)
        case Routine():
            return reducer, Sum(reducer.key, reducer.event, Span.TWO_SECONDS)
        case Surge():
            return _operands(reducer.routine)
        case Percent():
            return reducer.part, reducer.whole
        case Age():
            return ()
    return (reducer,)


def _all_cells() -> Iterator[Sum]:
    yield FORGED_SOURCES
    for window in WINDOWS:
        yield from _operands(window.reducer)


# In this order, each cell is updated after a sum that it consults, and before a presence that it consults.
_UPDATE_ORDER = (Sum, Routine, Distinct, Presence)
_CELLS = sorted(dict.fromkeys(_all_cells()), key=lambda cell: _UPDATE_ORDER.index(type(cell)))
CELLS_BY_KEY = [[cell for cell in _CELLS if cell.key == key] for key in Key]
ROW_CELLS = max(map(len, CELLS_BY_KEY))


def place_of(cell: Sum) -> int:
    return CELLS_BY_KEY[cell.key].index(cell)


def _step(reducer: Reducer) -> np.ndarray:
    step = np.zeros((), _STEP)
    step["operation"] = _OPERATIONS[type(reducer)]
    if isinstance(reducer, Age):
        step["key"] = step["other_key"] = reducer.key
        return step
    operands = _operands(reducer)
    own, other = operands[0], operands[-1]
    step["key"], step["cell"], step["event"], step["span"] = own.key, place_of(own), own.event, own.span
    step["other_key"], step["other_cell"] = other.key, place_of(other)
    return step


def _reading(window: Window, event: Event) -> np.ndarray:
    step = _step(window.reducer)
    step["column"] = WINDOWS.index(window)
    step["spent_after"] = event_mask(window.on) if window.background else 0
    step["taken_with"] = event_mask(other for other in window.on if other < event)
    return step


def _by_event(steps: list[list[np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """All the steps, and where each event's begin."""
    flat = np.array([step for some in steps for step in some], _STEP)
    return flat, np.cumsum([0, *map(len, steps)]).astype(np.uint64)


def _key_mask(steps: list[np.ndarray]) -> int:
    return sum({1 << int(step[field]) for step in steps for field in ("key", "other_key")})


_updates = [[_step(cell) for cell in _CELLS if cell.event == event] for event in Event]
_readings = [[_reading(window, event) for window in WINDOWS if event in window.on] for event in Event]

UPDATES, UPDATE_STARTS = _by_event(_updates)
READINGS, READING_STARTS = _by_event(_readings)
KEYS_OF_EVENT = np.array([_key_mask(_updates[event] + _readings[event]) for event in Event], np.uint32)
CELL_COUNTS = np.array(list(map(len, CELLS_BY_KEY)), np.uint64)
CELL_SPANS = np.array(
    [[cell.span for cell in cells] + [Span.NOW] * (ROW_CELLS - len(cells)) for cells in CELLS_BY_KEY],
    np.uint8,
)
