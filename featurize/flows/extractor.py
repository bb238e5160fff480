"""Decoded packets in, snapshots of connections out."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import NamedTuple

import numpy as np

from featurize.flows.clock import LEAP
from featurize.flows.table import new_table
from featurize.flows.tracking import ARRIVAL, stamp, track
from featurize.jit.pool import make_room
from featurize.packets import NO_TIME, PACKET, PacketBatch
from featurize.schema import OUTCOMES, SNAPSHOT
from featurize.windows.decaying import LOOKAHEAD, DecayingWindows
from featurize.windows.memory import HELD_SNAPSHOTS
from featurize.windows.sliding.filling import SlidingWindows
from featurize.windows.stored import export_memory, import_memory
from featurize.windows.terms import Event

MAX_CONNECTIONS = 1 << 19
BATCH_SNAPSHOTS = 1 << 13

_NO_PACKETS = PacketBatch(np.zeros(0, PACKET), np.frombuffer(b"", np.uint8))
_REPLIED = [OUTCOMES.index(name) for name in ("served", "empty", "refused", "abandoned")]


class Tracked(NamedTuple):
    """New snapshots that lack their windows' columns, with room before them for those that still wait."""

    array: np.ndarray
    start: int
    stop: int
    clock: int | None
    """No later snapshot precedes it. None at the end."""


