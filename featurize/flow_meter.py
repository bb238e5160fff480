"""The first half of the pipeline: frames to snapshots of connections."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from featurize.decode import Decoder
from featurize.flows.extractor import MAX_CONNECTIONS, Extractor, Tracked
from featurize.flows.skew import Aligner
from featurize.packets import FrameBatch, PacketBatch
from featurize.schema import SNAPSHOT
from featurize.threads import ahead


class Checkpoint(NamedTuple):
    """Goes down the stages in its place among the batches, for work that belongs to their threads."""

    at_table: Callable[[], None]
    when_scored: Callable[[], None]


Traffic = FrameBatch | int | Checkpoint
"""A batch of frames, or the time in epoch nanoseconds until which the link was quiet."""

Extracted = np.ndarray | int | Checkpoint
"""A batch of snapshots, or a reading of their clock which no later snapshot will precede."""

_Followed = Tracked | int | Checkpoint


class FlowMeter:
    def __init__(self, max_connections: int | None = None) -> None:
        self.max_connections = max_connections or MAX_CONNECTIONS
        self.decoder = Decoder()
        self.extractor = Extractor(self.max_connections)
        self.last_packet_time = 0
        self._has_begun = False
        self._aligner = Aligner()

    def feed(self, traffic: Traffic) -> Iterator[Extracted]:
        return self._complete(self._follow(self._decode([traffic])))

    def finish(self) -> Iterator[Extracted]:
        return self._complete(self._follow_to_end())

    def run(self, source: Iterable[Traffic], live: bool = False, prompt: bool = False) -> Iterator[Extracted]:
        """A whole input. One thread reads and decodes, and another keeps the table, ahead of the caller.

        Unless it is `live`, some seconds are read ahead to see whether the tap's clocks agree. Unless it is
        `live` or `prompt`, snapshots come in full batches and the windows have a thread of their own, so
        the source must hold no checkpoints.
        """
        self._aligner.look_ahead, self.extractor.is_prompt = not live, live or prompt
        followed = chain(self._follow(ahead(self._decode(source))), self._follow_to_end())
        return ahead(self._complete(followed if self.extractor.is_prompt else ahead(followed)))

    def snapshots(self, source: Iterable[Traffic], prompt: bool = False) -> Iterator[np.ndarray]:
        return (item for item in self.run(source, prompt=prompt) if isinstance(item, np.ndarray))

    def _decode(self, source: Iterable[Traffic]) -> Iterator[PacketBatch | int | Checkpoint]:
        for item in source:
            if isinstance(item, Checkpoint):
                yield item
            elif not isinstance(item, FrameBatch):
                yield from self._aligner.feed(self.decoder.advance(item))
                yield from self._aligner.advance(item)
            elif len(item.frames):
                self.last_packet_time = int(item.frames["time"][-1])
                yield from self._aligner.feed(self.decoder.decode(item))

    def _follow(self, decoded: Iterable[PacketBatch | int | Checkpoint]) -> Iterator[_Followed]:
        for item in decoded:
            if isinstance(item, Checkpoint):
                item.at_table()
                yield item
                continue
            if isinstance(item, PacketBatch):
                self._has_begun |= len(item.packets) > 0
                yield from self.extractor.follow(item)
            elif self._has_begun:  # the first packet starts the clock, so that windows tick as for a file
                yield from self.extractor.follow_until(item)
            if self.extractor.is_prompt:
                yield self.extractor.clock

    def _follow_to_end(self) -> Iterator[Tracked]:
        for batch in chain(self._aligner.feed(self.decoder.finish()), self._aligner.finish()):
            yield from self.extractor.follow(batch)
        yield from self.extractor.follow_to_end()

    def _complete(self, followed: Iterable[_Followed]) -> Iterator[Extracted]:
        for item in followed:
            if isinstance(item, Tracked):
                yield from self.extractor.complete(item)
            else:
                yield item


def join_snapshots(batches: Iterable[np.ndarray], least: int) -> Iterator[np.ndarray]:
    """Larger batches, for callers that pay for each column of each one."""
    waiting, size = [], 0
    for snapshots in batches:
        waiting.append(snapshots.view(np.uint8))  # NumPy would join structured rows one field at a time
        size += len(snapshots)
        if size >= least:
            yield np.concatenate(waiting).view(SNAPSHOT)
            waiting, size = [], 0
    if waiting:
        yield np.concatenate(waiting).view(SNAPSHOT)
