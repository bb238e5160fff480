"""Decoded packets in, snapshots of connections out."""

from collections.abc import Iterator, Mapping

import numpy as np

from featurize.flows.clock import LEAP
from featurize.flows.table import new_table
from featurize.flows.tracking import ARRIVAL, stamp, track
from featurize.jit.pool import make_room
from featurize.packets import NO_TIME, PACKET, PacketBatch
from featurize.schema import OUTCOMES, SNAPSHOT
from featurize.windows.decaying import LOOKAHEAD, DecayingWindows
from featurize.windows.sliding.filling import SlidingWindows
from featurize.windows.stored import export_memory, import_memory
from featurize.windows.terms import Event

MAX_CONNECTIONS = 1 << 19
BATCH_SNAPSHOTS = 1 << 13

_NO_PACKETS = PacketBatch(np.zeros(0, PACKET), np.frombuffer(b"", np.uint8))
_REPLIED = [OUTCOMES.index(name) for name in ("served", "empty", "refused", "abandoned")]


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
        self._snapshots = np.zeros(batch_snapshots, SNAPSHOT)
        self._handed_over = self._slid = 0
        self._last_time = NO_TIME
        self._leaper: PacketBatch | None = None

    @property
    def clock(self) -> int:
        """No later snapshot has a smaller `snapshot_clock`."""
        waiting = self._snapshots[self._handed_over : self._status["snapshots"]]
        return min([int(self._status["now"]) - LOOKAHEAD, *waiting[:1]["snapshot_clock"].tolist()])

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
            is_due = self.is_prompt or finishing or not caught_up
            if is_due and len(snapshots := self._hand_over(caught_up, finishing)):
                self.saw_reply = self.saw_reply or _shows_reply(snapshots)
                yield snapshots
            if caught_up:
                return
            packets, arrivals = packets[taken:], arrivals[taken:]

    def _hand_over(self, caught_up: bool, finishing: bool) -> np.ndarray:
        """The snapshots that are complete, as a part of the array that is never written again."""
        taken = int(self._status["snapshots"])
        if self.fills_sliding_columns and self._slid < taken:
            self._sliding.fill(self._snapshots[self._slid : taken])
        waiting = self._snapshots[self._handed_over : taken]
        clock = int(self._status["now"] if caught_up else waiting["snapshot_clock"][-1])
        complete = self._decaying.fill(waiting, None if finishing and caught_up else clock)
        self._handed_over, self._slid = self._handed_over + complete, taken
        if not caught_up:
            self._start_array(waiting[complete:])
        return waiting[:complete]

    def _start_array(self, waiting: np.ndarray) -> None:
        # As plain bytes, since NumPy copies structured rows one field at a time.
        raw = np.empty(waiting.nbytes + self._batch_snapshots * SNAPSHOT.itemsize, np.uint8)
        raw[: waiting.nbytes] = waiting.view(np.uint8)
        self._snapshots, self._handed_over = raw.view(SNAPSHOT), 0
        self._status["snapshots"] = self._slid = len(waiting)


def _shows_reply(snapshots: np.ndarray) -> bool:
    """An ICMP answer is a record of its own, so it shows only in the outcome."""
    is_two_way = (snapshots["src_packets"] > 0) & (snapshots["dst_packets"] > 0)
    return bool((is_two_way | np.isin(snapshots["outcome"], _REPLIED)).any())
