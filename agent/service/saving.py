"""Saves the metrics, the position and the state, each from a thread, so that a slow disk holds up nothing."""

import logging
import os
import threading
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from platformdirs import user_state_path

from agent.cli.messages import PROGRAM
from agent.errors import InputError

log = logging.getLogger(__name__)

SAVE_SECONDS = 1.0
_CLOSE_SECONDS = 5.0


def in_state_folder(name: str) -> Path:
    folder = Path(os.environ.get("STATE_DIRECTORY") or user_state_path(PROGRAM))
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from None
    return folder / name


class Savers:
    def __init__(self) -> None:
        self.errors: Counter[str] = Counter(metrics=0, position=0, state=0)
        self._threads: list[tuple[threading.Thread, threading.Event]] = []

    def keep(self, name: str, save: Callable[[], None]) -> None:
        closing = threading.Event()
        thread = threading.Thread(target=self._work, args=(name, save, closing), name=name, daemon=True)
        self._threads.append((thread, closing))

    def start(self) -> None:
        for thread, _ in self._threads:
            thread.start()

    def close(self) -> None:
        """Save each once more, in the order in which they were given."""
        for thread, closing in self._threads:
            closing.set()
            thread.join(_CLOSE_SECONDS)

    def _work(self, name: str, save: Callable[[], None], closing: threading.Event) -> None:
        is_last = is_failing = False
        while not is_last:
            is_last = closing.wait(SAVE_SECONDS)
            try:
                save()
                is_failing = False
            except (InputError, OSError) as error:
                self.errors[name] += 1
                if not is_failing:
                    log.warning("%s", error)
                is_failing = True
