"""The saved position of --follow. It trails the reading, so that even a killed process skips nothing."""

import hashlib
import os
from itertools import takewhile
from pathlib import Path

import numpy as np
from platformdirs import user_state_path

from agent.cli.messages import PROGRAM
from agent.cli.settings import Settings
from agent.errors import InputError
from agent.outputs.files import replace_atomically
from featurize.capture.live.progress import Progress
from featurize.schema import SECOND

REREAD_OF_LONG_CONNECTION = 300 * SECOND
"""A crash rereads only this much of an open connection, or one could hold the position for weeks."""

_UNREPORTED = 15 * SECOND  # a connection's wait for its first snapshot, and an alert's for its summary
_LONGEST_LAG = 2 * 3600 * SECOND  # beyond every timeout, so only a clock step can cause it
_NOTHING_OPEN = np.iinfo(np.int64).max


def position_path(settings: Settings, folder: Path) -> Path:
    if settings.position_file:
        return settings.position_file
    state = Path(os.environ.get("STATE_DIRECTORY") or user_state_path(PROGRAM))
    try:
        state.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{state}: {error.strerror}; name another place with --position-file") from None
    return state / f"follow-{hashlib.sha256(bytes(folder.resolve())).hexdigest()[:16]}.json"


class SavedPosition:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.progress = Progress(path.read_text() or "{}") if path.exists() else Progress()
        except ValueError:
            raise InputError(f"{path}: not a position file; name another, or delete it if damaged") from None
        self._needed_from = np.zeros(0, np.int64)
        self._safe_steps = 0
        self._text = self._saved_text = ""
        self.settle_all()

    def watch(self, snapshots: np.ndarray) -> None:
        """Note from when each open connection would have to be read again."""
        missing = int(snapshots["slot"].max(initial=0)) + 1 - len(self._needed_from)
        if missing > 0:
            room = max(missing, len(self._needed_from))
            self._needed_from = np.pad(self._needed_from, (0, room), constant_values=_NOTHING_OPEN)
        since = np.maximum(snapshots["start"], snapshots["end"] - REREAD_OF_LONG_CONNECTION)
        self._needed_from[snapshots["slot"]] = np.where(snapshots["final"], _NOTHING_OPEN, since)

    def settle(self, now: int) -> None:
        """Move up to what was safe at the previous call, whose output has had time to reach the disk."""
        if self._safe_steps:
            self.progress.settle(self._safe_steps)
            self._text = self.progress.to_json()
        needed = min(now - _UNREPORTED, int(self._needed_from.min(initial=_NOTHING_OPEN)))
        times = (step.time for step in self.progress.unsettled)
        safe = takewhile(lambda time: time < needed or abs(now - time) > _LONGEST_LAG, times)
        self._safe_steps = sum(1 for _ in safe)

    def settle_all(self) -> None:
        """For when everything that was read has been reported."""
        self.progress.settle(len(self.progress.unsettled))
        self._text, self._safe_steps = self.progress.to_json(), 0

    def save(self) -> None:
        """May run on another thread. Raises InputError."""
        if (text := self._text) != self._saved_text:
            with replace_atomically(self.path, 0o640) as draft, draft.open("w") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            self._saved_text = text
