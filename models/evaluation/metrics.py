"""Measures of verdicts and probabilities against true classes. An undefined figure is None."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from models.classes import CLASSES, DOS, NORMAL
from models.costs import CostMatrix

_ATTACKS = slice(DOS, None)
_CALIBRATION_EDGES = (0.00001, 0.0001, 0.001, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 0.999)


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


@dataclass(frozen=True)
class Outcomes:
    """The four outcomes of a yes-or-no question, such as whether a connection is a probe."""

    true_positives: int
    false_negatives: int
    false_positives: int
    true_negatives: int

    @property
    def positives(self) -> int:
        return self.true_positives + self.false_negatives

    @property
    def negatives(self) -> int:
        return self.false_positives + self.true_negatives

    @property
    def recall(self) -> float | None:
        return _share(self.true_positives, self.positives)

    @property
    def false_positive_rate(self) -> float | None:
        return _share(self.false_positives, self.negatives)

    @property
    def precision(self) -> float | None:
        return _share(self.true_positives, self.true_positives + self.false_positives)

    @property
    def accuracy(self) -> float | None:
        return _share(self.true_positives + self.true_negatives, self.positives + self.negatives)

    @property
    def f_measure(self) -> float | None:
        if not self.positives:
            return None
        return _share(2 * self.true_positives, self.positives + self.true_positives + self.false_positives)


@dataclass(frozen=True, eq=False)
class Confusion:
    matrix: np.ndarray
    """Connections by [actual, predicted] class."""

    @classmethod
    def count(cls, actual: np.ndarray, predicted: np.ndarray) -> Self:
        """Count pairs of classes, leaving out those whose actual class is UNLABELLED."""
        actual, size = np.asarray(actual, np.int64), len(CLASSES)
        cells = (actual * size + np.asarray(predicted, np.int64))[actual >= 0]
        return cls(np.bincount(cells, minlength=size * size).reshape(size, size))

    @property
    def total(self) -> int:
        return int(self.matrix.sum())

    def outcomes(self, positive: int | slice) -> Outcomes:
        """One class, or a run of classes, against the rest."""
        hits = int(self.matrix[positive, positive].sum())
        actual, predicted = int(self.matrix[positive].sum()), int(self.matrix[:, positive].sum())
        return Outcomes(hits, actual - hits, predicted - hits, self.total - actual - predicted + hits)

    @property
    def attack(self) -> Outcomes:
        """Attack or not: an attack given the wrong attack class still counts as found."""
        return self.outcomes(_ATTACKS)

    @property
    def misses(self) -> int:
        return self.attack.false_negatives

    @property
    def false_alarms(self) -> int:
        return self.attack.false_positives

    @property
    def miss_rate(self) -> float | None:
        return _share(self.misses, self.attack.positives)

    @property
    def false_alarm_rate(self) -> float | None:
        return self.attack.false_positive_rate

    @property
    def error_rate(self) -> float | None:
        return _share(self.total - self.matrix.trace(), self.total)

    def recall(self, actual_class: int) -> float | None:
        return self.outcomes(actual_class).recall

    def average_cost(self, costs: CostMatrix) -> float | None:
        return _share((self.matrix * costs.values).sum(), self.total)


@dataclass(frozen=True, eq=False)
class Roc:
    """The rates at each threshold on a score, from flagging nothing to flagging everything."""

    false_positive_rates: np.ndarray
    recalls: np.ndarray

    @property
    def auc(self) -> float:
        return float(np.trapezoid(self.recalls, self.false_positive_rates))

    def thinned(self, points: int = 200) -> "Roc":
        """A few of the points: enough to draw the curve, also on a logarithmic false-positive axis."""
        steps = np.linspace(0, 1, points // 4)
        kept = [
            self.recalls.searchsorted(steps),
            self.false_positive_rates.searchsorted(steps, "right") - 1,
            self.false_positive_rates.searchsorted(np.logspace(-7, 0, points // 2), "right") - 1,
        ]
        positions = np.unique(np.concatenate(kept))
        return Roc(self.false_positive_rates[positions], self.recalls[positions])


def roc_curve(is_positive: np.ndarray, scores: np.ndarray) -> Roc | None:
    """None unless there are both positives and negatives. Tied scores cross a threshold together."""
    if is_positive.all() or not is_positive.any():
        return None
    order = np.argsort(-scores)
    last_of_tie = np.flatnonzero(np.append(np.diff(scores[order]), True))
    hits = np.append(0, np.cumsum(is_positive[order])[last_of_tie])
    false_hits = np.append(0, last_of_tie + 1) - hits
    return Roc(false_hits / false_hits[-1], hits / hits[-1])


def attack_probability(probabilities: np.ndarray) -> np.ndarray:
    """Keeps the small differences near both 0 and 1 that float32 would round away."""
    attack = probabilities[:, _ATTACKS].sum(axis=1, dtype=np.float64)
    return attack / (attack + probabilities[:, NORMAL])


@dataclass(frozen=True)
class CalibrationBin:
    connections: int
    expected_share: float
    actual_share: float


def calibration(is_attack: np.ndarray, probabilities: np.ndarray) -> list[CalibrationBin]:
    """The share of attacks among connections with about the same probability of attack."""
    bins = np.digitize(probabilities, _CALIBRATION_EDGES)
    sums = zip(np.bincount(bins), np.bincount(bins, probabilities), np.bincount(bins, is_attack), strict=True)
    return [
        CalibrationBin(int(count), float(expected / count), float(actual / count))
        for count, expected, actual in sums
        if count
    ]
