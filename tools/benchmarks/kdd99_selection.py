"""Choose the kdd99 recipe from the training file alone.

    python tools/benchmarks/kdd99_selection.py kddcup.data_10_percent.gz

Each fold holds out a quarter of the attack types whole, and a consecutive quarter of the other rows, so that
it meets new attacks and another stretch of time. One setting after another moves to its best value.
"""

import argparse
from dataclasses import dataclass, fields, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from models.classes import ATTACKS, CLASSES, NORMAL
from models.costs import CUP_COSTS
from models.kdd import read_records
from models.kdd.recipe import Scaling
from models.model import Model
from models.training.trainer import Recipe, train_model

FOLDS = 4
NORMAL_ROWS, ROWS_PER_TYPE = 12_000, 600
FALSE_ALARM_LIMIT = 0.02  # the aim is 2.5% on new traffic
LEAST_GAIN = 0.005  # a smaller fall in cost is noise, and the setting stays as it was
LEAST_NORMAL_PRIOR = 0.25  # unfamiliar rows get the priors, which must leave room for doubt
PRIOR_STEP, BISECTIONS = 3.0, 7
PASSES = 2
START = {"gamma": 0.3, "C": 0.3, "balance": 0.5}
START_SCALING = Scaling(service=0.7, protocol_and_flag=1.4, size=4.0, content=0.5, recent=1.0, host=1.0)
CHOICES = {
    "size": (2.0, 4.0, 6.0),
    "content": (0.25, 0.5, 1.0),
    "service": (0.7, 1.4, 2.0),
    "protocol_and_flag": (0.7, 1.4, 2.0),
    "recent": (0.5, 1.0, 2.0),
    "host": (0.5, 1.0, 2.0),
    "gamma": (0.15, 0.3, 0.6),
    "C": (0.1, 0.3, 1.0),
    "balance": (0.25, 0.5, 0.75),
}


@dataclass(frozen=True)
class LabelledRows:
    """Distinct rows in file order, with the large types thinned."""

    rows: np.ndarray
    classes: np.ndarray
    types: np.ndarray
    quarter: np.ndarray  # of its type's rows
    type_fold: np.ndarray  # the fold to which the row's type is new; -1 for normal
    weights: np.ndarray  # how many distinct rows each stands for


class Result(NamedTuple):
    cost: float
    false_alarms: float
    known_missed: float
    new_missed: float
    priors: tuple[float, ...]


def read_pool(path: str) -> LabelledRows:
    file = read_records(path)
    distinct = np.sort(np.unique(file.rows, return_index=True)[1])
    rows, classes, types = (
        file.rows[distinct],
        file.classes[distinct],
        file.attack_names[distinct].astype(str),
    )
    quarter, type_fold = np.full((2, len(rows)), -1)
    weights = np.zeros(len(rows))
    random = np.random.default_rng(0)
    members = [np.flatnonzero(types == name) for name in np.unique(types)]
    for turn, own in enumerate(sorted(members, key=lambda own: (classes[own[0]], -len(own)))):
        is_normal = classes[own[0]] == NORMAL
        kept = np.sort(random.permutation(own)[: NORMAL_ROWS if is_normal else ROWS_PER_TYPE])
        quarter[kept] = np.arange(len(kept)) * FOLDS // len(kept)
        type_fold[kept] = -1 if is_normal else turn % FOLDS
        weights[kept] = len(own) / len(kept)
    kept = weights > 0
    return LabelledRows(rows[kept], classes[kept], types[kept], quarter[kept], type_fold[kept], weights[kept])


def train(pool: LabelledRows, rows: np.ndarray, settings: dict[str, float]) -> Model:
    scaling = Scaling(**{field.name: settings[field.name] for field in fields(Scaling)})
    recipe = Recipe(
        inputs=scaling.inputs(),
        priors=dict.fromkeys(CLASSES, 1.0),
        repeats=0,
        folds=3,
        rows_per_class=2000,
        max_vectors=300,
        C=settings["C"],
        gamma=settings["gamma"],
        balance=settings["balance"],
    )
    return train_model(pool.rows[rows], pool.classes[rows], recipe, weights=pool.weights[rows])


