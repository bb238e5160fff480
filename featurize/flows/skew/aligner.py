"""Moves replies to their true times, and puts the packets back in order."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from featurize.flows.skew.exchanges import new_exchanges, time_exchanges
from featurize.flows.skew.offsets import LONGEST_SKEW, new_offsets
from featurize.flows.skew.shifting import copy_payloads, shift_replies
from featurize.packets import NO_TIME, PACKET, PacketBatch, read_only

_MOST_HELD_PACKETS, _MOST_HELD_BYTES = 1 << 18, 1 << 26
_PROOF_OF_ONE_CLOCK = 2048  # sound exchanges
_NOTHING = PacketBatch(np.zeros(0, PACKET), read_only(np.zeros(0, np.uint8)))


class Aligner:
    """On a tap with one clock, batches pass through untouched.

    With `look_ahead`, they first wait until the skew that they might have could be known, so that it is
    corrected from the first packet. That suits stored files, where nobody is kept waiting.
    """

    def __init__(self) -> None:
        self.look_ahead = False
        self._exchanges, self._offsets = new_exchanges(), new_offsets()
        self._status = self._offsets.status[0]
        self._unshifted: deque[PacketBatch] = deque()
        self._shifted = _NOTHING  # in order, but later packets may yet belong before them
        self._lateness = 0  # how far back replies are being moved
        self._horizon = NO_TIME  # packets up to this time have gone on

    def feed(self, batch: PacketBatch) -> Iterator[PacketBatch]:
        if not len(batch.packets):
            return
        time_exchanges(self._exchanges, self._offsets, *batch, self._has_one_clock)
        self._unshifted.append(batch)
        while self._unshifted and not self._may_learn_more():
            yield self._align(self._unshifted.popleft())

    def advance(self, time: int) -> Iterator[PacketBatch | int]:
        """The link was quiet until `time`. Ends with the time that no later packet will precede."""
        while self._unshifted:
            yield self._align(self._unshifted.popleft())
        self._move_horizon(time)
        if len(self._shifted.packets):
            yield self._release(self._shifted)
        yield self._horizon

    def finish(self) -> Iterator[PacketBatch]:
        while self._unshifted:
            yield self._align(self._unshifted.popleft())
        shifted, self._shifted = self._shifted, _NOTHING
        yield shifted

    @property
    def _is_skewed(self) -> bool:
        return bool(self._status["trusted_hosts"] or self._status["tap"]["trusted"])

    @property
    def _has_one_clock(self) -> bool:
        return bool(self._status["sound_exchanges"] >= _PROOF_OF_ONE_CLOCK and not self._is_skewed)

    def _may_learn_more(self) -> bool:
        if not self.look_ahead or self._has_one_clock:
            return False
        held = self._unshifted
        return (
            abs(_last_time(held[-1]) - _last_time(held[0])) <= LONGEST_SKEW
            and sum(len(batch.packets) for batch in held) <= _MOST_HELD_PACKETS
            and sum(len(batch.data) for batch in held) <= _MOST_HELD_BYTES
        )

    def _align(self, batch: PacketBatch) -> PacketBatch:
        now = _last_time(batch)
        if not self._is_skewed and not len(self._shifted.packets):
            self._lateness, self._horizon = 0, now
            return batch
        packets = np.concatenate([self._shifted.packets, batch.packets])
        fresh = packets[len(self._shifted.packets) :]
        self._lateness = shift_replies(self._offsets, fresh, self._horizon)
        order = _order(packets["time"])
        fresh["payload_offset"] += len(self._shifted.data)
        data = read_only(np.concatenate([self._shifted.data, batch.data]))
        self._move_horizon(now)
        return self._release(PacketBatch(packets.take(order), data))

    def _move_horizon(self, now: int) -> None:
        """When replies turn out to be late, it stands still for that long and does not step back."""
        if not now - self._lateness < self._horizon <= now:
            self._horizon = now - self._lateness

    def _release(self, ordered: PacketBatch) -> PacketBatch:
        """Split off the packets up to the horizon, and keep the rest."""
        packets, times, until = ordered.packets, ordered.packets["time"], self._horizon
        due = np.flatnonzero((times <= until) | (times > until + 2 * LONGEST_SKEW))
        count = max(due[-1] + 1 if len(due) else 0, len(packets) - _MOST_HELD_PACKETS)
        kept_bytes = np.cumsum(packets["payload_captured"][count:][::-1], dtype=np.int64)
        count += np.count_nonzero(kept_bytes > _MOST_HELD_BYTES)
        kept = packets[count:].copy()
        data = np.empty(kept["payload_captured"].sum(), np.uint8)
        copy_payloads(kept, ordered.data, data)
        self._shifted = PacketBatch(kept, read_only(data))
        return PacketBatch(packets[:count], ordered.data)


def _last_time(batch: PacketBatch) -> int:
    return int(batch.packets["time"][-1])


def _order(times: np.ndarray) -> np.ndarray:
    """By time, except that no packet crosses a point where time steps far back."""
    steps_back = np.cumsum(np.diff(times, prepend=times[0]) < -2 * LONGEST_SKEW)
    return np.lexsort((times, steps_back))
