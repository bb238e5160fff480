"""A fitted SVM as plain arrays."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from featurize.jit.lanes import empty_tiles, from_tiles, to_tiles
from models.svm.parameters import KNOTS, Parameters, arrange
from models.svm.scorer import score_tiles


@dataclass(frozen=True, eq=False)
class Machine:
    """One RBF decision function for each pair of classes, positive for the pair's first.

    decisions = exp(-gamma * |x - vectors|^2) @ coefficients + intercepts
    log odds  = slopes * decisions + offsets + bends @ max(decisions - KNOTS, 0)
    """

    classes: tuple[int, ...]  # ascending
    gamma: float
    vectors: np.ndarray  # (vectors, inputs)
    coefficients: np.ndarray  # (vectors, pairs)
    intercepts: np.ndarray  # (pairs,), as are the next two
    slopes: np.ndarray
    offsets: np.ndarray
    bends: np.ndarray | float = 0.0  # (pairs, knots): how much the slope changes at each

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return list(combinations(self.classes, 2))

    @property
    def bends_by_pair(self) -> np.ndarray:
        return np.broadcast_to(self.bends, (len(self.slopes), len(KNOTS)))

    def decisions_giving(self, log_odds: np.ndarray) -> np.ndarray:
        """The calibration curves in reverse, for one value a pair."""
        decisions = (log_odds - self.offsets) / self.slopes
        slopes = self.slopes
        for knot, bends in zip(KNOTS, self.bends_by_pair.T, strict=True):
            decisions = decisions - np.maximum(decisions - knot, 0) * bends / (slopes + bends)
            slopes = slopes + bends
        return decisions

    def decisions(self, points: np.ndarray) -> np.ndarray:
        """(rows, inputs) -> (rows, pairs)."""
        unused = np.empty((len(points), self.classes[-1] + 1), np.float32)
        return from_tiles(self.score(to_tiles(points), unused), len(points))

    def probabilities(self, points: np.ndarray, class_count: int) -> np.ndarray:
        """(rows, inputs) -> (rows, class_count), with 0 for the classes that the machine never saw."""
        out = np.zeros((len(points), class_count), np.float32)
        self.score(to_tiles(points), out)
        return out

    def score(self, tiles: np.ndarray, out: np.ndarray) -> np.ndarray:
        """Write the probabilities of tiled rows into `out`, and return their decision values as tiles."""
        if tiles.shape[1] != self.vectors.shape[1] or out.shape[1] <= self.classes[-1]:
            raise ValueError("the arrays do not have the machine's inputs and classes")
        decisions = empty_tiles(len(out), len(self.intercepts))
        system = empty_tiles(1, len(self.classes) * (len(self.classes) + 1))[0]
        score_tiles(self._parameters, tiles, decisions, system, out)
        return decisions

    @cached_property
    def _parameters(self) -> Parameters:
        return arrange(
            self.classes,
            self.gamma,
            self.vectors,
            self.coefficients,
            self.intercepts,
            self.slopes,
            self.offsets,
            self.bends_by_pair,
        )
