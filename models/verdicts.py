"""One verdict for each connection: that of the first snapshot that flagged it, else of the last."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from featurize.jit import compiled
from featurize.jit.intrinsics import prefetch_whole
from models.assets import NO_ASSETS, Assets, stacked_costs
from models.classes import CLASSES, NORMAL
from models.costs import CostMatrix
from models.decision import decision_matrix, least_risk
from models.model import Model

_CLASS_COUNT = len(CLASSES)
_PREFETCH_LEAD = 12
_VERDICT_STATE = np.dtype(
    [("probabilities", "f4", _CLASS_COUNT), ("latest", "f4", _CLASS_COUNT), ("verdict", "u1")], align=True
)


class SnapshotScores(NamedTuple):
    """Where each snapshot's connection stands after that snapshot."""

    probabilities: np.ndarray  # float32 (snapshots, 5)
    verdicts: np.ndarray  # uint8
    newly_flagged: np.ndarray  # bool; true for at most one snapshot of a connection
    latest: np.ndarray  # like `probabilities`, but these go on changing after a connection is flagged


class Verdicts:
    """Follows open connections by slot. `model`, `costs` and `assets` may be replaced between calls."""

    def __init__(self, model: Model, costs: CostMatrix | None, assets: Assets = NO_ASSETS) -> None:
        self.model = model
        self.costs = model.costs_in_force(costs)
        self.assets = assets
        self._verdict_states = np.zeros(0, _VERDICT_STATE)

    def score(self, snapshots: np.ndarray) -> SnapshotScores:
        """Take the next SNAPSHOT array. Those with nothing new for the model keep their last score."""
        snapshots = np.require(snapshots, requirements=("C", "W"))
        if (highest := int(snapshots["slot"].max(initial=0))) >= len(self._verdict_states):
            former, self._verdict_states = self._verdict_states, np.zeros(2 * highest + 1, _VERDICT_STATE)
            self._verdict_states[: len(former)] = former
        matrices = _decision_matrices(self.model.method, self.model.costs_in_force(self.costs), self.assets)
        is_fresh = self.model.needs_scoring(snapshots)
        distinct, alike = self.model.repeats.find(snapshots, np.flatnonzero(is_fresh))
        fresh = self.model.probabilities(snapshots, distinct).take(alike, axis=0)
        count = len(snapshots)
        probabilities, latest = np.empty((2, count, _CLASS_COUNT), np.float32)
        scores = SnapshotScores(probabilities, np.empty(count, np.uint8), np.empty(count, np.bool_), latest)
        _follow(
            snapshots,
            is_fresh,
            fresh,
            matrices,
            self.assets.cost_numbers(snapshots),
            self._verdict_states,
            scores,
        )
        return scores


@lru_cache(maxsize=4)
def _decision_matrices(method: str, costs: CostMatrix, assets: Assets) -> np.ndarray:
    return np.stack([decision_matrix(method, values) for values in stacked_costs(costs, assets)])


@compiled(boundscheck=True)
def _follow(
    snapshots: np.ndarray,
    is_fresh: np.ndarray,
    fresh: np.ndarray,
    matrices: np.ndarray,
    cost_numbers: np.ndarray,
    verdict_states: np.ndarray,
    out: SnapshotScores,
) -> None:
    next_fresh = 0
    for index in range(len(snapshots)):
        prefetch_whole(verdict_states, snapshots[min(index + _PREFETCH_LEAD, len(snapshots) - 1)].slot)
        snapshot = snapshots[index]
        verdict_state = verdict_states[snapshot.slot]
        undecided = snapshot.first or verdict_state.verdict == NORMAL
        if is_fresh[index]:
            for each in range(_CLASS_COUNT):
                verdict_state.latest[each] = fresh[next_fresh, each]
            next_fresh += 1
        if undecided:
            for each in range(_CLASS_COUNT):
                verdict_state.probabilities[each] = verdict_state.latest[each]
            verdict_state.verdict = least_risk(verdict_state.probabilities, matrices[cost_numbers[index]])
        for each in range(_CLASS_COUNT):
            out.latest[index, each] = verdict_state.latest[each]
            out.probabilities[index, each] = verdict_state.probabilities[each]
        out.verdicts[index] = verdict_state.verdict
        out.newly_flagged[index] = undecided and verdict_state.verdict != NORMAL
