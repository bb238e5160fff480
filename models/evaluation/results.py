"""Everything that `evaluate` measures, and its form in JSON."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from models.classes import CLASSES, NORMAL
from models.costs import CostMatrix
from models.evaluation.incidents import IncidentCounts
from models.evaluation.metrics import (
    CalibrationBin,
    Confusion,
    Outcomes,
    Roc,
    attack_probability,
    calibration,
    roc_curve,
)

ANY_ATTACK = "any attack"


class LabelledScores(NamedTuple):
    """One entry for each connection."""

    probabilities: np.ndarray
    verdicts: np.ndarray
    classes: np.ndarray


@dataclass(frozen=True)
class Detection:
    """How well one class, or any attack, is told from the rest."""

    outcomes: Outcomes
    roc: Roc | None

    @property
    def rates(self) -> dict[str, float | None]:
        names = ("recall", "false_positive_rate", "precision", "accuracy", "f_measure")
        return {name: getattr(self.outcomes, name) for name in names}

    @property
    def auc(self) -> float | None:
        return self.roc.auc if self.roc else None


@dataclass(frozen=True, eq=False)
class Evaluation:
    model_name: str
    method: str
    costs: CostMatrix
    sources: list[str]
    scored: LabelledScores
    """The labelled connections only."""
    unlabelled: int
    by_group: dict[str, Confusion]
    by_attack: dict[str, Confusion]
    """For data that names its attacks, as KDD-99 does."""
    group_costs: dict[str, float]
    """What each group's verdicts cost in all, each under its asset's costs if it has one."""
    assets: list[str]
    incidents: IncidentCounts | None
    """None if the data has no addresses or times."""

    @property
    def average_cost(self) -> float:
        return sum(self.group_costs.values()) / self.confusion.total

    @cached_property
    def confusion(self) -> Confusion:
        return Confusion.count(self.scored.classes, self.scored.verdicts)

    @cached_property
    def detections(self) -> dict[str, Detection]:
        """By class, and then ANY_ATTACK."""
        probabilities, _, classes = self.scored
        by_class = {
            name: Detection(
                self.confusion.outcomes(index), roc_curve(classes == index, probabilities[:, index])
            )
            for index, name in enumerate(CLASSES)
        }
        any_attack = Detection(self.confusion.attack, roc_curve(classes != NORMAL, self._attack_probability))
        return by_class | {ANY_ATTACK: any_attack}

    @property
    def expected_misses(self) -> float:
        return float(self._attack_probability[self.scored.verdicts == NORMAL].sum())

    @property
    def expected_false_alarms(self) -> float:
        return float((1 - self._attack_probability[self.scored.verdicts != NORMAL]).sum())

    @property
    def calibration(self) -> list[CalibrationBin]:
        return calibration(self.scored.classes != NORMAL, self._attack_probability)

    @cached_property
    def _attack_probability(self) -> np.ndarray:
        return attack_probability(self.scored.probabilities)

    def as_json(self) -> dict[str, Any]:
        return {
            "model": self.model_name,
            "method": self.method,
            "sources": self.sources,
            "classes": list(CLASSES),
            "confusion_matrix": self.confusion.matrix.tolist(),
            "costs": self.costs.values.tolist(),
            "assets": self.assets,
            **self._errors(self.confusion, sum(self.group_costs.values())),
            "incidents": self.incidents and self.incidents.as_json(),
            "unlabelled_connections": self.unlabelled,
            "expected_misses": self.expected_misses,
            "expected_false_alarms": self.expected_false_alarms,
            "auc": self.detections[ANY_ATTACK].auc,
            "attack": _detection_json(self.detections[ANY_ATTACK]),
            "per_class": {name: _detection_json(self.detections[name]) for name in CLASSES},
            "calibration": [vars(each) for each in self.calibration],
            "per_group": {
                name: self._errors(each, self.group_costs[name]) for name, each in self.by_group.items()
            },
            "per_attack": {name: self._errors(confusion) for name, confusion in self.by_attack.items()},
        }

    def _errors(self, confusion: Confusion, cost: float | None = None) -> dict[str, float | None]:
        return {
            "connections": confusion.total,
            "false_alarms": confusion.false_alarms,
            "false_alarm_rate": confusion.false_alarm_rate,
            "misses": confusion.misses,
            "miss_rate": confusion.miss_rate,
            "error_rate": confusion.error_rate,
            "average_cost": cost / confusion.total
            if cost is not None and confusion.total
            else confusion.average_cost(self.costs),
        }


def _detection_json(detection: Detection) -> dict[str, Any]:
    roc = detection.roc and detection.roc.thinned()
    curve = roc and {"false_positive_rate": roc.false_positive_rates.tolist(), "recall": roc.recalls.tolist()}
    return {
        "connections": detection.outcomes.positives,
        **detection.rates,
        "auc": detection.auc,
        "roc": curve,
    }
