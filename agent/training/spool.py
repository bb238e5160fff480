"""Scored records in a temporary file, so that captures are read once and memory does not grow with them."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple

import numpy as np

from agent.errors import InputError
from featurize.schema import SNAPSHOT

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_IN_MEMORY_BYTES = 1 << 28
_FASTEST = -1


class Batch(NamedTuple):
    records: np.ndarray
    classes: np.ndarray
    verdicts: np.ndarray
    """The default model's."""
    presumed: np.ndarray
    """Normal only by a general rule: nobody has vouched for this connection."""
    trusted: np.ndarray
    """Normal, and matched by --trust."""


_TYPES = (SNAPSHOT, np.dtype(np.int8), np.dtype(np.uint8), np.dtype(bool), np.dtype(bool))


class Stored(NamedTuple):
    offset: int
    sizes: list[int]


class Spool:
    """The first batches stay in memory, which for most sites is all of them."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._room = _IN_MEMORY_BYTES

    def store(self, batch: Batch) -> Stored | Batch:
        self._room -= batch.records.nbytes
        if self._room >= 0:
            return batch
        parts = [zstd.compress(array.view(np.uint8).data, _FASTEST) for array in batch]
        stored = Stored(self._file.seek(0, os.SEEK_END), [len(part) for part in parts])
        self._file.writelines(parts)
        return stored

    def fetch(self, stored: Stored | Batch) -> Batch:
        if isinstance(stored, Batch):
            return stored
        self._file.seek(stored.offset)
        parts = [bytearray(zstd.decompress(self._file.read(size))) for size in stored.sizes]
        return Batch(*(np.frombuffer(part, dtype) for part, dtype in zip(parts, _TYPES, strict=True)))


@contextmanager
def open_spool() -> Iterator[Spool]:
    try:
        with tempfile.TemporaryFile() as file:
            yield Spool(file)
    except OSError as error:
        raise InputError(
            f"{tempfile.gettempdir()}: cannot keep a temporary file: {error.strerror}; "
            "set TMPDIR to another folder"
        ) from error
