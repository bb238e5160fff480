"""Running sums over the verdicts.

The expected errors follow the present share of attacks, in the manner of Saerens, Latinne and Decaestecker.
"""

from collections.abc import Callable

import numpy as np

from featurize.schema import SECOND
from models.classes import CLASSES, NORMAL
from models.verdicts import SnapshotScores

DELAY_BUCKETS = (1.0, 2.0, 2.5, 3.0, 4.0, 5.0, 10.0, 30.0, 120.0)
"""Upper bounds in seconds. A connection is held for 2 s before its first snapshot."""

_MINUTE = 60 * SECOND
_QUIET_SHARE = 0.2


class Statistics:
    def __init__(self, hindsight_misses: Callable[[], float]) -> None:
        self._hindsight_misses = hindsight_misses
        self.connections = np.zeros(len(CLASSES), np.int64)
        self._foreseen_misses = 0.0
        self.expected_false_alarms = 0.0
        self._flagged_at = -2 * _MINUTE
        self._minute = self._flagged_this_minute = 0
        self.delays = np.zeros(len(DELAY_BUCKETS) + 1, np.int64)
        self.delay_sum = 0.0

    @property
    def expected_misses(self) -> float:
        return self._foreseen_misses + self._hindsight_misses()

    def add_records(self, snapshots: np.ndarray, scores: SnapshotScores) -> None:
        """Count the final ones."""
        final = snapshots["final"].copy()
        self.connections += np.bincount(scores.verdicts[final], minlength=len(CLASSES))
        passed = scores.verdicts == NORMAL
        clocks = snapshots["snapshot_clock"].copy()
        self._add_passed(clocks, passed, np.where(final & passed, 1 - scores.probabilities[:, NORMAL], 0))
        if len(flagged := np.flatnonzero(final & ~passed)):
            self._add_flagged(clocks[flagged], scores.probabilities[flagged, NORMAL])

    def _add_passed(self, clocks: np.ndarray, passed: np.ndarray, hostile: np.ndarray) -> None:
        """Where nothing has been flagged for a minute, attacks are rarer than the model assumes."""
        flagged_at = np.maximum.accumulate(np.where(passed, self._flagged_at, clocks))
        self._flagged_at = int(flagged_at.max(initial=self._flagged_at))
        self._foreseen_misses += float(np.where(clocks - flagged_at > _MINUTE, _QUIET_SHARE, 1) @ hostile)

    def _add_flagged(self, clocks: np.ndarray, normal: np.ndarray) -> None:
        """The model assumes that attacks are rare. Each one flagged this minute makes them less so."""
        minutes = np.maximum.accumulate(np.maximum(clocks // _MINUTE, self._minute))
        counts = np.arange(1, len(minutes) + 1) - minutes.searchsorted(minutes)
        counts[minutes == self._minute] += self._flagged_this_minute
        self._minute, self._flagged_this_minute = int(minutes[-1]), int(counts[-1])
        self.expected_false_alarms += float((normal / (normal + (1 - normal) * counts)).sum())

    def add_delays(self, nanoseconds: np.ndarray) -> None:
        seconds = np.maximum(nanoseconds, 0) / SECOND
        self.delays += np.bincount(np.searchsorted(DELAY_BUCKETS, seconds), minlength=len(self.delays))
        self.delay_sum += float(seconds.sum())
