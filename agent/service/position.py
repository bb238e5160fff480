"""The saved position of --follow. It trails what is written, so that even a killed process skips nothing."""

import os
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from agent.errors import InputError
from agent.outputs.files import replace_atomically
from featurize.capture.live.progress import Progress
from featurize.schema import SECOND

LONGEST_REREAD = 300 * SECOND
"""A crash rereads only this much of a connection or incident, or one could hold the position for weeks."""

_UNREPORTED = 15 * SECOND  # a connection's wait for its first snapshot, and an alert's for its summary
_LONGEST_LAG = 2 * 3600 * SECOND  # beyond every timeout, so only a clock step can cause it
_NOTHING_OPEN = np.iinfo(np.int64).max


class Reported(NamedTuple):
    """The output of so many steps of reading is written, apart from what is still open."""

    steps: int
    now: int
    needed_from: int


class OpenConnections:
    """From when packets would have to be read again. It belongs to the scoring thread."""

    def __init__(self) -> None:
        self._needed_from = np.zeros(0, np.int64)

    def watch(self, snapshots: np.ndarray) -> None:
        missing = int(snapshots["slot"].max(initial=0)) + 1 - len(self._needed_from)
        if missing > 0:
            room = max(missing, len(self._needed_from))
            self._needed_from = np.pad(self._needed_from, (0, room), constant_values=_NOTHING_OPEN)
        since = np.maximum(snapshots["start"], snapshots["end"] - LONGEST_REREAD)
        self._needed_from[snapshots["slot"]] = np.where(snapshots["final"], _NOTHING_OPEN, since)

    def needed_from(self, now: int, incidents: list[tuple[int, int]]) -> int:
        by_incident = (max(start, end - LONGEST_REREAD) for start, end in incidents)
        return min(now - _UNREPORTED, int(self._needed_from.min(initial=_NOTHING_OPEN)), *by_incident)


class SavedPosition:
    """`progress` and the settling belong to the reading thread. `save` may run on another."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.progress = Progress(path.read_text() or "{}") if path.exists() else Progress()
        except ValueError:
            raise InputError(f"{path}: not a position file; name another, or delete it if damaged") from None
        self._settled = self.progress.to_json(), 0
        self._saved = "", 0

    @property
    def saved_steps(self) -> int:
        return self._saved[1]

    @property
    def has_moved(self) -> bool:
        return self._settled != self._saved

    def settle(self, reported: Reported) -> None:
        steps = islice(self.progress.unsettled, reported.steps - self.progress.settled_steps)
        safe = takewhile(
            lambda step: step.time < reported.needed_from or abs(reported.now - step.time) > _LONGEST_LAG,
            steps,
        )
        if count := sum(1 for _ in safe):
            self._settle(count)

    def settle_all(self) -> None:
        """For when everything that was read has been reported."""
        self._settle(len(self.progress.unsettled))

    def save(self) -> None:
        """Raises InputError."""
        settled = self._settled
        with replace_atomically(self.path, 0o640) as draft, draft.open("w") as file:
            file.write(settled[0])
            file.flush()
            os.fsync(file.fileno())
        self._saved = settled

    def _settle(self, steps: int) -> None:
        self.progress.settle(steps)
        self._settled = self.progress.to_json(), self.progress.settled_steps
