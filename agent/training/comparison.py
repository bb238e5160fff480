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

_WORRYING_LOSS, _FEW_EXAMPLES = 0.25, 20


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
    first_passes: Sequence[FirstPass],
    spool: Spool,
    model: Model | None,
    costs: CostMatrix,
    *,
    only_held_out: bool,
) -> Errors:
    """None stands for a model that is still the default."""
    false_alarms = misses = suspects = Change()
    for first_pass in first_passes:
        for batch, suspect in first_pass.replay(spool):
            chosen = first_pass.held_out(batch) | (not only_held_out)
            before, after = batch.verdicts != NORMAL, batch.verdicts != NORMAL
            if model:
                probabilities = model.probabilities(batch.records, np.flatnonzero(chosen))
                after[chosen] = model.decide(probabilities, costs) != NORMAL
            false_alarms = false_alarms.plus(chosen & (batch.classes == NORMAL) & ~suspect, before, after)
            misses = misses.plus(chosen & (batch.classes > NORMAL), ~before, ~after)
            suspects = suspects.plus(chosen & suspect, before, after)
    return Errors(false_alarms, misses, suspects)


class Recall(NamedTuple):
    """Bundled attack examples that are flagged."""

    by_class: dict[str, Change]
    weakened: dict[str, Change]
    """The groups that lost much, worst first. An average over a class would hide them."""


def are_flagged(model: Model, examples: Examples, costs: CostMatrix) -> np.ndarray:
    return model.decide(model.probabilities(examples.rows), costs) != NORMAL


def compare_recall(attacks: Examples, before: np.ndarray, after: np.ndarray) -> Recall:
    by_class = {
        name: Change().plus(attacks.classes == CLASSES.index(name), before, after) for name in ATTACKS
    }
    names, groups = np.unique(attacks.groups, return_inverse=True)
    totals, found, kept = (np.bincount(groups, each).astype(int) for each in (None, before, after))
    shares = (found - kept) / np.maximum(found, _FEW_EXAMPLES)
    weakened = {
        str(names[group]): Change(int(totals[group]), int(found[group]), int(kept[group]))
        for group in np.argsort(-shares, kind="stable")
        if shares[group] > _WORRYING_LOSS
    }
    return Recall(by_class, weakened)
