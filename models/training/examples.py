"""The rows that the default model learns from: a capture's snapshots, boiled down, and free of addresses.

Labels alone say what is an attack. An attack's first connections look like any others, so they weigh less.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from featurize.schema import COLUMNS, EVIDENCE_NAMES, row_dtype
from models.classes import NORMAL, UNLABELLED
from models.svm.sample import Sample, thinned_weights

BUNDLED_EXAMPLES = Path(__file__).parents[1] / "bundled" / "default.examples.npz"
EXAMPLE_ROW = row_dtype(tuple(COLUMNS[name] for name in EVIDENCE_NAMES))

ATTACK_WEIGHT = 25.0
"""What one attack weighs in the SVM, however many connections it has."""
_RISING_SHARE, _PEAK_POSITIONS = 0.4, (17, 500)
"""Weights rise steeply over this share of an attack, within these bounds, and then fall slowly."""
_STEEPNESS = 6
_UNFINISHED_WEIGHT = 0.05  # a later snapshot can still flag the connection
_COUNTED_IN_FULL = 300  # an attack's later connections repeat these, and do not make attacks more common
_CELL = 0.5  # snapshots whose logarithms agree this closely in every column are one example


class Examples(NamedTuple):
    rows: np.ndarray
    classes: np.ndarray
    weights: np.ndarray
    """What it costs the SVM to get each row wrong."""
    frequencies: np.ndarray
    """How many connections each row stands for, which the probabilities follow."""
    groups: np.ndarray
    """Names. Calibration holds out a group's rows together."""

    def take(self, chosen: np.ndarray) -> "Examples":
        return Examples(*(array[chosen] for array in self))

    def scaled(self, weight: float | np.ndarray = 1.0, frequency: float | np.ndarray = 1.0) -> "Examples":
        return self._replace(weights=self.weights * weight, frequencies=self.frequencies * frequency)

    def thinned(self, rows_per_class: int, importance: np.ndarray | float = 1.0, seed: int = 0) -> "Examples":
        """The rows that stay take on the weight and frequency of those that go."""
        sample = Sample(self.rows, self.classes, self.weights)
        gains = thinned_weights(sample, importance, rows_per_class, seed) / self.weights
        return self.scaled(gains, gains).take(gains > 0)


def select_examples(snapshots: np.ndarray, classes: np.ndarray, group: str) -> Examples:
    """From one capture's snapshots or records, in order. A million rows of a flood become a few dozen."""
    chosen = np.flatnonzero((classes != UNLABELLED) & (snapshots["evidence_grew"] | snapshots["first"]))
    snapshots, classes = snapshots.take(chosen), classes[chosen].astype(np.int8)
    weights, frequencies = np.ones((2, len(classes)))
    for attack in np.unique(classes[classes != NORMAL]):
        rows = np.flatnonzero(classes == attack)
        weights[rows], frequencies[rows] = _weigh_attack(_is_last_of_connection(snapshots.take(rows)))
    rows = snapshots[list(EXAMPLE_ROW.names or ())].astype(EXAMPLE_ROW)
    first, cells = _alike(rows, classes)
    weights, frequencies = (
        np.bincount(cells, each, len(first)).astype(float) for each in (weights, frequencies)
    )
    weights = np.where(classes[first] == NORMAL, np.sqrt(weights), weights)
    return Examples(rows[first], classes[first], weights, frequencies, np.full(len(first), group))


def _is_last_of_connection(snapshots: np.ndarray) -> np.ndarray:
    is_last = np.zeros(len(snapshots), bool)
    is_last[-1 - np.unique(snapshots["flow_id"][::-1], return_index=True)[1]] = True
    return is_last


def _weigh_attack(is_last: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    positions, shares = np.arange(1, len(is_last) + 1), np.where(is_last, 1, _UNFINISHED_WEIGHT)
    peak = np.clip(_RISING_SHARE * len(is_last), *_PEAK_POSITIONS)
    weights = shares * np.minimum(positions / peak, 1) ** _STEEPNESS / np.maximum(positions, peak)
    return weights * ATTACK_WEIGHT / weights.sum(), shares * np.minimum(_COUNTED_IN_FULL / positions, 1)


def _alike(rows: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One row of each cell, and each row's cell."""
    keys = np.empty((len(rows), len(EVIDENCE_NAMES) + 1), np.int8)
    keys[:, -1] = classes
    for index, name in enumerate(EVIDENCE_NAMES):
        keys[:, index] = rows[name] if COLUMNS[name].names else np.log1p(rows[name], dtype=np.float32) / _CELL
    _, first, cells = np.unique(
        keys.view(f"V{keys.shape[1]}").ravel(), return_index=True, return_inverse=True
    )
    return first, cells


def join_examples(parts: Iterable[Examples]) -> Examples:
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


def save_examples(examples: Examples, path: Path) -> None:
    """A column at a time, which compresses best."""
    names, groups = np.unique(examples.groups, return_inverse=True)
    arrays = {name: examples.rows[name] for name in EVIDENCE_NAMES} | {"classes": examples.classes}
    arrays |= {name: getattr(examples, name).astype(np.float32) for name in ("weights", "frequencies")}
    arrays |= {"group_names": names, "groups": groups.astype(np.uint16)}
    with path.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)


def load_examples(path: Path = BUNDLED_EXAMPLES) -> Examples:
    with np.load(path) as stored:
        rows = np.zeros(len(stored["classes"]), EXAMPLE_ROW)
        for name in EVIDENCE_NAMES:
            rows[name] = stored[name]
        groups = stored["group_names"][stored["groups"]]
        return Examples(rows, stored["classes"], stored["weights"], stored["frequencies"], groups)
