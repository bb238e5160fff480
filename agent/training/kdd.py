"""Training on rows that have only KDD's 41 columns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from agent.datasets import Dataset
from agent.training.card import blaming, describe_source
from featurize.schema import COLUMNS, row_dtype
from models.classes import UNLABELLED
from models.costs import CostMatrix
from models.errors import DataError
from models.kdd import recipe as kdd_recipe
from models.model import Model
from models.svm.inputs import columns_of
from models.training.trainer import Recipe, train_model


def train_on_datasets(datasets: Sequence[Dataset], method: str, costs: CostMatrix) -> Model:
    recipe = replace(kdd_recipe.RECIPE, jobs=-1)
    rows = np.concatenate([_recipe_columns(dataset, recipe) for dataset in datasets])
    classes = np.concatenate([dataset.classes for dataset in datasets])
    with blaming([dataset.name for dataset in datasets]):
        model = train_model(rows, classes, recipe, method=method, costs=costs)
    return replace(model, card={"sources": [_describe_source(dataset) for dataset in datasets]} | model.card)


def describe_training(model: Model) -> Iterator[str]:
    rows = ", ".join(f"{count:,} {name}" for name, count in model.card["rows"].items() if count)
    yield f"trained {model.method} with {len(model.machine.vectors):,} vectors on these rows: {rows}"
    rates = model.card["cross_validation"]
    if rates["false_alarm_rate"] is not None:
        yield (
            f"on {rates['held_out']} held out in turn: {rates['false_alarm_rate']:.2%} false alarms, "
            f"{rates['miss_rate']:.2%} misses; expect more on traffic that is unlike these sources"
        )


def _recipe_columns(dataset: Dataset, recipe: Recipe) -> np.ndarray:
    names = columns_of(recipe.inputs)
    if missing := [name for name in names if name not in dataset.columns]:
        raise DataError(f"{dataset.name}: training needs columns that this lacks: {', '.join(missing)}")
    layout = row_dtype(tuple(COLUMNS[name] for name in names))
    return dataset.rows[list(layout.names or ())].astype(layout)


def _describe_source(dataset: Dataset) -> dict[str, str | int]:
    connections = int((dataset.classes[dataset.record_rows] != UNLABELLED).sum())
    return describe_source(dataset.name, dataset.origin, dataset.fingerprint, connections)
