"""A fixed-size table of cases. A case is the evidence about one address and one class of attack.

An address can only go in the few rows of its bucket, so no choice of addresses slows the table down. That is
why the hash needs no random key, and why the same capture always gives the same alerts.
"""

from typing import Any, NamedTuple

import numpy as np

from agent.alerting.incidents.thresholds import FORGET_AFTER, HALF_LIFE, MAX_OPEN_PER_CLASS
from featurize.jit import helper
from featurize.jit.intrinsics import fold_multiply
from featurize.schema import SECOND, SNAPSHOT
from models.classes import CLASSES

SCOPES = ("source", "victim", "outside", "overflow")
SOURCE, VICTIM, OUTSIDE, OVERFLOW = range(len(SCOPES))
"""Whom a case is about: an attacker, a host under attack, all outside scanners, all who found no room."""

SOURCES, HOSTS, PORTS = range(3)
"""What a case counts the distinct values of."""

SAMPLES = 8
NO_ROW = -1

_ROWS, _WAYS = 1 << 16, 8
_SEEN_BUCKETS, _SEEN_WAYS = 1 << 17, 4
_PINNED = np.iinfo(np.int64).max
_SEED, _FACTOR = np.uint64(0xC2B2AE3D27D4EB4F), np.uint64(0x9E3779B97F4A7C15)

CASE = np.dtype(
    [
        ("high", "u8"),  # the address
        ("low", "u8"),
        ("scope", "u1"),
        ("attack", "u1"),
        ("suppressed", "?"),
        ("open", "?"),  # it passed the bar, and the tracker has it
        ("strong", "?"),
        ("crowd", "i4"),  # for a source, the row of the victim that it last went for
        ("number", "i8"),  # never reused
        ("evidence", "f8"),  # as a share of the bar, at `clock`
        ("clock", "i8"),
        ("start", "i8"),
        ("end", "i8"),
        ("connections", "i8"),
        ("source_ports", "i8"),  # for a victim, its sources' distinct ports, summed
        ("example_weight", "f8"),
        ("distinct", "i8", (3,)),
        ("samples", "u8", (SAMPLES, 3, 2)),  # the first distinct values, each in two halves
    ],
    align=True,
)
_ENTRY = np.dtype([("tag", "u8"), ("rank", "i8")])  # the lowest rank in a bucket gives way first


class Cases(NamedTuple):
    rows: np.ndarray
    entries: np.ndarray
    examples: np.ndarray
    """For each open case, a recent snapshot of one of its clearest connections."""
    example_probabilities: np.ndarray
    seen: np.ndarray
    """Fingerprints of recent pairs of case and value. One that is forgotten counts as distinct again."""
    room: np.ndarray
    """How many more cases of each class may open."""
    last_number: np.ndarray


def new_cases() -> Cases:
    return Cases(
        rows=np.zeros(_ROWS, CASE),
        entries=np.zeros(_ROWS, _ENTRY),
        examples=np.zeros(_ROWS, SNAPSHOT),
        example_probabilities=np.zeros((_ROWS, len(CLASSES)), np.float32),
        seen=np.zeros((3, _SEEN_BUCKETS, _SEEN_WAYS), np.uint64),
        room=np.full(len(CLASSES), MAX_OPEN_PER_CLASS),
        last_number=np.zeros(1, np.int64),
    )


def release(cases: Cases, row: int) -> None:
    """Let an open case give way to others again."""
    case = cases.rows[row]
    case["open"] = False
    cases.entries[row]["rank"] = case["clock"]
    cases.room[case["attack"]] += 1


def forget(cases: Cases, row: int) -> None:
    release(cases, row)
    cases.entries[row] = (0, 0)


@helper(forceinline=True)
def _hash(high: Any, low: Any, salt: Any) -> Any:
    digest = _SEED
    for word in (high, low, np.uint64(salt)):
        digest = fold_multiply(digest ^ word, _FACTOR)
    return digest