def with_priors(model: Model, priors: np.ndarray) -> Model:
    """What training would have given with these priors in place of equal ones."""
    shift = np.log([priors[first] / priors[second] for first, second in model.machine.pairs])
    return replace(model, machine=replace(model.machine, offsets=model.machine.offsets + shift))


class Candidate:
    """One model for each fold under some settings, which can be measured under any priors."""

    def __init__(self, pool: LabelledRows, settings: dict[str, float]) -> None:
        held_out = [(pool.quarter == fold) | (pool.type_fold == fold) for fold in range(FOLDS)]
        self.folds = [(train(pool, ~rows, settings), pool.rows[rows]) for rows in held_out]
        tested = np.concatenate([np.flatnonzero(rows) for rows in held_out])
        self.is_new = np.concatenate([pool.type_fold[rows] == fold for fold, rows in enumerate(held_out)])
        self.actual = pool.classes[tested]
        self.weights = traffic_mix(self.actual, pool.types[tested], self.is_new)

    def best(self) -> Result:
        """From equal attack priors, raise or lower one at a time while that lowers the cost."""
        best = self.at_the_limit(np.ones(len(ATTACKS)))
        for _, attack, step in product(range(PASSES), range(len(ATTACKS)), (PRIOR_STEP, 1 / PRIOR_STEP)):
            attacks = np.array(best.priors[1:])
            attacks[attack] *= step
            if (result := self.at_the_limit(attacks)).cost < best.cost - LEAST_GAIN:
                best = result
        return best

    def at_the_limit(self, attacks: np.ndarray) -> Result:
        """The lowest prior for normal that keeps false alarms within the limit, and its result."""
        low, high = LEAST_NORMAL_PRIOR, 1.0
        for _ in range(BISECTIONS):
            middle = (low + high) / 2
            is_quiet = self.measure(middle, attacks).false_alarms <= FALSE_ALARM_LIMIT
            low, high = (low, middle) if is_quiet else (middle, high)
        return self.measure(min(high, 0.999), attacks)

    def measure(self, normal: float, attacks: np.ndarray) -> Result:
        priors = np.array([normal, *(1 - normal) * attacks / attacks.sum()])
        verdicts = np.concatenate(
            [model.decide(with_priors(model, priors).probabilities(rows)) for model, rows in self.folds]
        )
        cost = np.average(CUP_COSTS.values[self.actual, verdicts], weights=self.weights)
        is_normal = self.actual == NORMAL
        wrong_side = is_normal != (verdicts == NORMAL)
        parts = (is_normal, ~is_normal & ~self.is_new, self.is_new)
        alarms, known, new = (np.average(wrong_side[part], weights=self.weights[part]) for part in parts)
        return Result(cost, alarms, known, new, tuple(priors.tolist()))


def traffic_mix(classes: np.ndarray, types: np.ndarray, is_new: np.ndarray) -> np.ndarray:
    """Half normal; the rest shared equally by the attack classes, and in each by known and new types.

    A type weighs as the square root of its rows, so that neither the largest nor the tiniest decide.
    """
    cells = classes * 2 + is_new
    _, parts, sizes = np.unique(
        np.char.add(types, cells.astype(str)), return_inverse=True, return_counts=True
    )
    weights = sizes[parts] ** -0.5
    return weights / np.bincount(cells, weights)[cells] * np.where(classes == NORMAL, 2 * len(ATTACKS), 1)


def report(label: str, result: Result) -> None:
    print(
        f"{label:24} cost {result.cost:.4f}  false alarms {result.false_alarms:.2%}  "
        f"missed: known {result.known_missed:.1%}, new {result.new_missed:.1%}  "
        f"priors {np.round(result.priors, 4).tolist()}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("training_file")
    pool = read_pool(parser.parse_args().training_file)
    settings = START | vars(START_SCALING)
    best = Candidate(pool, settings).best()
    report("start", best)
    for name, values in [*CHOICES.items()] * PASSES:
        trials = {
            value: Candidate(pool, settings | {name: value}).best()
            for value in values
            if value != settings[name]
        }
        for value, result in trials.items():
            report(f"{name} = {value}", result)
        value = min(trials, key=lambda value: trials[value].cost)
        if trials[value].cost < best.cost - LEAST_GAIN:
            settings[name], best = value, trials[value]
    report("chosen", best)
    print(settings)


if __name__ == "__main__":
    main()
