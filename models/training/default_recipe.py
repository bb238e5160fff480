"""How the default model is trained. Its inputs and their scales are learned, so none is listed here."""

from models.costs import CUP_COSTS, CostMatrix
from models.decision import B_SVM
from models.model import Model
from models.svm.inputs import Input
from models.training.examples import Examples
from models.training.scales import learn_inputs
from models.training.trainer import Recipe, train_model

UNFAMILIAR = {"normal": 1.0, "dos": 2e-4, "probe": 2e-4, "u2r": 1e-5, "r2l": 1e-4}
"""The odds for a connection that is like no example."""


def default_recipe(inputs: tuple[Input, ...]) -> Recipe:
    return Recipe(
        inputs=inputs,
        C=4.0,
        gamma=0.7,
        priors=UNFAMILIAR,
        folds=3,
        rows_per_class=8000,
        max_vectors=600,
        jobs=-1,
    )


def train_on_examples(
    examples: Examples, method: str = B_SVM, costs: CostMatrix = CUP_COSTS, recipe: Recipe | None = None
) -> Model:
    rows, classes, weights, frequencies, groups = examples
    recipe = recipe or default_recipe(learn_inputs(rows, classes, weights))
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