@helper(forceinline=True)
def _place(scope: int, high: Any, low: Any, observation: Any) -> tuple[Any, Any]:
    """A case's tag, and the first row of its bucket."""
    tag = _hash(high, low, (scope * len(CLASSES) + observation["attack"]) * 2 + observation["suppressed"])
    return tag, np.int64(tag % np.uint64(_ROWS // _WAYS)) * _WAYS


@helper(forceinline=True)
def look_up(cases: Cases, scope: int, high: Any, low: Any, observation: Any) -> int:
    """The row of a case, or NO_ROW."""
    tag, first = _place(scope, high, low, observation)
    for row in range(first, first + _WAYS):
        if (
            cases.entries[row]["tag"] == tag
            and cases.rows[row]["high"] == high
            and cases.rows[row]["low"] == low
        ):
            return row
    return NO_ROW


@helper
def find_case(cases: Cases, scope: int, high: Any, low: Any, observation: Any, keep: int) -> int:
    """The row of a case, begun if need be in any row but `keep`."""
    row = look_up(cases, scope, high, low, observation)
    if row == NO_ROW:
        tag, first = _place(scope, high, low, observation)
        row = _first_to_give_way(cases.entries, first, keep)
        cases.entries[row]["tag"] = tag
    elif cases.rows[row]["open"] or observation["clock"] - cases.rows[row]["clock"] < FORGET_AFTER:
        return row
    cases.last_number[0] += 1
    case = cases.rows[row]
    case["number"], case["scope"], case["high"], case["low"] = cases.last_number[0], scope, high, low
    _begin(case, observation)
    return row


@helper
def _first_to_give_way(entries: np.ndarray, first: int, keep: int) -> int:
    chosen, lowest_rank = first, _PINNED
    for row in range(first, first + _WAYS):
        if entries[row]["rank"] < lowest_rank and row != keep:
            chosen, lowest_rank = row, entries[row]["rank"]
    return chosen


@helper
def _begin(case: Any, observation: Any) -> None:
    case["attack"], case["suppressed"] = observation["attack"], observation["suppressed"]
    case["clock"] = observation["clock"]
    case["strong"], case["crowd"] = False, NO_ROW
    case["evidence"] = case["example_weight"] = 0.0
    case["connections"] = case["source_ports"] = 0
    case["distinct"][SOURCES] = case["distinct"][HOSTS] = case["distinct"][PORTS] = 0


@helper(forceinline=True)
def rank_case(cases: Cases, row: int, head_start: int) -> None:
    """Old cases give way first, but each connection makes a case count as a second younger."""
    case = cases.rows[row]
    if not case["open"]:
        earned = min(case["connections"] * SECOND, HALF_LIFE)
        cases.entries[row]["rank"] = case["clock"] + earned + head_start


@helper
def try_opening(cases: Cases, row: int) -> bool:
    """Pin a case in its row, unless too many are open or its bucket would lack two rows for newcomers."""
    case = cases.rows[row]
    first, unpinned = row - row % _WAYS, 0
    for other in range(first, first + _WAYS):
        unpinned += cases.entries[other]["rank"] != _PINNED
    if unpinned <= 2 or (case["scope"] <= VICTIM and cases.room[case["attack"]] <= 0):
        return False
    cases.room[case["attack"]] -= 1
    cases.entries[row]["rank"] = _PINNED
    case["open"], case["example_weight"] = True, 0.0
    return True


@helper(forceinline=True)
def count_distinct(cases: Cases, case: Any, kind: int, high: Any, low: Any) -> bool:
    """Count a value if it is new to this case, and say whether it was."""
    count, samples = case["distinct"][kind], case["samples"]
    # The first value is kept apart, so that the cases of a million forged sources leave `seen` alone.
    if count > 0:
        if samples[0, kind, 0] == high and samples[0, kind, 1] == low:
            return False
        if _seen_before(cases.seen, kind, _hash(high, low, case["number"])):
            return False
    if count < SAMPLES:
        samples[count, kind, 0], samples[count, kind, 1] = high, low
    case["distinct"][kind] = count + 1
    return True


@helper
def _seen_before(seen: np.ndarray, kind: int, fingerprint: Any) -> bool:
    """Move a fingerprint to the front of its bucket, pushing out the least recent if it was not there."""
    bucket = fingerprint % np.uint64(_SEEN_BUCKETS)
    moving = fingerprint
    for way in range(_SEEN_WAYS):
        seen[kind, bucket, way], moving = moving, seen[kind, bucket, way]
        if moving == fingerprint:
            return True
    return False
