"""What a full log forgets."""

from typing import Any

import numpy as np

from featurize.jit import helper
from featurize.jit.intrinsics import prefetch
from featurize.windows.sliding.counters import (
    SOURCE,
    ConnectionLog,
    entry_at,
    leave_long,
    leave_short,
    prefetch_departure,
)

WEIGHTS = 64
_PREFETCH_LEAD = 16
_SIGN_OF_ATTACK = 4
"""A further target or a failed login weighs as much as this many connections."""

_HOG_SHARE = 16
"""A source with more than one part in this many of the log is plain to see from its newest entries alone."""


@helper
def forget_half(log: ConnectionLog, census: np.ndarray) -> None:
    """Drop the entries of the lightest sources, oldest first. The newest quarter of the log stays."""
    at = log.positions[0]
    length = at.next - at.long
    spared_from = at.next - length // 4
    census[:] = 0
    for position in range(at.long, spared_from):
        prefetch(log.counters.rows, entry_at(log, position + _PREFETCH_LEAD).counters[SOURCE])
        entry = entry_at(log, position)
        entry.weight = _weight(log.counters.rows[entry.counters[SOURCE]], length)
        census[entry.weight] += 1
    quota = length // 2
    for weight in range(WEIGHTS):
        census[weight] = min(census[weight], quota)
        quota -= census[weight]
    _drop(log, census, spared_from)


@helper(forceinline=True)
def _weight(source: Any, length: int) -> int:
    if source.long.connections > length // _HOG_SHARE:
        return 0
    signs = max(source.long.members - 1, 0) + source.login_failures
    return min(source.long.connections + _SIGN_OF_ATTACK * signs, WEIGHTS - 1)


@helper(forceinline=True)
def _drop(log: ConnectionLog, quotas: np.ndarray, spared_from: int) -> None:
    at, mask = log.positions[0], len(log.entries) - 1
    kept = short = at.long
    for position in range(at.long, at.next):
        if position < spared_from:
            prefetch_departure(log, position)
        entry = entry_at(log, position)
        if position < spared_from and quotas[entry.weight] > 0:
            quotas[entry.weight] -= 1
            at.forgotten += entry.is_connection
            if position >= at.short:
                leave_short(log.counters, entry)
            leave_long(log.counters, entry)
            continue
        log.entries[kept & mask] = entry
        kept += 1
        if position < at.short:
            short = kept
    at.short, at.next = short, kept
