"""Two ways to write a log: at once, and from a thread that never holds up capture."""

import logging
import math
import queue
import select
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

from agent.errors import InputError
from agent.outputs.line_file import LineFile

logger = logging.getLogger(__name__)

_MAX_WAITING_BYTES = 32 << 20
_RETRY_SECONDS = 0.5
_BLOCKED_SECONDS = 2.0
_CLOSE_IDLE_SECONDS, _CLOSE_SECONDS = 1, 5


class OutputLog:
    """Writes at once. A failure ends the run, unless it is only a departed reader and `outlives_reader`."""

    def __init__(self, file: LineFile, name: str, *, outlives_reader: bool = False) -> None:
        self.file = file
        self.name = name
        self._outlives_reader = outlives_reader
        self.written: Counter[str] = Counter()
        """Lines, by the topic they were written under."""
        self.lost = 0
        self.errors = 0

    def write(self, text: bytes | memoryview, lines: int = 1, topic: str = "") -> None:
        try:
            self.file.write(text)
        except OSError as error:
            self._failed(error, lines)
        else:
            self.written[topic] += lines

    def reopen(self) -> None:
        self._attempt(self.file.reopen)

    def close(self) -> None:
        self._attempt(self.file.close)

    def _attempt(self, action: Callable[[], None]) -> None:
        try:
            action()
        except OSError as error:
            self._failed(error, 0)

    def _failed(self, error: OSError, lines: int) -> None:
        self.errors += 1
        self.lost += lines
        if not isinstance(error, BrokenPipeError) or not self.file.stream:
            raise InputError(f"{self.name}: cannot write: {error.strerror}") from None
        if not self._outlives_reader:
            raise error


class BackgroundLog(OutputLog):
    """Writes from a thread, and tries again until each line is written.

    Lines that find the queue full, or are still in it at the end, are counted as lost. With `input_waits`
    none is: the caller pauses while the log `is_behind`, and can make the unwritten lines again.
    """

    def __init__(self, file: LineFile, name: str, *, input_waits: bool = False) -> None:
        super().__init__(file, name)
        self.most_bytes = math.inf if input_waits else _MAX_WAITING_BYTES
        self.waiting_lines = self._waiting_bytes = 0
        self.after_writing: Callable[[int], None] = lambda lines: None
        self._input_waits = input_waits
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._abandoned = threading.Event()
        self._trying_since: float | None = None
        self._last_cause: str | None = None
        self._wants_reopening = False
        self._thread = threading.Thread(target=self._work, name=f"write {name}", daemon=True)
        self._thread.start()

    @property
    def problem(self) -> str | None:
        if (since := self._trying_since) is None:
            return None
        if cause := self._last_cause:
            return f"{self.name}: cannot write: {cause}"
        return f"{self.name}: takes no more lines" if time.monotonic() - since > _BLOCKED_SECONDS else None

    @property
    def is_behind(self) -> bool:
        return self._waiting_bytes > _MAX_WAITING_BYTES or self.problem is not None

    def write(self, text: bytes | memoryview, lines: int = 1, topic: str = "") -> None:
        with self._lock:
            if self._waiting_bytes + len(text) > self.most_bytes:
                self.errors += 1
                self.lost += lines
                return
            self._waiting_bytes += len(text)
            self.waiting_lines += lines
        self._jobs.put(partial(self._write_queued, bytes(text), lines, topic))

    def once_written(self, action: Callable[[], None]) -> None:
        """Run `action` on the writer's thread, when every line given so far is written."""
        self._jobs.put(lambda: None if self._abandoned.is_set() else action())

    def reopen(self) -> None:
        self._wants_reopening = True
        self._jobs.put(self._reopen_if_wanted)

    def close(self) -> None:
        """Wait for what is queued, for a few seconds and only while the queue moves."""
        if self._input_waits:
            self.once_written(self.file.sync)
        self._jobs.put(super().close)
        self._jobs.put(None)
        for _ in range(_CLOSE_SECONDS // _CLOSE_IDLE_SECONDS):
            before = self._waiting_bytes
            self._thread.join(_CLOSE_IDLE_SECONDS)
            if self._waiting_bytes == before:
                break
        self._abandoned.set()
        if self.waiting_lines and not self._input_waits:
            self.errors += 1
            self.lost += self.waiting_lines

    def _work(self) -> None:
        for job in iter(self._jobs.get, None):
            job()

    def _reopen_if_wanted(self) -> None:
        if self._wants_reopening:
            self._wants_reopening = False
            super().reopen()

    def _write_queued(self, text: bytes, lines: int, topic: str) -> None:
        in_pieces = self._input_waits and lines > 1 and not self.file.is_regular
        for piece, count in _atomic_pieces(text) if in_pieces else [(text, lines)]:
            if not self._keep_trying(piece):
                return
            self.after_writing(count)
            with self._lock:
                self._waiting_bytes -= len(piece)
                self.waiting_lines -= count
                self.written[topic] += count

    def _keep_trying(self, text: bytes) -> bool:
        self._trying_since = time.monotonic()
        while not self._abandoned.is_set():
            try:
                self.file.write(text)
            except OSError as error:
                self._failed(error, 0)
                self._abandoned.wait(_RETRY_SECONDS)
                self._reopen_if_wanted()
            else:
                if self._last_cause:
                    logger.info("%s: writing again", self.name)
                self._trying_since = self._last_cause = None
                return True
        return False

    def _failed(self, error: OSError, lines: int) -> None:
        with self._lock:
            self.errors += 1
        if error.strerror != self._last_cause:
            self._last_cause = error.strerror
            logger.warning("%s: cannot write: %s", self.name, error.strerror)


def _atomic_pieces(text: bytes) -> Iterator[tuple[bytes, int]]:
    """Runs of lines that a pipe takes whole or not at all, so that stopping leaves no half line in it."""
    start = 0
    while start < len(text):
        end = text.rfind(b"\n", start, start + select.PIPE_BUF) + 1 or text.index(b"\n", start) + 1
        yield text[start:end], text.count(b"\n", start, end)
        start = end
