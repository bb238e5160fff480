"""Decoded packets in, snapshots of connections out."""

from collections.abc import Iterator

import numpy as np

from featurize.flows.clock import LEAP
from featurize.flows.table import new_table
from featurize.flows.tracking import ARRIVAL, stamp, track
from featurize.jit.pool import make_room
from featurize.packets import NO_TIME, PACKET, PacketBatch
from featurize.schema import SNAPSHOT
from featurize.windows import Returns, Windows

MAX_CONNECTIONS = 1 << 19
MAX_WATCHED = 1 << 15
BATCH_SNAPSHOTS = 1 << 12

_NO_PACKETS = PacketBatch(np.zeros(0, PACKET), np.frombuffer(b"", np.uint8))


class Extractor:
    """Follows connections through a stream of packets. What it yields never depends on how that is cut up."""

    def __init__(
        self,
        max_connections: int = MAX_CONNECTIONS,
        batch_snapshots: int = BATCH_SNAPSHOTS,
        max_watched: int = MAX_WATCHED,
    ) -> None:
        self._table = new_table(max_connections)
        self._status = self._table.status[0]
        slots = max_connections + 1
        self._windows, self._returns = Windows(slots), Returns(slots, max_watched)
        self._snapshots = np.zeros(batch_snapshots, SNAPSHOT)
        self._last_time = NO_TIME
        self._leaper: PacketBatch | None = None

    @property
    def clock(self) -> int:
        """No later snapshot has a smaller `snapshot_clock`."""
        return int(self._status["now"])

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
        return self._windows.forgotten

    def feed(self, batch: PacketBatch) -> Iterator[np.ndarray]:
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

    def advance(self, time: int) -> Iterator[np.ndarray]:
        """Let time pass on a quiet link. No packet older than `time` (epoch nanoseconds) may follow."""
        yield from self._release_leaper(time)
        tick = np.zeros(1, PACKET)
        tick["time"] = self._last_time = time
        stamp(self._table, tick, time, np.empty(1, ARRIVAL))
        yield from self._track(_NO_PACKETS, time)

    def finish(self) -> Iterator[np.ndarray]:
        """End every connection."""
        yield from self._release_leaper(self._last_time)
        yield from self._track(_NO_PACKETS, self._last_time, finishing=True)

    def _release_leaper(self, following_time: int) -> Iterator[np.ndarray]:
        leaper, self._leaper = self._leaper, None
        if leaper is not None:
            yield from self._track(leaper, following_time)

    def _track(
        self, batch: PacketBatch, following_time: int, finishing: bool = False
    ) -> Iterator[np.ndarray]:
        packets, arrivals = batch.packets, np.empty(len(batch.packets), ARRIVAL)
        stamp(self._table, packets, following_time, arrivals)
        make_room(self._table.flows, len(packets))
        while True:
            taken = track(self._table, packets, arrivals, batch.data, finishing, self._snapshots)
            caught_up = self._status["snapshots"] < len(self._snapshots)
            if len(snapshots := self._hand_over(caught_up, finishing)):
                yield snapshots
            if caught_up:
                return
            packets, arrivals = packets[taken:], arrivals[taken:]

    def _hand_over(self, caught_up: bool, finishing: bool) -> np.ndarray:
        filled = self._snapshots[: self._status["snapshots"]]
        self._windows.fill(filled)
        clock = self.clock if caught_up else int(filled["snapshot_clock"][-1])
        snapshots = self._returns.follow(filled, clock, finishing and caught_up)
        filled.view(np.uint8)[:] = 0  # as plain bytes, since NumPy fills structured rows one field at a time
        self._status["snapshots"] = 0
        return snapshots
