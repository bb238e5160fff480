"""Two ways to write a log: one that loses nothing, and one that never holds up capture."""

import queue
import threading
from collections import Counter
from collections.abc import Callable
from functools import partial

from agent.cli.messages import say
from agent.errors import InputError
from agent.outputs.line_file import LineFile

_MAX_WAITING_BYTES = 32 << 20
_STUCK_SECONDS = 0.5
_CLOSE_SECONDS = 1.0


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
        self.waits_for_room = False
        """Whether a writer that is behind, but not stuck, may hold up the caller."""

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
    """Writes from a thread, through a bounded queue. What cannot be written is counted as lost."""

    def __init__(self, file: LineFile, name: str) -> None:
        super().__init__(file, name)
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._lock = threading.Condition()
        self._stuck = False
        self._waiting_bytes = self._waiting_lines = 0
        self._last_cause: str | None = None
        self._thread = threading.Thread(target=self._work, name=f"write {name}", daemon=True)
        self._thread.start()

    def write(self, text: bytes | memoryview, lines: int = 1, topic: str = "") -> None:
        with self._lock:
            while self._waiting_bytes + len(text) > _MAX_WAITING_BYTES:
                if self._stuck or not self.waits_for_room:
                    self.errors += 1
                    self.lost += lines
                    return
                self._stuck = not self._lock.wait(_STUCK_SECONDS)
            self._waiting_bytes += len(text)
            self._waiting_lines += lines
        self._jobs.put(partial(self._write_queued, bytes(text), lines, topic))

    def reopen(self) -> None:
        self._jobs.put(super().reopen)

    def close(self) -> None:
        """Wait briefly for what is queued."""
        self._jobs.put(super().close)
        self._jobs.put(None)
        self._thread.join(_CLOSE_SECONDS)
        with self._lock:
            self.errors += self._waiting_lines > 0
            self.lost += self._waiting_lines

    def _work(self) -> None:
        for job in iter(self._jobs.get, None):
            job()

    def _write_queued(self, text: bytes, lines: int, topic: str) -> None:
        errors = self.errors
        super().write(text, lines, topic)
        with self._lock:
            self._waiting_bytes -= len(text)
            self._waiting_lines -= lines
            self._stuck = False
            self._lock.notify()
        if self._last_cause and self.errors == errors:
            self._last_cause = None
            say(f"{self.name}: writing again")

    def _failed(self, error: OSError, lines: int) -> None:
        with self._lock:
            self.errors += 1
            self.lost += lines
        if error.strerror != self._last_cause:
            self._last_cause = error.strerror
            say(f"warning: {self.name}: cannot write: {error.strerror}; lost lines are counted")
