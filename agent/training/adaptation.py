"""Training on the bundled examples and a site's own traffic."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from agent.cli.messages import counted, on_terminal
from agent.cli.setting_values import Suppression
from agent.datasets.streaming import SourceStreams
from agent.policy import Policy
from agent.training.card import blaming, describe_source
from agent.training.comparison import Change, Errors, Recall, are_flagged, compare_errors, compare_recall
from agent.training.first_pass import FirstPass, run_first_pass
from agent.training.learner import Learner
from agent.training.site_examples import SiteExamples, gather_site_examples
from agent.training.spool import Spool, open_spool
from models.classes import CLASSES, NORMAL
from models.costs import CostMatrix
from models.decision import MC_SVM
from models.errors import DataError
from models.model import Model
from models.model_file import load_model
from models.training.examples import load_examples

_ATTACK_FOLDS = 2


@dataclass(frozen=True)
class Plan:
    method: str
    costs: CostMatrix
    trust: Sequence[Suppression] = ()
    from_scratch: bool = False


@dataclass(frozen=True)
class Adaptation:
    plan: Plan
    default: Model
    model: Model
    first_passes: list[FirstPass]
    site_examples: dict[str, int]
    left_out: int
    """Connections of suspects."""
    held_out: Errors | None
    """None if the sources are too small to split."""
    fitted: Errors
    """The saved model's, on all the traffic, which it has learned from."""
    recall: Recall
    """The saved model's."""
    held_out_recall: Recall | None
    """Each bundled attack under a model that was adapted without its group. None if that adds nothing."""

    @property
    def is_unchanged(self) -> bool:
        return self.model.machine is self.default.machine

    @property
    def held_out_part(self) -> str:
        by_group = {
            first_pass.is_held_out_by_group for first_pass in self.first_passes if first_pass.labelled
        }
        parts = {True: "every fourth group", False: "the last quarter of each source"}
        return " and ".join(parts[each] for each in sorted(by_group))

    def model_with_card(self) -> Model:
        """The card names no address, since models get passed on."""
        held_out = self.held_out and {"part": self.held_out_part} | _as_json(self.held_out._asdict())
        unseen = self.held_out_recall
        card: dict[str, Any] = {
            "sources": [
                describe_source(each.source.name, each.source.origin, each.fingerprint, each.labelled)
                for each in self.first_passes
            ],
            "adaptation": {
                "from_scratch": self.plan.from_scratch,
                "site_examples": self.site_examples,
                "connections_left_out": self.left_out,
                "held_out": held_out,
                "training_traffic": _as_json(self.fitted._asdict()),
                "bundled_attacks_recognised": _as_json(self.recall.by_class),
                "held_out_attacks_recognised": unseen and _as_json(unseen.by_class),
            },
        }
        return replace(self.model, card=self.model.card | card)


def _as_json(changes: dict[str, Change]) -> dict[str, Any]:
    return {name: change._asdict() for name, change in changes.items()}


def adapt(streams: SourceStreams, plan: Plan) -> Adaptation:
    default = load_model("default")
    learner = Learner(default, load_examples(), plan.method, plan.costs, plan.from_scratch)
    with open_spool() as spool:
        first_passes = run_first_pass(streams, Policy(default, plan.costs), plan.trust, spool)
        streams.warn_of_idle_labels()
        with _status("training"), blaming([source.name for source in streams.sources]):
            _require_labels(first_passes)
            earlier, everything, left_out = gather_site_examples(first_passes, spool, plan.from_scratch)
            model = learner.learn(everything)
            fitted = _errors(first_passes, spool, learner, model, only_held_out=False)
        with _status("training again without the held-out parts, to test on them"):
            held_out = _test_on_held_out(first_passes, spool, learner, earlier)
            recalls = _test_on_bundled_attacks(learner, everything, model)
    sizes = np.bincount(everything.originals().classes, minlength=len(CLASSES)).tolist()
    counts = dict(zip(CLASSES, sizes, strict=True))
    return Adaptation(plan, default, model, first_passes, counts, left_out, held_out, fitted, *recalls)


def _require_labels(first_passes: Sequence[FirstPass]) -> None:
    if not (connections := sum(first_pass.connections for first_pass in first_passes)):
        raise DataError("there are no connections to learn from")
    if not any(first_pass.labelled for first_pass in first_passes):
        raise DataError(f"no label matches any of {counted(connections, 'connection')}")


def _errors(
    first_passes: Sequence[FirstPass], spool: Spool, learner: Learner, model: Model, *, only_held_out: bool
) -> Errors:
    is_default = model.machine is learner.default.machine and model.method == learner.default.method
    changed = None if is_default else model
    return compare_errors(first_passes, spool, changed, learner.costs, only_held_out=only_held_out)


def _test_on_held_out(
    first_passes: Sequence[FirstPass], spool: Spool, learner: Learner, earlier: SiteExamples
) -> Errors | None:
    try:
        trial = learner.learn(earlier)
    except DataError:  # from scratch, what is not held out may lack a class
        return None
    errors = _errors(first_passes, spool, learner, trial, only_held_out=True)
    return errors if any(change.total for change in errors) else None


def _test_on_bundled_attacks(
    learner: Learner, site: SiteExamples, model: Model
) -> tuple[Recall, Recall | None]:
    is_attack = learner.bundled.classes != NORMAL
    attacks = learner.bundled.take(is_attack)
    before, after = (are_flagged(each, attacks, learner.costs) for each in (learner.default, model))
    recall = compare_recall(attacks, before, after)
    if learner.from_scratch or learner.method == MC_SVM or model.machine is learner.default.machine:
        return recall, None
    folds = np.unique(attacks.groups, return_inverse=True)[1] % _ATTACK_FOLDS
    for fold in range(_ATTACK_FOLDS):
        shown = ~is_attack
        shown[is_attack] = folds != fold
        trial = learner.learn(site, shown)
        after[folds == fold] = are_flagged(trial, attacks.take(folds == fold), learner.costs)
    return recall, compare_recall(attacks, before, after)


@contextmanager
def _status(text: str) -> Iterator[None]:
    if not on_terminal():
        yield
        return
    from rich.console import Console

    with Console(stderr=True).status(text):
        yield
