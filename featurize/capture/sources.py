"""The uncompressed bytes of a file or a pipe.

Files are read and not mapped. The copy leaves the bytes in the processor's cache, which makes it the faster
way, and a mapped file that another program truncates kills the process.
"""

import io
import os
import queue
import stat
import threading
import time
from contextlib import suppress
from typing import Any

import numpy as np
from xopen import xopen

STANDARD_INPUT = "-"

_PIPE_BYTES = 1 << 20
_FIRST_READ_BYTES, _LARGEST_READ_BYTES = 1 << 8, 1 << 19
_QUEUED_READS = 32
_GATHER_SECONDS = 0.05


class _Input(io.BufferedReader):
    """Gives what has arrived without waiting for more, so that a decompressor does not hold packets back.

    It is opened by descriptor and has no name, so xopen goes by the content and not by the extension.
    """

    read = io.BufferedReader.read1  # type: ignore[assignment]
    readinto = io.BufferedReader.readinto1


def _decompressed(file: io.FileIO) -> Any:
    return xopen(_Input(io.FileIO(file.fileno(), closefd=False)), "rb", threads=0)


class FileSource:
    def __init__(self, file: io.FileIO) -> None:
        self._file = file
        self._start = self._file.tell()
        self._stream = _decompressed(self._file)
        self._failure: Exception | None = None
        self._position = 0
        self.bytes_read = 0

    def read_into(self, buffer: np.ndarray) -> int:
        """Returns 0 at the end. Raises whatever the decompressor does, after the bytes before the fault."""
        size = 0
        while size < len(buffer) and not self._failure and (added := self._read_some(buffer[size:])):
            size += added
            self._position += added
        if self._failure and not size:
            raise self._failure
        self.bytes_read = self._file.tell()
        return size

    def close(self) -> None:
        self._file.close()

    def _read_some(self, buffer: np.ndarray) -> int:
        try:
            return self._stream.readinto1(buffer)
        except Exception as failure:
            self._failure = failure
        # What the failed call had decompressed is lost with it, so start again and stop a byte short.
        with suppress(Exception):
            lost = self._stream.tell() - self._position
            if lost > 1:
                self._file.seek(self._start)
                self._stream = _decompressed(self._file)
                self._stream.seek(self._position)
                data = self._stream.read1(lost - 1)
                buffer[: len(data)] = np.frombuffer(data, np.uint8)
                return len(data)
        return 0


class PipeSource:
    """A thread reads ahead, so that a fast pipe gives large batches and a slow one gives prompt ones."""

    def __init__(self, file: io.FileIO) -> None:
        with suppress(ImportError, AttributeError, OSError):  # only Linux can, and only for a true pipe
            import fcntl

            fcntl.fcntl(file, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        self._reads: queue.Queue[bytes | Exception] = queue.Queue(_QUEUED_READS)
        self._next: bytes | Exception | None = None
        self._closed = False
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
        while isinstance(self._next, bytes) and self._next and size < len(buffer):
            part = np.frombuffer(self._next, np.uint8)[: len(buffer) - size]
            buffer[size : size + len(part)] = part
            size += len(part)
            self._next = self._next[len(part) :] or self._take_by(deadline)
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
                stream = _decompressed(file)
                # A decompressor returns only full reads, so they start small to hold little back.
                size = _FIRST_READ_BYTES
                while not self._closed and (chunk := stream.read1(size)):
                    self._reads.put(chunk)
                    size = min(size + len(chunk) // 16, _LARGEST_READ_BYTES)
                self._reads.put(b"")
            except Exception as failure:
                self._reads.put(failure)


def open_source(path: str) -> FileSource | PipeSource:
    file = io.FileIO(os.dup(0) if path == STANDARD_INPUT else path)
    return FileSource(file) if stat.S_ISREG(os.fstat(file.fileno()).st_mode) else PipeSource(file)
