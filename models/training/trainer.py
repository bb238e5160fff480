"""Labelled rows and a recipe in, a model out."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from models.classes import CLASSES, NORMAL, UNLABELLED
from models.costs import CUP_COSTS, CostMatrix
from models.decision import B_SVM, MC_SVM, METHODS, decide
from models.errors import DataError
from models.model import Model
from models.svm.encoding import encode
from models.svm.fitting import SvmSettings, fit_machine, refit_to_least_risk
from models.svm.inputs import Input
from models.svm.sample import Sample, balance_weights, merge_duplicates

LEAST_ROWS = 5
_SETTINGS_ON_CARD = ("C", "gamma", "folds", "rows_per_class", "repeats", "balance", "seed")


@dataclass(frozen=True, kw_only=True)
class Recipe(SvmSettings):
    """Everything about a model that is chosen and not learned."""

    inputs: tuple[Input, ...]
    priors: Mapping[str, float] | None = None  # the share of each class; None for the shares in training
    repeats: float = 1.0  # n identical rows weigh n ** repeats
    balance: float = 0.0  # 1 gives every class the same total weight in the SVM; 0 leaves weights alone
    max_vectors: int | None = 400


def train_model(
    rows: np.ndarray,
    classes: np.ndarray,
    recipe: Recipe,
    *,
    weights: np.ndarray | None = None,
    groups: np.ndarray | None = None,
    frequencies: np.ndarray | None = None,
    method: str = B_SVM,
    costs: CostMatrix = CUP_COSTS,
) -> Model:
    """Train on the labelled rows. Calibration holds out rows with equal `groups` together.

    With `frequencies` the probabilities follow those, and the recipe's priors hold only far from every row.
    """
    if method not in METHODS:
        raise ValueError(f"the method must be one of {', '.join(METHODS)}")
    weights = (classes != UNLABELLED) * (1.0 if weights is None else np.asarray(weights, np.float64))
    counts = _count_rows(classes, weights)
    _check_classes(counts)
    numbered_groups = None if groups is None else np.unique(groups, return_inverse=True)[1]
    sample = Sample(
        encode(tuple(recipe.inputs), rows), classes.astype(np.int64), weights, numbered_groups, frequencies
    )
    sample = merge_duplicates(sample, recipe.repeats)
    priors = _priors(sample, recipe)
    balanced = balance_weights(sample, recipe.balance)
    fit = fit_machine(balanced, recipe, len(CLASSES), priors)
    if method == MC_SVM:
        fit = refit_to_least_risk(fit.machine, balanced, recipe, costs.values, priors)
    if len(fit.machine.classes) == 1:
        name = CLASSES[fit.machine.classes[0]]
        raise DataError(
            f"{costs.name}: these costs relabel every row as {name}, so MC-SVM has nothing to learn"
        )

    card = {
        "rows": counts,
        "priors": dict(zip(CLASSES, np.round(priors, 8).tolist(), strict=True)),
        "settings": {name: getattr(recipe, name) for name in _SETTINGS_ON_CARD},
        "cross_validation": {
            "held_out": "rows" if groups is None else "groups",
            "costs": costs.values.tolist(),
        }
        | _rates(sample, decide(method, fit.held_out, costs.values)),
    }
    fixed_costs = costs if method == MC_SVM else None
    return Model(tuple(recipe.inputs), fit.machine, _typical(sample), method, fixed_costs, card)


def _count_rows(classes: np.ndarray, weights: np.ndarray) -> dict[str, int]:
    counts = np.bincount(classes[weights > 0], minlength=len(CLASSES))
    return dict(zip(CLASSES, counts.tolist(), strict=True))


def _check_classes(counts: dict[str, int]) -> None:
    present = [name for name, count in counts.items() if count]
    if not present:
        raise DataError("there are no labelled rows to train on")
    if len(present) == 1:
        raise DataError(f"training needs two classes or more, but the rows have one class only: {present[0]}")
    for name in present:
        if counts[name] < LEAST_ROWS:
            raise DataError(
                f"class {name} is too small to calibrate: it needs {LEAST_ROWS} rows and has {counts[name]}; "
                "add more, or leave it out"
            )


def _priors(sample: Sample, recipe: Recipe) -> np.ndarray:
    priors = np.bincount(sample.labels, sample.weights, len(CLASSES))
    if recipe.priors:
        priors[sample.classes] = [recipe.priors.get(CLASSES[label], 0) for label in sample.classes]
    if not (priors[sample.classes] > 0).all():
        raise ValueError("the recipe must give a positive prior to every class in the rows")
    return priors / priors.sum()


def _typical(sample: Sample) -> np.ndarray:
    normal = sample[sample.labels == NORMAL] if NORMAL in sample.classes else sample
    return np.quantile(normal.points, 0.5, axis=0, weights=normal.weights, method="inverted_cdf")


def _rates(sample: Sample, verdicts: np.ndarray) -> dict[str, Any]:
    def share(of: np.ndarray, that: np.ndarray) -> float | None:
        return round(float(np.average(that[of], weights=sample.weights[of])), 6) if of.any() else None

    normal = sample.labels == NORMAL
    return {
        "false_alarm_rate": share(normal, verdicts != NORMAL),
        "miss_rate": share(~normal, verdicts == NORMAL),
        "recall": {
            name: share(sample.labels == label, verdicts == label) for label, name in enumerate(CLASSES)
        },
    }
