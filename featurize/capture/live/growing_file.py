"""A capture file that may still be growing, or be overwritten while it is read."""

import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from featurize.capture.chunks import read_chunk
from featurize.capture.inputs import failures_named
from featurize.capture.sources import CUT_SHORT, file_source
from featurize.capture.stream import CaptureStream
from featurize.errors import CaptureError
from featurize.packets import FrameBatch

_HEAD_BYTES = 4096


class Version(NamedTuple):
    """Tells one state of a file from another."""

    inode: int
    size: int
    modified: int

    @classmethod
    def of(cls, status: os.stat_result) -> "Version":
        return cls(status.st_ino, status.st_size, status.st_mtime_ns)


class GrowingFile:
    """Every failure is a CaptureError."""

    def __init__(self, path: Path, chunk_bytes: int, resume_at: int = 0) -> None:
        self.path = path
        self.read_whole: Version | None = None
        """While there is nothing more to read, the state of the file that this is true of."""
        self._chunk_bytes = chunk_bytes
        self._resume_at = resume_at
        self._stream = CaptureStream(str(path), resume_at=resume_at)
        self._batches: Iterator[FrameBatch] = iter(())
        self.is_spent = False
        """Whether it must be opened again to see any more."""
        with failures_named(path):
            file = io.FileIO(path)
            self._descriptor = file.fileno()
            self._head = os.pread(self._descriptor, _HEAD_BYTES, 0)
            self._source = file_source(file)

    @property
    def position(self) -> int:
        """The end of the last batch, in uncompressed bytes."""
        return max(self._stream.position, self._resume_at)

    def finish(self) -> list[str]:
        """Call when it will grow no more. Returns warnings."""
        if self._source.is_unfinished:
            raise CaptureError(f"{self.path}: {CUT_SHORT}")
        return self._stream.finish()

    def read(self) -> FrameBatch | None:
        """The next frames, if one more chunk of the file is enough to reach any."""
        batch = next(self._batches, None)
        if batch is None and not self.is_spent:
            self._batches = self._stream.parse(self._next_chunk())
            batch = next(self._batches, None)
        return batch

    def close(self) -> None:
        self._source.close()

    def _next_chunk(self) -> np.ndarray:
        with failures_named(self.path):
            version = Version.of(os.fstat(self._descriptor))
            chunk = read_chunk(self._source, max(self._chunk_bytes, len(self._stream.unparsed)))
            overwritten = os.pread(self._descriptor, len(self._head), 0) != self._head
        if overwritten and self.read_whole is None:
            raise CaptureError(f"{self.path}: overwritten before it was read to the end")
        if overwritten:
            self.is_spent = True
            return self._stream.unparsed
        self.read_whole = None if chunk.size else version
        return chunk.after(self._stream.unparsed)
