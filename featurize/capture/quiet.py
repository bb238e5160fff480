"""Letting time pass while a pipe or a folder gives no packets, so that what is pending is reported."""

from collections.abc import Iterator

from featurize.capture.filtering.packet_filter import PacketFilter
from featurize.flows.clock import REORDERING
from featurize.packets import FrameBatch
from featurize.schema import SECOND

QUIET_SPELL = 4 * SECOND
"""Covers a connection's first snapshot and its alert. More could time out one that later packets continue."""

_LAST_FRAMES = 8  # the earliest of these gives the time, since one could be wild


def filtered_in_time(batch: FrameBatch, packet_filter: PacketFilter) -> Iterator[FrameBatch | int]:
    """The accepted frames, and then the time that the rejected ones show to have passed."""
    accepted = packet_filter.apply(batch)
    yield accepted
    reached = int(batch.frames["time"][-_LAST_FRAMES:].min()) - REORDERING
    if reached > accepted.frames["time"].max(initial=0):
        yield reached
