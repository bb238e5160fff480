"""A site's snapshots, boiled down to a bounded number of weighted examples."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from agent.training.first_pass import FirstPass
from agent.training.spool import Batch, Spool
from models.classes import NORMAL, UNLABELLED
from models.svm.sample import Sample, thinned_weights
from models.training.examples import REAL_TRAFFIC_WEIGHT, Examples, join_examples, select_examples

_ROWS_PER_CLASS = 20_000
_CORRECTION_GROUPS = 12


class Emphasis(NamedTuple):
    factor: float
    most_weight: float
    """For each class. However long the capture, it must not drown the bundled examples."""


_PLAIN = Emphasis(1, 40_000)
# A false alarm lies among attack examples, and has to outweigh the nearest. Less so if nobody vouched for it.
_VOUCHED, _PRESUMED = Emphasis(40, 40_000), Emphasis(6, 4_000)


class ExamplePool:
    """Examples that are thinned as they come. The rows that stay take on the weight of those that go."""

    def __init__(self, emphasis: Emphasis) -> None:
        self._emphasis = emphasis
        self._parts: list[Examples] = []
        self._rows_added = 0
        self._thinnings = 0

    def add(self, examples: Examples) -> None:
        self._parts.append(examples)
        self._rows_added += len(examples.rows)
        if self._rows_added > 2 * _ROWS_PER_CLASS:
            self._thin()

    def examples(self) -> list[Examples]:
        """Empty if nothing was added."""
        if not self._parts:
            return []
        self._thin()
        [examples] = self._parts
        totals = np.bincount(examples.classes, examples.weights)[examples.classes]
        scale = np.minimum(self._emphasis.factor, self._emphasis.most_weight / totals)
        return [examples._replace(weights=examples.weights * scale)]

    def _thin(self) -> None:
        joined = join_examples(self._parts)
        sample = Sample(joined.rows, joined.classes, joined.weights)
        weights = thinned_weights(sample, np.ones(len(joined.rows)), _ROWS_PER_CLASS, seed=self._thinnings)
        self._parts = [Examples(*(array[weights > 0] for array in joined._replace(weights=weights)))]
        self._rows_added, self._thinnings = 0, self._thinnings + 1


class SiteExamples:
    """False alarms have pools of their own, so that no amount of other traffic crowds them out."""

    def __init__(self) -> None:
        self._plain, self._presumed, self._vouched = (
            ExamplePool(_PLAIN),
            ExamplePool(_PRESUMED),
            ExamplePool(_VOUCHED),
        )

    def add(self, batch: Batch, chosen: np.ndarray, group: str) -> None:
        is_false_alarm = (batch.classes == NORMAL) & (batch.verdicts != NORMAL)
        if (rows := chosen & ~is_false_alarm).any():
            self._plain.add(_select(batch, rows, group))
        for pool, kind in ((self._presumed, batch.presumed), (self._vouched, ~batch.presumed)):
            if (rows := chosen & is_false_alarm & kind).any():
                examples = _select(batch, rows, group)
                # Held out together, all would be missed, and calibration would take that for a poor model.
                groups = np.char.mod("corrections %d", np.arange(len(examples.rows)) % _CORRECTION_GROUPS)
                pool.add(examples._replace(groups=groups))

    def examples(self) -> list[Examples]:
        return self._plain.examples() + self._presumed.examples() + self._vouched.examples()


def _select(batch: Batch, rows: np.ndarray, group: str) -> Examples:
    return select_examples(batch.snapshots.compress(rows), batch.classes[rows], group, REAL_TRAFFIC_WEIGHT)


def gather_site_examples(
    first_passes: Sequence[FirstPass], spool: Spool
) -> tuple[list[Examples], list[Examples], int]:
    """The examples without the held-out part, those with it, and how many connections were left out."""
    trial, final, left_out = SiteExamples(), SiteExamples(), 0
    group_numbers: dict[str, int] = {}
    for first_pass in first_passes:
        name = first_pass.source.group or first_pass.source.name
        group = f"site {group_numbers.setdefault(name, len(group_numbers))}"
        for batch, suspect in first_pass.replay(spool):
            snapshots = batch.snapshots
            left_out += int((suspect & snapshots["final"]).sum())
            chosen = (snapshots["changed"] | snapshots["first"]) & (batch.classes != UNLABELLED) & ~suspect
            trial.add(batch, chosen & ~first_pass.held_out(batch), group)
            final.add(batch, chosen, group)
    return trial.examples(), final.examples(), left_out
