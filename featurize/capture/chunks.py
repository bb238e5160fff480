"""Reading into memory that is used again once no batch refers to it. Fresh pages cost more than the read."""

import weakref
from collections import deque
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from featurize.capture.sources import Pipe, PlainFile

CHUNK_BYTES = 1 << 22

_HEADROOM_SHARE = 32
_spare_buffers: deque[np.ndarray] = deque(maxlen=16)


class Chunk(NamedTuple):
    """Bytes with room in front for the end of the chunk before, which may not be known yet."""

    buffer: np.ndarray
    start: int
    size: int

    def after(self, unparsed: np.ndarray) -> np.ndarray:
        buffer, start, size = self
        # A few bytes must not keep a large buffer from being used again.
        if len(unparsed) > start or size < len(buffer) // 2:
            return np.concatenate([unparsed, buffer[start : start + size]])
        buffer[start - len(unparsed) : start] = unparsed
        return buffer[start - len(unparsed) : start + size]


def read_chunk(source: PlainFile | Pipe, most_bytes: int) -> Chunk:
    headroom = most_bytes // _HEADROOM_SHARE
    buffer = _buffer(headroom + most_bytes)
    return Chunk(buffer, headroom, source.read_into(buffer[headroom:]))


def _buffer(size: int) -> np.ndarray:
    memory = np.empty(0, np.uint8)
    with suppress(IndexError):
        memory = _spare_buffers.pop()
    if len(memory) != size:
        memory = np.empty(size, np.uint8)
    buffer = np.frombuffer(memory.data, np.uint8)  # views of this keep it alive, and not only `memory`
    weakref.finalize(buffer, _spare_buffers.append, memory)
    return buffer
