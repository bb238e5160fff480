"""Scaling the costs to hold false alarms under a limit: the Neyman-Pearson step.

The scales form a fixed ladder, and each rung flags every connection that the rung below does. Take the
lowest rung whose true false-alarm rate is over the limit. It or a higher one is chosen only if it flags at
most k of n normal connections, which is less likely than P(Binomial(n, limit) <= k). That order-statistic
bound needs no continuous score, so it holds with ties.
"""

import math
from bisect import bisect_right
from dataclasses import dataclass

import numpy as np

from models.classes import DOS, NORMAL
from models.costs import CostMatrix
from models.errors import DataError, ModelError
from models.evaluation.metrics import Confusion
from models.model import Model

CONFIDENCE = 0.95
LOOSEST_SCALE = 100
"""Beyond this, one quiet day would make an alarm of every unfamiliar connection to come."""
_RUNGS_PER_DECADE = 1000
_DECADES = 18
_RUNGS = range(-_DECADES * _RUNGS_PER_DECADE, round(math.log10(LOOSEST_SCALE)) * _RUNGS_PER_DECADE + 2)
_TRADE_OFF_SCALES = np.logspace(-4, 4, 33)


@dataclass(frozen=True, eq=False)
class ScoredSnapshots:
    """Every snapshot of some labelled connections: enough to tell which ones any costs would flag."""

    probabilities: np.ndarray  # (snapshots, 5)
    connections: np.ndarray  # each snapshot's index into `classes`
    classes: np.ndarray  # of each connection

    def confusion(self, model: Model, costs: CostMatrix) -> Confusion:
        """Good for attack-or-not only: every connection that any snapshot flags counts as predicted dos."""
        predicted = np.full(len(self.classes), NORMAL)
        predicted[self.connections[model.decide(self.probabilities, costs) != NORMAL]] = DOS
        return Confusion.count(self.classes, predicted)


@dataclass(frozen=True)
class OperatingPoint:
    scale: float
    costs: CostMatrix
    confusion: Confusion


def scale_costs(costs: CostMatrix, scale: float) -> CostMatrix:
    """Multiply the price of a miss against a false alarm by `scale`.

    Only one of the two is raised, so that neither falls below the cost of mixing up two attack classes.
    """
    values = costs.values.copy()
    raised = values[DOS:, NORMAL] if scale >= 1 else values[NORMAL, DOS:]
    factor = float(f"{max(scale, 1 / scale):.4g}")
    raised[:] = [float(f"{cost * factor:.12g}") for cost in raised]  # no binary dust in the written file
    return CostMatrix(values, costs.name)


def operating_point(
    model: Model, snapshots: ScoredSnapshots, costs: CostMatrix, scale: float
) -> OperatingPoint:
    scaled = scale_costs(costs, scale) if scale != 1 else costs
    return OperatingPoint(scale, scaled, snapshots.confusion(model, scaled))


def trade_off(model: Model, snapshots: ScoredSnapshots, costs: CostMatrix) -> list[OperatingPoint]:
    """Misses against false alarms over a wide range of scales; nothing for a model with fixed costs."""
    if model.fixed_costs is not None:
        return []
    return [operating_point(model, snapshots, costs, float(scale)) for scale in _TRADE_OFF_SCALES]


def connections_needed(limit: float) -> int:
    """The fewest normal connections that can show a false-alarm rate to be under `limit`."""
    return math.ceil(math.log(1 - CONFIDENCE) / math.log1p(-limit))


def false_alarms_allowed(normal_connections: int, limit: float) -> int:
    """The most false alarms that still show a rate under `limit`; -1 if even none would not."""
    from scipy.special import bdtr

    counts = range(normal_connections)
    return bisect_right(counts, 1 - CONFIDENCE, key=lambda count: bdtr(count, normal_connections, limit)) - 1


def require_tunable(model: Model) -> None:
    if model.fixed_costs is not None:
        raise ModelError(f"{model.name}: an MC-SVM's costs are fixed at training, so it cannot be tuned")


def tune(model: Model, snapshots: ScoredSnapshots, costs: CostMatrix, limit: float) -> OperatingPoint:
    """The scaling of `costs`, up to LOOSEST_SCALE, that flags most with a false-alarm rate under `limit`."""
    require_tunable(model)
    normal_connections = int((snapshots.classes == NORMAL).sum())
    allowed = false_alarms_allowed(normal_connections, limit)
    if allowed < 0:
        raise DataError(
            f"too little data: a limit of {limit * 100:g}% needs at least {connections_needed(limit)} "
            f"normal connections for {CONFIDENCE:.0%} confidence, and there are {normal_connections}"
        )

    def false_alarms(rung: int) -> int:
        return operating_point(model, snapshots, costs, _scale(rung)).confusion.false_alarms

    # One rung of slack keeps the bound where another processor rounds float32 probabilities differently.
    chosen = bisect_right(_RUNGS, allowed, key=false_alarms) - 2
    if chosen < 0:
        raise DataError(
            f"no scaling of the costs in {costs.name} meets the limit: {false_alarms(_RUNGS[1])} normal "
            f"connections stay flagged and {allowed} may; check their labels, and that no false alarm is free"
        )
    return operating_point(model, snapshots, costs, _scale(_RUNGS[chosen]))


def _scale(rung: int) -> float:
    return 10 ** (rung / _RUNGS_PER_DECADE)
