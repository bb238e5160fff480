"""Verdicts counted against labels."""

from collections import Counter

import numpy as np

from agent.labels import Labels
from agent.labels.feedback.mistakes import Mistake
from models.assets import NO_ASSETS, stacked_costs
from models.classes import CLASSES, UNLABELLED
from models.costs import CUP_COSTS


class ConfusionCounter:
    """Counts each record once, as it arrives. A service extends this with labels that come later."""

    def __init__(self) -> None:
        self.labels: Labels | None = None
        self.costs, self.assets = CUP_COSTS, NO_ASSETS
        self.confusion = np.zeros((len(CLASSES), len(CLASSES)), np.int64)
        """Connections by [actual, predicted]."""
        self.cost = 0.0
        """What those verdicts cost, each under the costs in force when it was counted."""
        self.false_incidents: Counter[str] = Counter()
        self.missed_attacks: Counter[str] = Counter()
        self._mistakes: set[Mistake] = set()

    def relabel(self, labels: Labels | None) -> None:
        self.labels = labels
        for mistake in labels.mistakes - self._mistakes if labels else ():
            self._mistakes.add(mistake)
            (self.missed_attacks if mistake.is_miss else self.false_incidents)[mistake.attack] += 1

    def add(self, records: np.ndarray, verdicts: np.ndarray) -> None:
        """Take final snapshots and their verdicts."""
        if self.labels is not None:
            self.count(self.labels.classes(records), verdicts, self.assets.cost_numbers(records))

    def count(self, actual: np.ndarray, verdicts: np.ndarray, cost_numbers: np.ndarray) -> None:
        labelled = actual != UNLABELLED
        cells = actual[labelled].astype(np.intp) * len(CLASSES) + verdicts[labelled]
        self.confusion += np.bincount(cells, minlength=self.confusion.size).reshape(self.confusion.shape)
        costs = stacked_costs(self.costs, self.assets).reshape(-1, self.confusion.size)
        self.cost += float(costs[cost_numbers[labelled], cells].sum())
