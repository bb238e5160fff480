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
from agent.training.comparison import Change, Errors, compare_errors, compare_recall
from agent.training.first_pass import FirstPass, run_first_pass
from agent.training.site_examples import gather_site_examples
from agent.training.spool import Spool, open_spool
from models.classes import CLASSES
from models.costs import CostMatrix
from models.errors import DataError
from models.model import Model
from models.model_file import load_model
from models.training.default_recipe import RECIPE
from models.training.examples import Examples, join_examples, load_examples, train_on_examples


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
    recall: dict[str, Change]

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
                "bundled_attacks_recognised": _as_json(self.recall),
            },
        }
        return replace(self.model, card=card | self.model.card)


def _as_json(changes: dict[str, Change]) -> dict[str, Any]:
    return {name: change._asdict() for name, change in changes.items()}


def adapt(streams: SourceStreams, plan: Plan) -> Adaptation:
    default, bundled = load_model("default"), load_examples()
    with open_spool() as spool:
        first_passes = run_first_pass(streams, Policy(default, plan.costs), plan.trust, spool)
        streams.warn_of_idle_labels()
        with _status("choosing examples"):
            earlier, everything, left_out = gather_site_examples(first_passes, spool)
        with _status("training"), blaming([source.name for source in streams.sources]):
            _require_labels(first_passes)
            model = _train(everything, bundled, plan)
            fitted = compare_errors(first_passes, spool, model, plan.costs, only_held_out=False)
        with _status("training again without the held-out traffic, to test on it"):
            held_out = _test_on_held_out(first_passes, spool, earlier, bundled, plan)
    counts = {
        name: sum(int((part.classes == label).sum()) for part in everything)
        for label, name in enumerate(CLASSES)
    }
    recall = compare_recall(bundled, default, model, plan.costs)
    return Adaptation(plan, default, model, first_passes, counts, left_out, held_out, fitted, recall)


def _require_labels(first_passes: Sequence[FirstPass]) -> None:
    if not (connections := sum(first_pass.connections for first_pass in first_passes)):
        raise DataError("there are no connections to learn from")
    if not any(first_pass.labelled for first_pass in first_passes):
        raise DataError(f"no label matches any of {counted(connections, 'connection')}")


def _train(site: list[Examples], bundled: Examples, plan: Plan) -> Model:
    if not plan.from_scratch:
        # The share of attacks that the probabilities assume must not depend on the length of a capture.
        shares = dict(zip(CLASSES, np.bincount(bundled.classes, bundled.weights).tolist(), strict=True))
        recipe = replace(RECIPE, priors=RECIPE.priors or shares)
        return train_on_examples(join_examples([bundled, *site]), plan.method, plan.costs, recipe)
    if not site:
        raise DataError("every labelled connection is a suspect's, which leaves nothing to train on")
    return train_on_examples(join_examples(site), plan.method, plan.costs)


def _test_on_held_out(
    first_passes: Sequence[FirstPass], spool: Spool, earlier: list[Examples], bundled: Examples, plan: Plan
) -> Errors | None:
    try:
        trial = _train(earlier, bundled, plan)
    except DataError:  # from scratch, what is not held out may lack a class
        return None
    errors = compare_errors(first_passes, spool, trial, plan.costs, only_held_out=True)
    return errors if any(change.total for change in errors) else None


@contextmanager
def _status(text: str) -> Iterator[None]:
    if not on_terminal():
        yield
        return
    from rich.console import Console

    with Console(stderr=True).status(text):
        yield
