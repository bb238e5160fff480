"""Choosing the inputs and their scales from labelled rows.

Each count is cut into stretches that follow on from 0, each four times as long as the last. A small RBF
network with the SVM's kernel then learns, by gradient descent, how far apart to set the ends of each stretch.
Those that tell classes apart grow, and the rest drop out.

Part of an attack may show nothing: its opening, or what a tap hid. The network allows for such rows, and says
how far to believe each one, so that the SVM does not seize on some accident of the tool to explain them.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn.utils import gen_batches

from featurize.schema import COLUMNS, HARMFUL_COUNTS
from models.classes import NORMAL
from models.svm.encoding import encode
from models.svm.inputs import Input, Linear, Log, OneOf

_COUNT_EDGES = (0, 3, 15, 63, 255, 1023, 4095, 65_535)
_PERCENT_EDGES = (0, 50, 100)
_LEAST_SHARE = 0.002  # of any class's weight that an input must be above 0 for

_BATCH_ROWS = 1024
_ROWS_PER_CENTRE, _CENTRES = 200, (20, 500)
_ROWS_PER_STEP, _STEPS = 150, (400, 4000)
_HIDDEN_ODDS = 0.2  # that an ordinary-looking row is labelled as an attack
_ATTACK_EMPHASIS = 3.0  # or the penalty would remove the inputs of a rare kind
_TRUSTING_SHARE = 0.4
_FIRST_SCALE, _LEAST_SCALE, _TAIL_SCALE = 0.3, 0.05, 0.8
_TAIL_REACH = 16
_SCALE_PENALTY, _COEFFICIENT_PENALTY = 7e-5, 2e-6
_RATES = (0.01, 0.15, 0.03, 0.015)  # for the scales, coefficients, intercepts and centres
_CLASS_BALANCE = 0.7  # in drawing the centres
_MOMENTUM, _SQUARE_MOMENTUM = 0.9, 0.99


class Scales(NamedTuple):
    inputs: tuple[Input, ...]
    credences: np.ndarray
    """For each row, the chance that its class shows in it."""


def learn_scales(rows: np.ndarray, classes: np.ndarray, weights: np.ndarray, seed: int = 0) -> Scales:
    """Inputs over the rows' columns."""
    inputs = candidate_inputs(rows, classes, weights)
    points = encode(inputs, rows)
    weights = np.where(classes == NORMAL, 1, _ATTACK_EMPHASIS) * weights
    network = _fit_network(points, classes, weights / weights.sum(), np.random.default_rng(seed))
    credences = [
        _credences(_predict(network, points[part])[1], classes[part], _HIDDEN_ODDS)
        for part in gen_batches(len(rows), _BATCH_ROWS)
    ]
    scales = zip(inputs, network.scales.tolist(), strict=True)
    chosen = tuple(replace(each, weight=round(scale, 3)) for each, scale in scales if scale > _LEAST_SCALE)
    return Scales(chosen + _tails(chosen), np.concatenate(credences))


def _tails(inputs: tuple[Input, ...]) -> tuple[Input, ...]:
    """A count that matters at all runs on a good way, or what is far beyond the corpus would seem usual."""
    ends = {each.column: each.high for each in inputs if isinstance(each, Log)}
    return tuple(
        Log(name, high=min(_TAIL_REACH * end, _COUNT_EDGES[-1]), weight=_TAIL_SCALE, low=end)
        for name, end in ends.items()
        if name in HARMFUL_COUNTS and _COUNT_EDGES[3] <= end < _COUNT_EDGES[-1]
    )


def candidate_inputs(rows: np.ndarray, classes: np.ndarray, weights: np.ndarray) -> tuple[Input, ...]:
    """Every input of weight 1 that enough rows have a use for."""
    shares = weights / np.bincount(classes, weights)[classes]
    return tuple(
        each
        for name in rows.dtype.names or ()
        for each, in_use in _inputs_of(name, rows[name])
        if shares @ in_use > _LEAST_SHARE
    )