class Extractor:
    """Follows connections through a stream of packets. What it yields never depends on how that is cut up."""

    def __init__(
        self,
        max_connections: int = MAX_CONNECTIONS,
        batch_snapshots: int = BATCH_SNAPSHOTS,
    ) -> None:
        self._table = new_table(max_connections)
        self._status = self._table.status[0]
        slots = max_connections + 1
        self._sliding, self._decaying = SlidingWindows(slots), DecayingWindows(slots)
        self.fills_sliding_columns = True
        """If false, the schema's SLIDING_NAMES stay 0. It may be changed between batches."""
        self.saw_reply = False
        """Whether any connection has shown both of its directions."""
        self.is_prompt = True
        """If false, snapshots wait until their array is full, which saves every later stage many calls."""
        self._batch_snapshots = batch_snapshots
        self._handed_over: int
        self._start_array()
        self._waiting = self._snapshots[:0]
        self._last_time = NO_TIME
        self._leaper: PacketBatch | None = None

    @property
    def clock(self) -> int:
        """No later snapshot has a smaller `snapshot_clock`, if `is_prompt` and all are completed."""
        return int(self._status["now"]) - LOOKAHEAD

    @property
    def open_connections(self) -> int:
        return int(self._table.flows.usage["taken"][0])

    @property
    def packets(self) -> int:
        """Frames that went into connections."""
        return int(self._status["packets"])

    @property
    def evictions(self) -> int:
        """Connections ended early because the table was full."""
        return int(self._status["evictions"])

    @property
    def forgotten(self) -> int:
        """Connections dropped from a full window before their time."""
        return self._sliding.forgotten + self._decaying.forgotten

    @property
    def connections_without_reply(self) -> int:
        """All of them until the first reply, and 0 from then on."""
        return 0 if self.saw_reply else self._decaying.total(Event.CONNECTION)

    @property
    def streams(self) -> int:
        """TCP connections that made progress."""
        return self._decaying.total(Event.STREAM)

    @property
    def one_way_streams(self) -> int:
        return self._decaying.total(Event.ONE_WAY_STREAM)

    @property
    def one_way_share(self) -> float:
        """Of the last hour's streams."""
        return self._decaying.one_way_share

    def export_state(self) -> dict[str, np.ndarray]:
        """A copy of what the windows remember. Call it between batches."""
        return export_memory(self._decaying)

    def import_state(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Before the first batch. Raises ValueError, having changed nothing, if the arrays do not fit."""
        import_memory(self._decaying, arrays)

    def feed(self, batch: PacketBatch) -> Iterator[np.ndarray]:
        return self._complete_all(self.follow(batch))

    def advance(self, time: int) -> Iterator[np.ndarray]:
        return self._complete_all(self.follow_until(time))

    def finish(self) -> Iterator[np.ndarray]:
        return self._complete_all(self.follow_to_end())

    def follow(self, batch: PacketBatch) -> Iterator[Tracked]:
        """The table's half of `feed`."""
        packets, times = batch.packets, batch.packets["time"]
        if not len(packets):
            return
        yield from self._release_leaper(int(times[0]))
        previous_time = int(times[-2]) if len(times) > 1 else self._last_time
        self._last_time = int(times[-1])
        if self._last_time - previous_time > LEAP // 2:
            # Only the next packet can tell whether time has leapt or this one is wrong.
            packets, self._leaper = packets[:-1], PacketBatch(packets[-1:], batch.data)
        yield from self._track(PacketBatch(packets, batch.data), self._last_time)

    def follow_until(self, time: int) -> Iterator[Tracked]:
        """Let time pass on a quiet link. No packet older than `time` (epoch nanoseconds) may follow."""
        yield from self._release_leaper(time)
        tick = np.zeros(1, PACKET)
        tick["time"] = self._last_time = time
        stamp(self._table, tick, time, np.empty(1, ARRIVAL))
        yield from self._track(_NO_PACKETS, time)

    def follow_to_end(self) -> Iterator[Tracked]:
        """End every connection."""
        yield from self._release_leaper(self._last_time)
        yield from self._track(_NO_PACKETS, self._last_time, finishing=True)

    def complete(self, tracked: Tracked) -> Iterator[np.ndarray]:
        """The windows' half, which another thread may do. What it yields is never written again."""
        array, start, stop, clock = tracked
        if self.fills_sliding_columns and start < stop:
            self._sliding.fill(array[start:stop])
        snapshots = array[start - len(self._waiting) : stop]
        if start == HELD_SNAPSHOTS:  # as plain bytes, since NumPy copies structured rows one field at a time
            snapshots[: len(self._waiting)].view(np.uint8)[:] = self._waiting.view(np.uint8)
        count = self._decaying.fill(snapshots, clock)
        self._waiting = snapshots[count:]
        if count:
            self.saw_reply = self.saw_reply or _shows_reply(snapshots[:count])
            yield snapshots[:count]

    def _complete_all(self, tracked: Iterator[Tracked]) -> Iterator[np.ndarray]:
        return chain.from_iterable(map(self.complete, tracked))

    def _release_leaper(self, following_time: int) -> Iterator[Tracked]:
        leaper, self._leaper = self._leaper, None
        if leaper is not None:
            yield from self._track(leaper, following_time)

    def _track(self, batch: PacketBatch, following_time: int, finishing: bool = False) -> Iterator[Tracked]:
        packets, arrivals = batch.packets, np.empty(len(batch.packets), ARRIVAL)
        stamp(self._table, packets, following_time, arrivals)
        make_room(self._table.flows, len(packets))
        while True:
            taken = track(self._table, packets, arrivals, batch.data, finishing, self._snapshots)
            caught_up = self._status["snapshots"] < len(self._snapshots)
            if self.is_prompt or finishing or not caught_up:
                yield self._hand_over(caught_up, finishing)
            if caught_up:
                return
            packets, arrivals = packets[taken:], arrivals[taken:]

    def _hand_over(self, caught_up: bool, finishing: bool) -> Tracked:
        array, start, stop = self._snapshots, self._handed_over, int(self._status["snapshots"])
        if not caught_up:
            self._start_array()
            return Tracked(array, start, stop, int(array["snapshot_clock"][-1]))
        self._handed_over = stop
        return Tracked(array, start, stop, None if finishing else int(self._status["now"]))

    def _start_array(self) -> None:
        self._snapshots = np.empty(HELD_SNAPSHOTS + self._batch_snapshots, SNAPSHOT)
        self._status["snapshots"] = self._handed_over = HELD_SNAPSHOTS


def _shows_reply(snapshots: np.ndarray) -> bool:
    """An ICMP answer is a record of its own, so it shows only in the outcome."""
    is_two_way = (snapshots["src_packets"] > 0) & (snapshots["dst_packets"] > 0)
    return bool((is_two_way | np.isin(snapshots["outcome"], _REPLIED)).any())
