"""Three ways to write a log: at once, without ever holding up capture, and without ever giving up."""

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
    """Writes from a thread, through a queue of `most_bytes`. What cannot be written is counted as lost."""

    def __init__(self, file: LineFile, name: str) -> None:
        super().__init__(file, name)
        self.most_bytes: float = _MAX_WAITING_BYTES
        self.waiting_lines = self._waiting_bytes = 0
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._last_cause: str | None = None
        self._wants_reopening = False
        self._thread = threading.Thread(target=self._work, name=f"write {name}", daemon=True)
        self._thread.start()

    def write(self, text: bytes | memoryview, lines: int = 1, topic: str = "") -> None:
        with self._lock:
            if self._waiting_bytes + len(text) > self.most_bytes:
                self.errors += 1
                self.lost += lines
                return
            self._waiting_bytes += len(text)
            self.waiting_lines += lines
        self._jobs.put(partial(self._write_queued, bytes(text), lines, topic))

    def reopen(self) -> None:
        self._wants_reopening = True
        self._jobs.put(self._reopen_if_wanted)

    def close(self) -> None:
        """Wait for what is queued, for a few seconds and only while the queue moves."""
        self._jobs.put(super().close)
        self._jobs.put(None)
        for _ in range(_CLOSE_SECONDS // _CLOSE_IDLE_SECONDS):
            before = self._waiting_bytes
            self._thread.join(_CLOSE_IDLE_SECONDS)
            if self._waiting_bytes == before:
                break
        self._give_up()

    def _work(self) -> None:
        for job in iter(self._jobs.get, None):
            job()

    def _reopen_if_wanted(self) -> None:
        if self._wants_reopening:
            self._wants_reopening = False
            super().reopen()

    def _write_queued(self, text: bytes, lines: int, topic: str) -> None:
        is_written = self._try_writing(text)
        self._take_off_queue(len(text), lines, topic if is_written else None)

    def _try_writing(self, text: bytes) -> bool:
        try:
            self.file.write(text)
        except OSError as error:
            self._failed(error, 0)
            return False
        if self._last_cause:
            self._last_cause = None
            logger.info("%s: writing again", self.name)
        return True

    def _take_off_queue(self, size: int, lines: int, written_under: str | None) -> None:
        with self._lock:
            self._waiting_bytes -= size
            self.waiting_lines -= lines
            if written_under is None:
                self.lost += lines
            else:
                self.written[written_under] += lines

    def _failed(self, error: OSError, lines: int) -> None:
        with self._lock:
            self.errors += 1
        if error.strerror != self._last_cause:
            self._last_cause = error.strerror
            logger.warning("%s: cannot write: %s", self.name, error.strerror)

    def _give_up(self) -> None:
        with self._lock:
            self.errors += self.waiting_lines > 0
            self.lost += self.waiting_lines


class PatientLog(BackgroundLog):
    """Tries again until each line is written. The caller bounds the queue, by pausing while `is_behind`."""

    def __init__(self, file: LineFile, name: str) -> None:
        super().__init__(file, name)
        self.most_bytes = math.inf
        self.after_writing: Callable[[int], None] = lambda lines: None
        self._trying_since: float | None = None
        self._abandoned = threading.Event()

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

    def once_written(self, action: Callable[[], None]) -> None:
        """Run `action` on the writer's thread, when every line given so far is written."""
        self._jobs.put(lambda: None if self._abandoned.is_set() else action())

    def close(self) -> None:
        self.once_written(self.file.sync)
        super().close()

    def _write_queued(self, text: bytes, lines: int, topic: str) -> None:
        is_whole = lines <= 1 or self.file.is_regular
        for piece, count in [(text, lines)] if is_whole else _atomic_pieces(text):
            self._trying_since = time.monotonic()
            while not self._abandoned.is_set() and not self._try_writing(piece):
                self._abandoned.wait(_RETRY_SECONDS)
                self._reopen_if_wanted()
            if self._abandoned.is_set():
                return
            self.after_writing(count)
            self._trying_since = None
            self._take_off_queue(len(piece), count, topic)

    def _give_up(self) -> None:
        self._abandoned.set()


def _atomic_pieces(text: bytes) -> Iterator[tuple[bytes, int]]:
    """Runs of lines that a pipe takes whole or not at all, so that stopping leaves no half line in it."""
    start = 0
    while start < len(text):
        end = text.rfind(b"\n", start, start + select.PIPE_BUF) + 1 or text.index(b"\n", start) + 1
        yield text[start:end], text.count(b"\n", start, end)
        start = end
