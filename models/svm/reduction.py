"""A reduced set: few vectors, with coefficients refitted to reproduce a machine's decision values.

The refit also chooses what happens far from every vector, where only the intercepts are left. An SVM's own
intercepts can favour any class there, with great confidence. These give the priors.
"""

from dataclasses import replace

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel

from models.svm.machine import Machine
from models.svm.sample import Sample, thinned_weights

_CANDIDATES = 1500  # of support vectors, and half as many other rows
_FITTING_ROWS = 12_000
_RIDGE = 1e-3  # keeps coefficients small enough for float32
_OTHER_CLASS_WEIGHT = 0.02  # coupling pays little heed to a pair on rows of a third class
_REFITS = 3


def reduce_vectors(machine: Machine, sample: Sample, priors: np.ndarray, limit: int, seed: int) -> Machine:
    """A machine of at most `limit` vectors that decides on `sample` much as this one does."""
    random = np.random.default_rng(seed)
    sample = sample[random.permutation(len(sample.labels))]
    choose = _hardest_and_some if sample.frequencies is None else _some_of_each_class
    sample = sample[choose(machine, sample)]
    support = random.permutation(machine.vectors)[: max(_CANDIDATES, 3 * limit)]
    others = random.permutation(sample.points)[: _CANDIDATES // 2]
    candidates = np.unique(np.vstack([support, others]), axis=0).astype(np.float64)
    kernel = rbf_kernel(sample.points.astype(np.float64), candidates, gamma=machine.gamma)

    prior_odds = np.log([priors[first] / priors[second] for first, second in machine.pairs])
    intercepts = machine.decisions_giving(prior_odds)
    decisions = machine.decisions(sample.points).astype(np.float64)
    closeness = _closeness(margins(machine, sample.labels, decisions))
    chosen = _select(kernel * closeness[:, None], (decisions - intercepts) * closeness[:, None], limit)
    kernel = kernel[:, chosen]
    coefficients = [
        _refit(kernel, decisions[:, pair], intercepts[pair], np.isin(sample.labels, classes))
        for pair, classes in enumerate(machine.pairs)
    ]
    return replace(
        machine, vectors=candidates[chosen], coefficients=np.column_stack(coefficients), intercepts=intercepts
    )


def margins(machine: Machine, labels: np.ndarray, decisions: np.ndarray) -> np.ndarray:
    """For each row, its own class's worst decision value: below 1 for a support vector, below 0 if beaten."""
    first, second = np.array(machine.pairs).T
    signs = (labels[:, None] == first).astype(np.int8) - (labels[:, None] == second)
    return np.where(signs == 0, np.inf, signs * decisions).min(axis=1)


def _hardest_and_some(machine: Machine, shuffled: Sample) -> np.ndarray:
    chosen = np.arange(len(shuffled.labels)) < _FITTING_ROWS // 2
    by_margin = np.argsort(margins(machine, shuffled.labels, machine.decisions(shuffled.points)))
    chosen[by_margin[: _FITTING_ROWS // 2]] = True
    return chosen


def _some_of_each_class(machine: Machine, sample: Sample) -> np.ndarray:
    """Where classes have their true frequencies, an even draw would hardly see the attacks."""
    nearness = _closeness(margins(machine, sample.labels, machine.decisions(sample.points))) ** 2
    return thinned_weights(replace(sample, weights=np.sqrt(sample.weights)), nearness, _FITTING_ROWS, 0) > 0


def _closeness(decisions: np.ndarray) -> np.ndarray:
    """1 within the margin and less beyond it, where an error in the decision value changes little."""
    return 1 / np.maximum(1, np.abs(decisions)) ** 2


def _select(kernel: np.ndarray, targets: np.ndarray, limit: int) -> list[int]:
    """Orthogonal least squares: add the column that removes most squared error, `limit` times."""
    gram = kernel.T @ kernel + _RIDGE * np.eye(kernel.shape[1])
    correlations = kernel.T @ targets
    norms = gram.diagonal().copy()
    factors = np.empty((min(limit, len(gram)), len(gram)))
    chosen: list[int] = []
    for step in range(len(factors)):
        gains = (correlations**2).sum(axis=1) / np.maximum(norms, _RIDGE)
        gains[chosen] = -1
        best = int(gains.argmax())
        length = np.sqrt(norms[best])
        factors[step] = (gram[best] - factors[:step, best] @ factors[:step]) / length
        correlations -= np.outer(factors[step], correlations[best] / length)
        norms -= factors[step] ** 2
        chosen.append(best)
    return chosen


def _refit(kernel: np.ndarray, decisions: np.ndarray, intercept: float, in_pair: np.ndarray) -> np.ndarray:
    """One pair's coefficients. A row that a fit moves towards the boundary weighs more in the next."""
    closeness = _closeness(decisions)
    for _ in range(_REFITS):
        scale = closeness * np.where(in_pair, 1, np.sqrt(_OTHER_CLASS_WEIGHT))
        scaled = kernel * scale[:, None]
        gram = scaled.T @ scaled + _RIDGE * np.eye(kernel.shape[1])
        coefficients = np.linalg.solve(gram, scaled.T @ ((decisions - intercept) * scale))
        fitted = (kernel @ coefficients + intercept) * np.sign(decisions)
        closeness = np.maximum(closeness, _closeness(np.maximum(fitted, 0)))
    return coefficients
