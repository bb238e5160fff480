"""Running sums over the verdicts."""

from collections.abc import Callable

import numpy as np

from featurize.schema import SECOND
from models.classes import CLASSES, NORMAL
from models.verdicts import SnapshotScores

DELAY_BUCKETS = (1.0, 2.0, 2.5, 3.0, 4.0, 5.0, 10.0, 30.0, 120.0)
"""Upper bounds in seconds. A connection is held for 2 s before its first snapshot."""


class Statistics:
    def __init__(self, hindsight_misses: Callable[[], float]) -> None:
        self._hindsight_misses = hindsight_misses
        self.connections = np.zeros(len(CLASSES), np.int64)
        self._foreseen_misses = 0.0
        self.expected_false_alarms = 0.0
        self.delays = np.zeros(len(DELAY_BUCKETS) + 1, np.int64)
        self.delay_sum = 0.0

    @property
    def expected_misses(self) -> float:
        return self._foreseen_misses + self._hindsight_misses()

    def add_records(self, final: np.ndarray, scores: SnapshotScores) -> None:
        """Count the snapshots that `final` marks."""
        self.connections += np.bincount(scores.verdicts[final], minlength=len(CLASSES))
        passed = scores.verdicts == NORMAL
        passed_sums = (final & passed).astype(np.float64) @ scores.probabilities
        self._foreseen_misses += float(np.delete(passed_sums, NORMAL).sum())
        self.expected_false_alarms += float(scores.probabilities[final & ~passed, NORMAL].sum(dtype=float))

    def add_delays(self, nanoseconds: np.ndarray) -> None:
        seconds = np.maximum(nanoseconds, 0) / SECOND
        self.delays += np.bincount(np.searchsorted(DELAY_BUCKETS, seconds), minlength=len(self.delays))
        self.delay_sum += float(seconds.sum())