def _inputs_of(name: str, values: np.ndarray) -> Iterator[tuple[Input, np.ndarray]]:
    column = COLUMNS[name]
    if column.names:
        yield from ((OneOf(name, (column.names[code],)), values == code) for code in np.unique(values))
    elif column.is_bit:
        yield Linear(name), values > 0
    else:
        kind, edges = (Linear, _PERCENT_EDGES) if column.unit == "percent" else (Log, _COUNT_EDGES)
        yield from ((kind(name, high=high, low=low), values > low) for low, high in pairwise(edges))


class _Network(NamedTuple):
    scales: np.ndarray
    coefficients: np.ndarray
    intercepts: np.ndarray
    centres: np.ndarray


def _fit_network(
    points: np.ndarray, classes: np.ndarray, shares: np.ndarray, random: np.random.Generator
) -> _Network:
    """Adam (Kingma and Ba, 2015) on the cross-entropy, with the scales held at 0 or above."""
    chances = shares / np.bincount(classes, shares)[classes] ** _CLASS_BALANCE
    centres = int(np.clip(len(points) // _ROWS_PER_CENTRE, *_CENTRES))
    network = _Network(
        scales=np.full(points.shape[1], _FIRST_SCALE, np.float32),
        coefficients=np.zeros((centres, classes.max() + 1), np.float32),
        intercepts=np.zeros(classes.max() + 1, np.float32),
        centres=points[random.choice(len(points), centres, p=chances / chances.sum())],
    )
    means, squares = ([np.zeros_like(part) for part in network] for _ in range(2))
    steps = int(np.clip(len(points) // _ROWS_PER_STEP, *_STEPS))
    for step, batch in enumerate(random.choice(len(points), (steps, _BATCH_ROWS), p=shares), start=1):
        # Every label is believed at first, or a rare kind of attack would never be learned.
        hidden_odds = _HIDDEN_ODDS if step > _TRUSTING_SHARE * steps else 0.0
        gradients = _gradients(network, points[batch], classes[batch], hidden_odds)
        pace = min(1, 2 * (1 - step / steps))
        for part, gradient, mean, square, rate in zip(
            network, gradients, means, squares, _RATES, strict=True
        ):
            mean += (1 - _MOMENTUM) * (gradient - mean)
            square += (1 - _SQUARE_MOMENTUM) * (gradient**2 - square)
            spread = np.sqrt(square / (1 - _SQUARE_MOMENTUM**step)) + 1e-7
            part -= rate * pace * mean / (1 - _MOMENTUM**step) / spread
        np.maximum(network.scales, 0, out=network.scales)
    return network


def _predict(network: _Network, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The kernel's values, and the probabilities."""
    left, right = points * network.scales, network.centres * network.scales
    kernel = np.exp(2 * left @ right.T - (left**2).sum(axis=1, keepdims=True) - (right**2).sum(axis=1))
    return kernel, softmax(kernel @ network.coefficients + network.intercepts, axis=1)


def _credences(probabilities: np.ndarray, classes: np.ndarray, hidden_odds: float) -> np.ndarray:
    own = probabilities[np.arange(len(classes)), classes] + 1e-12
    return np.where(classes == NORMAL, 1, own / (own + hidden_odds * probabilities[:, NORMAL]))


def _gradients(network: _Network, points: np.ndarray, classes: np.ndarray, hidden_odds: float) -> _Network:
    scales, coefficients, _, centres = network
    kernel, errors = _predict(network, points)
    credences = _credences(errors, classes, hidden_odds)
    errors[np.arange(len(points)), classes] -= credences
    errors[:, NORMAL] -= 1 - credences
    errors /= len(points)
    pulls = (errors @ coefficients.T) * kernel
    pulled_points, centre_pulls = pulls.T @ points, pulls.sum(axis=0)
    spans = (
        pulls.sum(axis=1) @ points**2 + centre_pulls @ centres**2 - 2 * (pulled_points * centres).sum(axis=0)
    )
    return _Network(
        scales=_SCALE_PENALTY - 2 * scales * spans,
        coefficients=kernel.T @ errors + _COEFFICIENT_PENALTY * coefficients,
        intercepts=errors.sum(axis=0),
        centres=2 * scales**2 * (pulled_points - centre_pulls[:, None] * centres),
    )
