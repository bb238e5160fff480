"""The same behaviour on another day: again, faster or slower, for longer, and over another path."""

import numpy as np

from agent.datasets.records import fill_columns, order_of_start
from featurize.schema import COLUMNS, SECOND
from featurize.windows.declarations import WINDOWS
from featurize.windows.terms import Age, Distinct, Span, Sum, Surge

_PACE, _LENGTH = (1 / 4, 4), (1 / 2, 10)
_HISTORY = (1 / 30, 100)  # how much the sensor has seen before is no part of a behaviour
_FAMILIARITY = (1, 3000)  # and what was new in a short capture is known to a sensor that has run for days
_DELAY, _SIZE = (1 / 30, 30), (1 / 1.3, 1.3)
_LENGTH_SHOWN = {Span.MINUTE: 0.5, Span.HOUR: 1, Span.DAY: 1}  # as a power; a long job has filled its minute
_MOST = np.iinfo(np.uint16).max
_SIZES = ("early_src_bytes", "early_dst_bytes", "early_packets", "dns_label_length")
_RATES = ("peak_packets", "peak_replies", "peak_repeats")
_MOST_REPEATED = 1000
_PAUSES = (0, 600 * SECOND)
_UNWINDOWED = [name for name in COLUMNS if name not in {window.name for window in WINDOWS}]


def repeat(records: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The records as they would be if their connections were made again, and the position of each original.

    Targets are no longer new then, which changes what the windows count.
    """
    order = order_of_start(records)[:_MOST_REPEATED]
    span = np.ptp(records["start"][order]) + SECOND
    delays = np.cumsum([0, *(span + pause for pause in _PAUSES)]).repeat(len(order))
    originals = np.tile(order, 1 + len(_PAUSES))
    rounds = records.take(originals)
    rounds["start"] += delays
    rounds["end"] += delays
    return fill_columns(rounds[_UNWINDOWED])[len(order) :], originals[len(order) :]


def vary(rows: np.ndarray, reach: float, random: np.random.Generator) -> np.ndarray:
    """A variant of each row. At a `reach` of 0 it is the row itself, and at 1 it may differ in full."""

    def factors(bounds: tuple[float, float]) -> np.ndarray:
        # Most lie near the bounds, where they keep a step from being set close to what was seen.
        places = random.beta(0.6, 0.6, len(rows))
        return (bounds[0] * (bounds[1] / bounds[0]) ** places) ** reach

    def sometimes(each: np.ndarray) -> np.ndarray:
        return np.where(random.random(len(rows)) < 0.5, each, 1)

    pace, length = factors(_PACE), sometimes(factors(_LENGTH))
    # A job may come round to the same targets more often, or reach more of them.
    breadth, within = random.random(len(rows)) < 0.5, sometimes(pace)
    by_column = {name: factors(_SIZE) for name in _SIZES} | dict.fromkeys(_RATES, within)
    rounded_down = {"early_milliseconds": factors(_DELAY)}  # these may reach 0, and leave it
    is_familiar, added = random.random(len(rows)) < reach / 3, {}
    for window in WINDOWS:
        reducer = window.reducer
        if window.background and window.unit != "percent":
            added[window.name] = is_familiar * (sometimes(factors(_FAMILIARITY)) - 1)
        if isinstance(reducer, Age):
            by_column[window.name] = factors(_HISTORY)
        elif isinstance(reducer, Surge):
            rounded_down[window.name] = pace
        elif window.unit != "percent":
            growth = pace * length ** (_LENGTH_SHOWN.get(reducer.span, 0) if isinstance(reducer, Sum) else 0)
            growth = np.where(breadth, growth, 1) if isinstance(reducer, Distinct) else growth
            # A count of 1 is often just the connection itself, at any pace.
            by_column[window.name] = np.where(rows[window.name] > 1, growth, sometimes(growth))
    varied = rows.copy()
    for name, growth in rounded_down.items():
        varied[name] = np.minimum((rows[name] + 0.5) * growth, _MOST)
    for name, growth in by_column.items():
        varied[name] = np.clip(np.rint(rows[name] * growth + added.get(name, 0)), rows[name] > 0, _MOST)
    return varied
