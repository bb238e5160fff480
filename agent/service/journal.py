"""The service's own log, on standard error. If nobody reads it, messages drop and capture goes on."""

import logging
import queue
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from agent.cli.messages import say

_LOGGERS = ("agent", "featurize")
_MAX_WAITING = 1000
_CLOSE_SECONDS = 0.5


class Journal(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._waiting: queue.Queue[str | None] = queue.Queue(_MAX_WAITING)
        self._thread = threading.Thread(target=self._write, name="journal", daemon=True)

    @property
    def is_stuck(self) -> bool:
        """After `installed`, whether standard error is still blocked."""
        return self._thread.is_alive()

    @contextmanager
    def installed(self) -> Iterator[None]:
        self._thread.start()
        loggers = [logging.getLogger(name) for name in _LOGGERS]
        for logger in loggers:
            logger.setLevel(logging.INFO)
            logger.addHandler(self)
        try:
            yield
        finally:
            for logger in loggers:
                logger.removeHandler(self)
            self._offer(None)
            self._thread.join(_CLOSE_SECONDS)

    def emit(self, record: logging.LogRecord) -> None:
        self._offer(f"{'warning: ' * (record.levelno >= logging.WARNING)}{record.getMessage()}")

    def _offer(self, message: str | None) -> None:
        with suppress(queue.Full):
            self._waiting.put_nowait(message)

    def _write(self) -> None:
        for message in iter(self._waiting.get, None):
            say(message)
