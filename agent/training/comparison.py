"""The default model beside the adapted one: on the site's traffic, and on the bundled attacks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from agent.training.first_pass import FirstPass
from agent.training.spool import Spool
from models.classes import ATTACKS, CLASSES, NORMAL
from models.costs import CostMatrix
from models.model import Model
from models.training.examples import Examples
from models.verdicts import Verdicts


class Change(NamedTuple):
    """Of `total` connections or examples, how many something is true of under each model."""

    total: int = 0
    before: int = 0
    after: int = 0

    def plus(self, among: np.ndarray, before: np.ndarray, after: np.ndarray) -> "Change":
        counts = (among.sum(), (among & before).sum(), (among & after).sum())
        return Change(*(int(old + new) for old, new in zip(self, counts, strict=True)))


class Errors(NamedTuple):
    false_alarms: Change
    misses: Change
    suspects_flagged: Change


def compare_errors(
    first_passes: Sequence[FirstPass], spool: Spool, model: Model, costs: CostMatrix, *, only_held_out: bool
) -> Errors:
    """Each connection once, with the verdict that a sensor would record."""
    false_alarms = misses = suspects = Change()
    verdicts = Verdicts(model, costs)
    for first_pass in first_passes:
        for batch, suspect in first_pass.replay(spool):
            chosen = first_pass.held_out(batch) | (not only_held_out)
            before, after = batch.verdicts != NORMAL, np.zeros(len(chosen), bool)
            after[chosen] = verdicts.score(batch.snapshots.compress(chosen)).verdicts != NORMAL
            records = chosen & batch.snapshots["final"]
            false_alarms = false_alarms.plus(records & (batch.classes == NORMAL) & ~suspect, before, after)
            misses = misses.plus(records & (batch.classes > NORMAL), ~before, ~after)
            suspects = suspects.plus(records & suspect, before, after)
    return Errors(false_alarms, misses, suspects)


def compare_recall(
    examples: Examples, default: Model, adapted: Model, costs: CostMatrix
) -> dict[str, Change]:
    """For each class of attack, its examples that get that class."""
    before, after = (
        model.decide(model.probabilities(examples.rows), costs) == examples.classes
        for model in (default, adapted)
    )
    return {name: Change().plus(examples.classes == CLASSES.index(name), before, after) for name in ATTACKS}
