"""Counts over the last 2 s and 60 s, in constant time for each connection.

A log lists connections in order of their start. Each entry points to one counter of every kind, adds to them
as it enters the log, and subtracts again as it passes the end of each window.
"""

from typing import Any, NamedTuple

import numpy as np

from featurize.jit import helper
from featurize.jit.intrinsics import prefetch_whole
from featurize.jit.pool import KEY_FIELDS, Pool, free_rows, give_back, new_pool, prefetch_bucket, unlink
from featurize.schema import SECOND

SHORT_WINDOW, LONG_WINDOW = 2 * SECOND, 60 * SECOND

TARGET, PAIR, SWEEP, SUBNET, SOURCE, VICTIM, HOST_SERVICE, HOST, SERVICE = range(KINDS := 9)
"""What a counter's connections share: source, host and port; source and host; source and port; source and
subnet; source; host. The last three are KDD's, and keep only the short window."""

_MEMBER_KIND = np.array(
    [TARGET, TARGET, TARGET, TARGET, SUBNET, PAIR, HOST_SERVICE, HOST_SERVICE, HOST_SERVICE]
)
"""The kind whose distinct counters each kind counts as its members. It never comes later in the order."""

_COUNTS = np.dtype([("connections", "i4"), ("failed", "i4"), ("members", "i4"), ("failed_members", "i4")])

COUNTER = np.dtype(
    [
        *KEY_FIELDS,
        ("short", _COUNTS),
        ("long", _COUNTS),
        ("syn_errors", "i4"),  # these four in the short window
        ("futile_packets", "u4"),
        ("rejections", "i4"),
        ("unrewarded", "i4"),
        ("login_failures", "i4"),  # these five in the longest window that the kind keeps
        ("brief_logins", "i4"),
        ("substantial", "i4"),
        ("new_targets", "i4"),
        ("closed_targets", "i4"),
        ("open", "i4"),  # these two are of this moment, and only a target has them
        ("stalled", "i4"),
    ],
    align=True,
)

ENTRY = np.dtype(
    [
        ("clock", "i8"),
        ("counters", "u4", (KINDS,)),
        ("login_failures", "u2"),
        ("futile_packets", "u2"),
        ("is_connection", "?"),  # if not, it only brings news of a known connection's logins
        ("brief_login", "?"),
        ("failed", "?"),
        ("new_target", "?"),
        ("closed_target", "?"),
        ("substantial", "?"),
        ("unrewarded", "?"),
        ("syn_error", "?"),
        ("rejected", "?"),
        ("weight", "u1"),
    ],
    align=True,
)

_POSITIONS = np.dtype([("next", "i8"), ("short", "i8"), ("long", "i8"), ("clock", "i8"), ("forgotten", "i8")])
_COUNTER_LEAD, _BUCKET_LEAD = 8, 4
_COUNTERS_PER_ENTRY = 3  # ordinary connections share most of theirs


class ConnectionLog(NamedTuple):
    entries: np.ndarray  # a ring; positions only grow
    positions: np.ndarray  # of the next entry, and of the oldest in each window
    counters: Pool


def new_log(length: int, open_connections: int) -> ConnectionLog:
    """`length` is a power of two. Each open connection may keep one counter alive without any entry."""
    counters = new_pool(COUNTER, _COUNTERS_PER_ENTRY * length + open_connections)
    return ConnectionLog(np.zeros(length, ENTRY), np.zeros(1, _POSITIONS), counters)


@helper(forceinline=True)
def is_full(log: ConnectionLog) -> bool:
    at = log.positions[0]
    return at.next - at.long == len(log.entries) or free_rows(log.counters) < KINDS


@helper(forceinline=True)
def entry_at(log: ConnectionLog, position: int) -> Any:
    return log.entries[position & (len(log.entries) - 1)]


@helper(forceinline=True)
def _count(counts: Any, member: Any, entry: Any, step: int) -> None:
    """`member` has been counted already, so it is new at 1 and gone at 0."""
    edge = 1 if step > 0 else 0
    counts.connections += step
    counts.members += step * (member.connections == edge)
    if entry.failed:
        counts.failed += step
        counts.failed_members += step * (member.failed == edge)


@helper(forceinline=True)
def count_short(counters: np.ndarray, entry: Any, step: int) -> None:
    if not entry.is_connection:
        return
    for kind in range(KINDS):
        counter = counters[entry.counters[kind]]
        _count(counter.short, counters[entry.counters[_MEMBER_KIND[kind]]].short, entry, step)
        if kind >= HOST:
            counter.syn_errors += step * entry.syn_error
            counter.rejections += step * entry.rejected
    counters[entry.counters[TARGET]].unrewarded += step * entry.unrewarded
    counters[entry.counters[HOST_SERVICE]].new_targets += step * entry.new_target
    counters[entry.counters[VICTIM]].futile_packets += step * entry.futile_packets


@helper(forceinline=True)
def count_long(counters: np.ndarray, entry: Any, step: int) -> None:
    for kind in range(HOST_SERVICE):
        counter = counters[entry.counters[kind]]
        counter.login_failures += step * entry.login_failures
        counter.substantial += step * entry.substantial
        counter.brief_logins += step * entry.brief_login
        counter.new_targets += step * (entry.new_target and not entry.substantial)
        counter.closed_targets += step * entry.closed_target
        if entry.is_connection:
            _count(counter.long, counters[entry.counters[_MEMBER_KIND[kind]]].long, entry, step)


@helper(forceinline=True)
def free_if_unused(counters: Pool, slot: Any) -> None:
    counter = counters.rows[slot]
    logins = counter.login_failures | counter.brief_logins
    if counter.long.connections | counter.short.connections | logins | counter.open == 0:
        unlink(counters, slot)
        give_back(counters, slot)


@helper
def leave_short(counters: Pool, entry: Any) -> None:
    if entry.is_connection:
        count_short(counters.rows, entry, -1)
        for kind in range(HOST_SERVICE, KINDS):
            free_if_unused(counters, entry.counters[kind])


@helper
def leave_long(counters: Pool, entry: Any) -> None:
    count_long(counters.rows, entry, -1)
    for kind in range(HOST_SERVICE):
        free_if_unused(counters, entry.counters[kind])


@helper(forceinline=True)
def prefetch_counters(log: ConnectionLog, position: int, kinds: int) -> None:
    coming = entry_at(log, position + _COUNTER_LEAD)
    for kind in range(kinds):
        prefetch_whole(log.counters.rows, coming.counters[kind])


@helper(forceinline=True)
def prefetch_departure(log: ConnectionLog, position: int) -> None:
    """A counter that leaves the long window is likely to be freed, which takes its bucket."""
    prefetch_counters(log, position, HOST_SERVICE)
    coming = entry_at(log, position + _BUCKET_LEAD)
    for kind in range(HOST_SERVICE):
        prefetch_bucket(log.counters, log.counters.rows[coming.counters[kind]].key)


@helper(forceinline=True)
def slide(log: ConnectionLog, clock: int) -> None:
    """Move the windows on to end at `clock`. A connection exactly a window's length ago is outside it."""
    at = log.positions[0]
    at.clock = max(at.clock, clock)
    while at.short < at.next and entry_at(log, at.short).clock <= at.clock - SHORT_WINDOW:
        prefetch_counters(log, at.short, SERVICE)
        leave_short(log.counters, entry_at(log, at.short))
        at.short += 1
    while at.long < at.short and entry_at(log, at.long).clock <= at.clock - LONG_WINDOW:
        prefetch_departure(log, at.long)
        leave_long(log.counters, entry_at(log, at.long))
        at.long += 1
