"""False incidents and missed attacks, as the rows that `feedback` writes record them.

The labels file is the only memory. So the counts are the same after a restart, and feedback counts whether
or not the sensor saw the traffic, still remembers it, or was running when the feedback was given.
"""

from collections.abc import Iterable
from typing import NamedTuple

from models.classes import CLASSES, NORMAL

NO_ALERT = "none"
"""The `alert_class` of a missed attack."""


class Feedback(NamedTuple):
    """A row of labels that has an `alert_class`."""

    actual: int
    alerted: int
    subject: tuple
    """The incident's uid, or else the cells that pick the connections."""
    start: int
    end: int


class Mistake(NamedTuple):
    is_miss: bool
    attack: str
    subject: tuple
    start: int


def find_mistakes(rows: Iterable[Feedback]) -> frozenset[Mistake]:
    """A row that repeats the one before on its subject, over some of the same time, adds none."""
    mistakes = set()
    latest: dict[tuple, Feedback] = {}
    for row in rows:
        is_miss = row.alerted == NORMAL
        if is_miss == (row.actual == NORMAL):
            continue
        key = is_miss, CLASSES[row.actual if is_miss else row.alerted], row.subject
        earlier = latest.get(key)
        if earlier is None or row.start > earlier.end or row.end < earlier.start:
            latest[key] = row
            mistakes.add(Mistake(*key, row.start))
    return frozenset(mistakes)
