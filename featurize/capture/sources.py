"""The uncompressed bytes of a file or a pipe.

Files are read and not mapped. The copy leaves the bytes in the processor's cache, which makes it the faster
way, and a mapped file that another program truncates kills the process.
"""

import io
import os
import queue
import stat
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain

import numpy as np

from featurize.capture.compression import MAGIC_BYTES, Decompression, format_of

STANDARD_INPUT = "-"
CUT_SHORT = "the compressed data is cut short"

_PIPE_BYTES = 1 << 20
_READ_BYTES = 1 << 18
_QUEUED_READS = 32
_GATHER_SECONDS = 0.05

_Piece = bytes | memoryview


class PlainFile:
    is_unfinished = False
    """Whether the end that was reached lies within compressed data."""

    def __init__(self, file: io.FileIO) -> None:
        self._file = file
        self.bytes_read = 0

    def read_into(self, buffer: np.ndarray) -> int:
        """Returns 0 at the end, and more later if the file grows."""
        size = self._file.readinto(buffer.data) or 0
        self.bytes_read += size
        return size

    def close(self) -> None:
        self._file.close()


class CompressedFile(PlainFile):
    def __init__(self, file: io.FileIO) -> None:
        super().__init__(file)
        self._start = file.tell()
        self._pieces = self._decompress()
        self._rest: _Piece = b""
        self._failure: Exception | None = None

    def read_into(self, buffer: np.ndarray) -> int:
        """Raises whatever the decompressor does, after the bytes before the fault."""
        size = 0
        while size < len(buffer) and (piece := self._rest or next(self._pieces, b"")):
            size, self._rest = _append(buffer, size, piece)
        if self._failure and not size:
            raise self._failure
        return size

    def close(self) -> None:
        self._pieces = iter(())
        super().close()

    def _decompress(self) -> Iterator[bytes]:
        """Gives an empty piece each time that it finds the end of the file."""
        decompression, given = Decompression(), 0
        try:
            while True:
                # The first read is small, since it may be only to learn when the capture starts.
                data = self._file.read(_READ_BYTES if self.bytes_read else io.DEFAULT_BUFFER_SIZE)
                for piece in decompression.feed(data):
                    given += len(piece)
                    yield piece
                self.bytes_read += len(data)
                if not data:
                    self.is_unfinished = decompression.is_unfinished
                    yield b""
        except Exception as failure:
            self._failure = failure
        with suppress(Exception):
            for piece in self._creep_up_on_fault():
                if len(piece) > given:
                    yield piece[given:]
                given = max(given - len(piece), 0)

    def _creep_up_on_fault(self) -> Iterator[bytes]:
        """Everything again, and the last read byte by byte, since a call that fails gives up its output."""
        decompression, sound_until, end = Decompression(), self._start + self.bytes_read, self._file.tell()
        for at in chain(range(self._start, sound_until, _READ_BYTES), range(sound_until, end)):
            self._file.seek(at)
            yield from decompression.feed(self._file.read(max(min(sound_until - at, _READ_BYTES), 1)))


class Pipe:
    """A thread reads ahead, so that a fast pipe gives large batches and a slow one gives prompt ones."""

    def __init__(self, file: io.FileIO) -> None:
        if sys.platform == "linux":
            with suppress(OSError, ImportError):  # only a true pipe can be widened, and none needs to be
                import fcntl

                fcntl.fcntl(file, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        self._reads: queue.Queue[bytes | Exception] = queue.Queue(_QUEUED_READS)
        self._next: _Piece | Exception | None = None
        self._closed = self.is_unfinished = False
        self.bytes_read = 0
        threading.Thread(target=self._read_ahead, args=[file], name="pipe", daemon=True).start()

    def read_into(self, buffer: np.ndarray) -> int:
        """As for a file, but returns soon after the first byte arrives."""
        if self._next is None:
            self._next = self._reads.get()
        if isinstance(self._next, Exception):
            raise self._next
        size = 0
        deadline = time.monotonic() + _GATHER_SECONDS
        while isinstance(self._next, _Piece) and self._next and size < len(buffer):
            size, rest = _append(buffer, size, self._next)
            self._next = rest or self._take_by(deadline)
        self.bytes_read += size
        return size

    def close(self) -> None:
        self._closed = True
        while self._take_by(0) is not None:
            pass

    def _take_by(self, deadline: float) -> bytes | Exception | None:
        with suppress(queue.Empty):
            return self._reads.get(timeout=max(deadline - time.monotonic(), 0))
        return None

    def _read_ahead(self, file: io.FileIO) -> None:
        with file:
            try:
                for piece in self._pieces(file):
                    if self._closed:
                        return
                    self._reads.put(piece)
                self._reads.put(b"")
            except Exception as failure:
                self._reads.put(failure)

    def _pieces(self, file: io.FileIO) -> Iterator[bytes]:
        reads, start = iter(partial(file.read, _READ_BYTES), b""), b""
        while len(start) < MAGIC_BYTES and (data := next(reads, b"")):
            start += data
        if not format_of(start):
            yield from chain([start], reads)
            return
        decompression = Decompression()
        for data in chain([start], reads):
            yield from decompression.feed(data)
        self.is_unfinished = decompression.is_unfinished


def _append(buffer: np.ndarray, size: int, piece: _Piece) -> tuple[int, _Piece]:
    """Returns the new size, and what did not fit."""
    part = np.frombuffer(piece, np.uint8)[: len(buffer) - size]
    buffer[size : size + len(part)] = part
    return size + len(part), memoryview(piece)[len(part) :]


def file_source(file: io.FileIO) -> PlainFile:
    """Compression is known by content and not by name."""
    start = file.read(MAGIC_BYTES)
    file.seek(-len(start), os.SEEK_CUR)
    return CompressedFile(file) if format_of(start) else PlainFile(file)


def open_source(path: str) -> PlainFile | Pipe:
    file = io.FileIO(os.dup(0) if path == STANDARD_INPUT else path)
    return file_source(file) if stat.S_ISREG(os.fstat(file.fileno()).st_mode) else Pipe(file)
