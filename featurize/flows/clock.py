"""A clock that follows packet time but survives bad timestamps.

It reads packet time plus an offset. The offset changes whenever time leaps, so that the gaps between the
packets that follow are kept: a step back neither stalls the timers nor piles connections into one window.
"""

from typing import Any

import numpy as np

from featurize.jit import helper
from featurize.packets import NO_TIME
from featurize.schema import SECOND

REORDERING = 2 * SECOND
"""A packet at most this much older than the newest is merely out of order."""

LEAP = 2 * 3600 * SECOND
"""Longer than any timeout. A longer silence counts as this long, and one stray packet cannot claim it."""

UNTIMED_GAP = SECOND // 100
"""Packets without a time are spaced too widely to look like a flood."""

CLOCK = np.dtype([("newest", "i8"), ("offset", "i8"), ("former_offset", "i8")], align=True)


@helper(forceinline=True)
def read_clock(clock: Any, time: int, following_time: int) -> int:
    """The clock's reading for a packet, given the time of the packet after it."""
    reading = time + clock.offset
    if time == NO_TIME:
        reading = clock.newest + UNTIMED_GAP
    elif not -REORDERING <= reading - clock.newest <= REORDERING:
        reading = _read_after_gap(clock, time, following_time)
    clock.newest = max(clock.newest, reading)
    return reading


@helper
def _read_after_gap(clock: Any, time: int, following_time: int) -> int:
    gap = time + clock.offset - clock.newest
    if -REORDERING <= time + clock.former_offset - clock.newest <= REORDERING:
        # Back on the earlier time line: the step was a stray packet, or two clocks take turns.
        clock.offset, clock.former_offset = clock.former_offset, clock.offset
    elif gap < 0:
        clock.former_offset = clock.offset
        clock.offset -= gap
    elif gap > LEAP:
        if -REORDERING <= following_time + clock.offset - clock.newest <= LEAP // 2:
            return clock.newest
        clock.offset -= gap - LEAP
        clock.former_offset = clock.offset
    return time + clock.offset
