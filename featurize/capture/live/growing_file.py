"""A capture file that may still be growing, or be overwritten while it is read."""

import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from featurize.capture.sources import FileSource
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
        try:
            file = io.FileIO(path)
            self._descriptor = file.fileno()
            self._head = os.pread(self._descriptor, _HEAD_BYTES, 0)
            self._source = FileSource(file)
        except OSError as error:
            raise CaptureError(f"{path}: {error.strerror}") from None

    @property
    def position(self) -> int:
        """The end of the last batch, in uncompressed bytes."""
        return max(self._stream.position, self._resume_at)

    @property
    def ends_mid_packet(self) -> bool:
        return len(self._stream.unparsed) > 0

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
        kept = len(self._stream.unparsed)
        chunk = np.empty(kept + self._chunk_bytes, np.uint8)
        chunk[:kept] = self._stream.unparsed
        try:
            version = Version.of(os.fstat(self._descriptor))
            size = self._source.read_into(chunk[kept:])
            overwritten = os.pread(self._descriptor, len(self._head), 0) != self._head
        except EOFError:  # a decompressor cannot carry on from where it ran dry
            size, overwritten, self.is_spent = 0, False, True
        except Exception as error:  # each decompressor has exceptions of its own
            raise CaptureError(f"{self.path}: {getattr(error, 'strerror', None) or error}") from None
        if overwritten and self.read_whole is None:
            raise CaptureError(f"{self.path}: overwritten before it was read to the end")
        if overwritten:
            self.is_spent = True
            return chunk[:0]
        self.read_whole = None if size else version
        return chunk[: kept + size]
