"""Scored snapshots in a temporary file, so that captures are read once and memory does not grow with them."""

import os
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple

import numpy as np

from agent.errors import InputError
from featurize.schema import SNAPSHOT


class Batch(NamedTuple):
    snapshots: np.ndarray
    classes: np.ndarray
    verdicts: np.ndarray
    """The default model's."""
    presumed: np.ndarray
    """Normal only by a general rule: nobody has vouched for this connection."""


_TYPES = (SNAPSHOT, np.dtype(np.int8), np.dtype(np.uint8), np.dtype(bool))


class Stored(NamedTuple):
    offset: int
    sizes: list[int]


class Spool:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def store(self, batch: Batch) -> Stored:
        parts = [zlib.compress(array.view(np.uint8).data, zlib.Z_BEST_SPEED) for array in batch]
        stored = Stored(self._file.seek(0, os.SEEK_END), [len(part) for part in parts])
        self._file.writelines(parts)
        return stored

    def fetch(self, stored: Stored) -> Batch:
        self._file.seek(stored.offset)
        parts = [bytearray(zlib.decompress(self._file.read(size))) for size in stored.sizes]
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
