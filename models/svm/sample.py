"""Weighted training rows: merging duplicates, thinning large classes and dealing folds."""

from dataclasses import dataclass, replace

import numpy as np

NEVER_HELD_OUT = -1
_BLOCK_ROWS = 1 << 14


@dataclass(frozen=True, eq=False)
class Sample:
    points: np.ndarray  # float32 (rows, inputs)
    labels: np.ndarray
    weights: np.ndarray  # positive
    groups: np.ndarray | None = None  # rows of one group are held out together
    frequencies: np.ndarray | None = None  # how common each row really is, where its weight does not say

    def __getitem__(self, rows: np.ndarray) -> "Sample":
        optional = (None if array is None else array[rows] for array in (self.groups, self.frequencies))
        return Sample(self.points[rows], self.labels[rows], self.weights[rows], *optional)

    @property
    def classes(self) -> list[int]:
        return np.unique(self.labels).tolist()


def merge_duplicates(sample: Sample, repeats: float = 1.0) -> Sample:
    """One row for each distinct point, label and group, in an order that the input's does not affect.

    n copies weigh n ** repeats times their mean weight: 1 counts them all, 0 counts them once.
    """
    points = np.ascontiguousarray(sample.points)
    keys = [points.view(f"V{points.shape[1] * points.itemsize}").ravel(), sample.labels]
    keys += [] if sample.groups is None else [sample.groups]
    order = np.lexsort(keys)
    order = order[sample.weights[order] > 0]
    starts = np.flatnonzero(np.any([_differs_from_previous(key, order) for key in keys], axis=0))
    copies = np.diff(starts, append=len(order))
    weights = np.add.reduceat(sample.weights[order], starts) * copies ** (repeats - 1.0)
    frequencies = None if sample.frequencies is None else np.add.reduceat(sample.frequencies[order], starts)
    return replace(sample[order[starts]], weights=weights, frequencies=frequencies)


def _differs_from_previous(key: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Works a block at a time, since a sorted copy of every point would double the memory."""
    blocks = (key[order[start : start + _BLOCK_ROWS + 1]] for start in range(0, len(order), _BLOCK_ROWS))
    return np.concatenate([[True], *(block[1:] != block[:-1] for block in blocks)])


def balance_weights(sample: Sample, strength: float) -> Sample:
    """Raise the lighter classes' total weights towards the heaviest's: 0 not at all, 1 fully."""
    totals = np.bincount(sample.labels, sample.weights)[sample.labels]
    return replace(sample, weights=sample.weights * (totals.max() / totals) ** strength)


def thinned_weights(sample: Sample, importance: np.ndarray | float, limit: int, seed: int) -> np.ndarray:
    """Weights that are 0 for all but `limit` rows a class, and equal the sample's own on average.

    This is priority sampling (Duffield, Lund and Thorup, 2007): the rows that matter most are always kept.
    """
    size = sample.weights * importance
    priority = size / (1 - np.random.default_rng(seed).random(len(size)))
    weights = sample.weights.copy()
    for label in sample.classes:
        rows = np.flatnonzero(sample.labels == label)
        if len(rows) > limit:
            threshold = np.sort(priority[rows])[-limit - 1]
            weights[rows] *= (priority[rows] > threshold) * np.maximum(1, threshold / size[rows])
    return weights


def deal_folds(sample: Sample, count: int, seed: int) -> np.ndarray:
    """Each row's fold, such that every class remains when any one fold is held out.

    Groups stay whole, except for the rows of a class that would then lie in a single fold.
    """
    folds = np.zeros(len(sample.labels), np.int64) if sample.groups is None else _deal_groups(sample, count)
    random = np.random.default_rng(seed)
    for label in sample.classes:
        rows = np.flatnonzero(sample.labels == label)
        if len(rows) == 1:
            folds[rows] = NEVER_HELD_OUT
        elif np.ptp(folds[rows]) == 0:
            folds[rows] = random.permutation(len(rows)) % count
    return folds


def _deal_groups(sample: Sample, count: int) -> np.ndarray:
    """Rarest class and largest group first, each to the fold that has least of that class."""
    groups = np.unique(np.asarray(sample.groups), return_inverse=True)[1]
    sizes = np.zeros((groups.max() + 1, sample.labels.max() + 1), np.int64)
    np.add.at(sizes, (groups, sample.labels), 1)
    filled = np.zeros((count, sizes.shape[1]), np.int64)
    fold_of_group = np.full(len(sizes), NEVER_HELD_OUT)
    for label in np.argsort(sizes.sum(axis=0), kind="stable"):
        for group in np.argsort(-sizes[:, label], kind="stable"):
            if sizes[group, label] and fold_of_group[group] == NEVER_HELD_OUT:
                fold_of_group[group] = np.lexsort((filled.sum(axis=1), filled[:, label]))[0]
                filled[fold_of_group[group]] += sizes[group]
    return fold_of_group[groups]
