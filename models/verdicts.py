"""One verdict for each connection: that of the first snapshot that flagged it, else of the last."""

from typing import NamedTuple

import numpy as np

from featurize.jit import compiled
from models.classes import CLASSES, NORMAL
from models.costs import CostMatrix
from models.decision import decision_matrix, least_risk
from models.model import Model

_CLASS_COUNT = len(CLASSES)
_VERDICT_STATE = np.dtype([("probabilities", "f4", _CLASS_COUNT), ("verdict", "u1")], align=True)


class SnapshotScores(NamedTuple):
    """Where each snapshot's connection stands after that snapshot."""

    probabilities: np.ndarray  # float32 (snapshots, 5)
    verdicts: np.ndarray  # uint8
    newly_flagged: np.ndarray  # bool; true for at most one snapshot of a connection


class Verdicts:
    """Follows open connections by slot. `model` and `costs` may be replaced between calls."""

    def __init__(self, model: Model, costs: CostMatrix | None) -> None:
        self.model = model
        self.costs = model.costs_in_force(costs)
        self._verdict_states = np.zeros(0, _VERDICT_STATE)

    def score(self, snapshots: np.ndarray) -> SnapshotScores:
        """Take the next SNAPSHOT array. Snapshots that have not `changed` keep their connection's score."""
        snapshots = np.require(snapshots, requirements=("C", "W"))
        if (highest := int(snapshots["slot"].max(initial=0))) >= len(self._verdict_states):
            former, self._verdict_states = self._verdict_states, np.zeros(2 * highest + 1, _VERDICT_STATE)
            self._verdict_states[: len(former)] = former
        matrix = decision_matrix(self.model.method, self.model.costs_in_force(self.costs).values)
        fresh = self.model.probabilities(snapshots, np.flatnonzero(snapshots["changed"] | snapshots["first"]))
        count = len(snapshots)
        scores = SnapshotScores(
            np.empty((count, _CLASS_COUNT), np.float32), np.empty(count, np.uint8), np.empty(count, np.bool_)
        )
        _follow(snapshots, fresh, matrix, self._verdict_states, scores)
        return scores


@compiled(boundscheck=True)
def _follow(
    snapshots: np.ndarray,
    fresh: np.ndarray,
    matrix: np.ndarray,
    verdict_states: np.ndarray,
    out: SnapshotScores,
) -> None:
    next_fresh = 0
    for index in range(len(snapshots)):
        snapshot = snapshots[index]
        verdict_state = verdict_states[snapshot.slot]
        scored = snapshot.changed or snapshot.first
        undecided = snapshot.first or verdict_state.verdict == NORMAL
        if undecided:
            if scored:
                for each in range(_CLASS_COUNT):
                    verdict_state.probabilities[each] = fresh[next_fresh, each]
            verdict_state.verdict = least_risk(verdict_state.probabilities, matrix)
        next_fresh += scored
        for each in range(_CLASS_COUNT):
            out.probabilities[index, each] = verdict_state.probabilities[each]
        out.verdicts[index] = verdict_state.verdict
        out.newly_flagged[index] = undecided and verdict_state.verdict != NORMAL
