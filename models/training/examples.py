"""The rows that the default model learns from: a capture's snapshots, boiled down, and free of addresses."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from featurize.schema import COLUMNS, row_dtype
from models.classes import NORMAL
from models.costs import CUP_COSTS, CostMatrix
from models.decision import B_SVM
from models.model import Model
from models.svm.encoding import encode
from models.svm.inputs import columns_of
from models.training.default_recipe import RECIPE
from models.training.telling import shows_attack
from models.training.trainer import Recipe, train_model

BUNDLED_EXAMPLES = Path(__file__).parents[1] / "bundled" / "default.examples.npz"
EXAMPLE_COLUMNS = columns_of(RECIPE.inputs)
REAL_TRAFFIC_WEIGHT = 4.0
"""How much more a recorded row counts than a generated one."""

_ROW = row_dtype(tuple(COLUMNS[name] for name in EXAMPLE_COLUMNS))
_CELL = 0.12  # snapshots that agree this closely in every input are one example
_MOST_COPIES = 100
_ATTACK_WEIGHT = 30.0  # the least that one attack weighs, even if it is a single connection


class Examples(NamedTuple):
    rows: np.ndarray
    classes: np.ndarray
    weights: np.ndarray
    groups: np.ndarray  # names; calibration holds out a group's rows together


def select_examples(snapshots: np.ndarray, classes: np.ndarray, group: str, weight: float = 1.0) -> Examples:
    """Examples from the snapshots or records of one capture. A million rows of a flood become a few dozen."""
    chosen = np.flatnonzero((classes == NORMAL) | shows_attack(snapshots, classes))
    cells = np.rint(encode(RECIPE.inputs, snapshots[chosen]) / _CELL).astype(np.int8)
    keys = np.ascontiguousarray(np.column_stack([cells, classes[chosen].astype(np.int8)]))
    _, first, copies = np.unique(
        keys.view(f"V{keys.shape[1]}").ravel(), return_index=True, return_counts=True
    )
    chosen, weights = chosen[first], np.sqrt(np.minimum(copies, _MOST_COPIES))
    if (is_attack := classes[chosen] != NORMAL).any():
        total = weights[is_attack].sum()
        weights[is_attack] *= np.sqrt(max(total, _ATTACK_WEIGHT) * _ATTACK_WEIGHT) / total
    rows = snapshots[list(_ROW.names or ())][chosen].astype(_ROW)
    return Examples(rows, classes[chosen].astype(np.int8), weights * weight, np.full(len(rows), group))


def join_examples(parts: Iterable[Examples]) -> Examples:
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


def train_on_examples(
    examples: Examples, method: str = B_SVM, costs: CostMatrix = CUP_COSTS, recipe: Recipe = RECIPE
) -> Model:
    rows, classes, weights, groups = examples
    recipe = replace(recipe, jobs=-1)
    return train_model(rows, classes, recipe, weights=weights, groups=groups, method=method, costs=costs)


def save_examples(examples: Examples, path: Path) -> None:
    """A column at a time, which compresses best."""
    names, groups = np.unique(examples.groups, return_inverse=True)
    arrays = {name: examples.rows[name] for name in EXAMPLE_COLUMNS}
    arrays |= {"classes": examples.classes, "weights": examples.weights.astype(np.float32)}
    arrays |= {"group_names": names, "groups": groups.astype(np.uint16)}
    with path.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)


def load_examples(path: Path = BUNDLED_EXAMPLES) -> Examples:
    with np.load(path) as stored:
        rows = np.zeros(len(stored["classes"]), _ROW)
        for name in EXAMPLE_COLUMNS:
            rows[name] = stored[name]
        return Examples(rows, stored["classes"], stored["weights"], stored["group_names"][stored["groups"]])
