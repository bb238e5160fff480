"""Choosing further inputs, which tell what a site teaches from the rows that resemble it.

Each is a step: whether a count is above some value, or a category has some name.
"""

import math
from collections import Counter
from dataclasses import replace

import numpy as np

from featurize.schema import COLUMNS
from models.svm.encoding import encode
from models.svm.inputs import Input, Linear, OneOf

_MOST_STEPS = 24
_SHORTLIST, _CHOICES_PER_SHORTLIST = 96, 6
_LEAST_GAIN = 0.08
_LEAST_LIKENESS = 0.003  # of what there was at first
_SPLIT_PRICE = 2.5  # a step that cuts through a behaviour would also cut off its next instance
_RISERS = np.unique([0, *np.rint(2 ** np.arange(0, 15.6, 0.5))])


def choose_steps(
    mistakes: np.ndarray, rivals: np.ndarray, conflict: np.ndarray, kinship: np.ndarray, gamma: float
) -> tuple[Input, ...]:
    """Greedily, those that part most of the `conflict` (mistakes, rivals) and least of the `kinship`.

    That is (mistakes, mistakes). Each step divides the kernel between the rows that it parts by e.
    """
    candidates = _candidates(np.concatenate([mistakes, rivals]), gamma**-0.5)
    if not candidates:
        return ()
    own, other = ((encode(candidates, rows) > 0).astype(np.float32) for rows in (mistakes, rivals))
    chosen: list[Input] = []
    least = _LEAST_LIKENESS * conflict.sum()

    def gains(steps: np.ndarray) -> np.ndarray:
        left, right = own[:, steps], other[:, steps]
        return _parted_share(conflict, left, right) - _SPLIT_PRICE * _parted_share(kinship, left, left)

    while len(chosen) < _MOST_STEPS and conflict.sum() > least:
        if len(chosen) % _CHOICES_PER_SHORTLIST == 0:
            shortlist = np.argsort(-gains(np.arange(len(candidates))), kind="stable")[:_SHORTLIST]
        if (offers := gains(shortlist)).max() < _LEAST_GAIN:
            break
        best = shortlist[offers.argmax()]
        chosen.append(candidates[best])
        conflict = np.where(own[:, [best]] == other[:, best], conflict, conflict / math.e)
        kinship = np.where(own[:, [best]] == own[:, best], kinship, kinship / math.e)
    return tuple(replace(step, weight=step.weight * count**0.5) for step, count in Counter(chosen).items())


def _candidates(rows: np.ndarray, weight: float) -> tuple[Input, ...]:
    steps: list[Input] = []
    for name in rows.dtype.names or ():
        values, names = np.unique(rows[name]), COLUMNS[name].names
        if names:
            steps += [OneOf(name, (names[code],), weight) for code in values]
            continue
        # Of the risers between two neighbouring values, the middle one leaves most room on both sides.
        firsts, stops = _RISERS.searchsorted(values[:-1]), _RISERS.searchsorted(values[1:])
        for low in _RISERS[(firsts + stops - 1)[firsts < stops] // 2].tolist():
            steps.append(Linear(name, max(low + 1, low * 1.002), weight, low))
    return tuple(steps)


def _parted_share(likeness: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """For each step, the share of `likeness` that lies between rows on its two sides."""
    both = (left * (likeness @ right)).sum(axis=0)
    return (likeness.sum(axis=1) @ left + likeness.sum(axis=0) @ right - 2 * both) / likeness.sum()
