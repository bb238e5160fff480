"""A file that holds only whole lines, also after a full disk or a killed process."""

import json
import os
import select
import stat
import sys
from contextlib import suppress
from pathlib import Path

from agent.outputs.files import STANDARD_OUTPUT, stream_named

LOG_MODE = 0o640
_CLOSED = -1
_LONGEST_LINE = 1 << 16


class LineFile:
    """Appends to `path`, which may name a standard stream. Failures are OSErrors.

    `opening` is how a file of this kind begins. If it is a whole line, it is a header and is written too.
    """

    def __init__(self, path: Path, opening: bytes = b"", *, wait_for_reader: bool = True) -> None:
        self._path = path
        self.stream = stream_named(path)
        self._opening = opening
        self._flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | (0 if wait_for_reader else os.O_NONBLOCK)
        self._descriptor = _CLOSED
        self._preface = b""
        self.reopen()

    @property
    def is_terminal(self) -> bool:
        return os.isatty(self._descriptor)

    @property
    def is_regular(self) -> bool:
        return self._descriptor != _CLOSED and stat.S_ISREG(os.fstat(self._descriptor).st_mode)

    def sync(self) -> None:
        """Wait until what was written is on disk, if it goes to one. Any thread may call this."""
        with suppress(OSError, ValueError):
            os.fsync(self._descriptor)

    def reopen(self) -> None:
        """Open the path afresh, as after log rotation. If that fails, the old file stays in use."""
        header = self._opening if self._opening.endswith(b"\n") else b""
        if self.stream:
            # The number of a stream that was closed at start-up may now be another file's.
            is_open = sys.stdout if self.stream == STANDARD_OUTPUT else sys.stderr
            if self._descriptor == _CLOSED and is_open:
                self._descriptor, self._preface = self.stream, header
            return
        descriptor = os.open(self._path, self._flags, LOG_MODE)
        self.close()
        self._descriptor, self._preface = descriptor, header
        if self._regular_size():
            with suppress(PermissionError):  # a log may be for appending only
                self._mend()

    def write(self, lines: bytes | memoryview) -> None:
        """Write all of `lines` or, where the file can be cut back, none."""
        data = memoryview(self._preface + lines if self._preface else lines)
        written = 0
        try:
            while written < len(data):
                written += self._write_some(data[written:])
        except OSError:
            if written and (size := self._regular_size()) >= written:
                os.ftruncate(self._descriptor, size - written)
                os.lseek(self._descriptor, 0, os.SEEK_END)
            raise
        self._preface = b""

    def close(self) -> None:
        if not self.stream and self._descriptor != _CLOSED:
            descriptor, self._descriptor = self._descriptor, _CLOSED
            os.close(descriptor)

    def _write_some(self, data: memoryview) -> int:
        try:
            return os.write(self._descriptor, data)
        except BlockingIOError:
            select.select([], [self._descriptor], [])
            return 0

    def _regular_size(self) -> int:
        status = os.fstat(self._descriptor)
        return status.st_size if stat.S_ISREG(status.st_mode) else 0

    def _mend(self) -> None:
        """Remove a line of ours that a crash cut short. Anything else is kept, and gets its line ending."""
        size = self._regular_size()
        with self._path.open("rb") as file:
            is_ours = file.read(len(self._opening)) == self._opening
            file.seek(max(0, size - _LONGEST_LINE))
            unfinished = file.read().rpartition(b"\n")[2]
        if is_ours:
            self._preface = b""
        if not unfinished:
            return
        if (is_ours or self._opening.startswith(unfinished[: len(self._opening)])) and not _is_event(
            unfinished
        ):
            os.ftruncate(self._descriptor, size - len(unfinished))
        else:
            self._preface = b"\n" + self._preface


def _is_event(line: bytes) -> bool:
    try:
        return isinstance(json.loads(line), dict)
    except ValueError:
        return False
