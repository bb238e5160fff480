"""How the default model is trained. Its inputs and their scales are learned, so none is listed here."""

import numpy as np

from featurize.schema import EVIDENCE_NAMES
from models.costs import CUP_COSTS, CostMatrix
from models.decision import B_SVM
from models.model import Model
from models.svm.inputs import Input
from models.training.examples import Examples
from models.training.scales import learn_scales
from models.training.trainer import Recipe, train_model

UNFAMILIAR = {"normal": 1.0, "dos": 1e-4, "probe": 1e-4, "u2r": 1e-5, "r2l": 5e-5}
"""The odds for a connection that is like no example."""

_TRUE_OF_ONE_NETWORK = ("service", "early_milliseconds", "early_packets")
"""Ports and round-trip times would tell the corpus's captures apart, and not hostile from ordinary."""
_LEAST_CREDENCE = 1e-6  # a row of no weight would also leave the calibration


def default_recipe(inputs: tuple[Input, ...]) -> Recipe:
    return Recipe(
        inputs=inputs,
        C=1.0,
        gamma=0.65,
        priors=UNFAMILIAR,
        folds=4,
        rows_per_class=12_000,
        max_vectors=640,
        jobs=-1,
    )


def learn_recipe(examples: Examples) -> tuple[Examples, Recipe]:
    """The examples, weighted by how far each can be believed, and a recipe with their inputs."""
    names = [name for name in EVIDENCE_NAMES if name not in _TRUE_OF_ONE_NETWORK]
    inputs, credences = learn_scales(examples.rows[names], examples.classes, examples.weights)
    return examples.scaled(np.maximum(credences, _LEAST_CREDENCE)), default_recipe(inputs)


def train_on_examples(
    examples: Examples, method: str = B_SVM, costs: CostMatrix = CUP_COSTS, recipe: Recipe | None = None
) -> Model:
    if recipe is None:
        examples, recipe = learn_recipe(examples)
    rows, classes, weights, frequencies, groups = examples
    return train_model(
        rows,
        classes,
        recipe,
        weights=weights,
        groups=groups,
        frequencies=frequencies,
        method=method,
        costs=costs,
    )
