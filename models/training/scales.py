"""Choosing the inputs and their scales from labelled rows.

Each count is cut into stretches that follow on from 0, each four times as long as the last. A small RBF
network with the SVM's kernel then learns, by gradient descent, how far apart to set the ends of each stretch.
Those that tell classes apart grow, and the rest drop out.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.special import softmax

from featurize.schema import COLUMNS
from models.svm.encoding import encode
from models.svm.inputs import Input, Linear, Log, OneOf

_COUNT_EDGES = (0, 3, 15, 63, 255, 1023, 4095, 65_535)
_PERCENT_EDGES = (0, 50, 100)
_LEAST_SHARE = 0.002  # of any class's weight that an input must be above 0 for

_CENTRES, _BATCH_ROWS, _STEPS = 400, 1024, 1200
_FIRST_SCALE, _LEAST_SCALE = 0.3, 0.05
_SCALE_PENALTY, _COEFFICIENT_PENALTY = 2e-4, 1e-5
_RATES = (0.01, 0.1, 0.03, 0.015)  # for the scales, coefficients, intercepts and centres
_CLASS_BALANCE = 0.7  # in drawing the centres
_MOMENTUM, _SQUARE_MOMENTUM = 0.9, 0.99


def learn_inputs(
    rows: np.ndarray, classes: np.ndarray, weights: np.ndarray, seed: int = 0
) -> tuple[Input, ...]:
    """Inputs over the rows' columns, weighted for a kernel whose gamma is 1."""
    inputs = candidate_inputs(rows, classes, weights)
    scales = _learn_scales(
        encode(inputs, rows), classes, weights / weights.sum(), np.random.default_rng(seed)
    )
    return tuple(
        replace(each, weight=round(scale, 3))
        for each, scale in zip(inputs, scales.tolist(), strict=True)
        if scale > _LEAST_SCALE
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


def _learn_scales(
    points: np.ndarray, classes: np.ndarray, shares: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Adam (Kingma and Ba, 2015) on the network's cross-entropy, with the scales held at 0 or above."""
    chances = shares / np.bincount(classes, shares)[classes] ** _CLASS_BALANCE
    centres = points[random.choice(len(points), _CENTRES, p=chances / chances.sum())]
    scales = np.full(points.shape[1], _FIRST_SCALE, np.float32)
    coefficients = np.zeros((_CENTRES, classes.max() + 1), np.float32)
    network = [scales, coefficients, np.zeros_like(coefficients[0]), centres]
    means, squares = ([np.zeros_like(part) for part in network] for _ in range(2))
    for step, batch in enumerate(random.choice(len(points), (_STEPS, _BATCH_ROWS), p=shares), start=1):
        pace = min(1, 2 * (1 - step / _STEPS))
        gradients = _gradients(points[batch], classes[batch], *network)
        for part, gradient, mean, square, rate in zip(
            network, gradients, means, squares, _RATES, strict=True
        ):
            mean += (1 - _MOMENTUM) * (gradient - mean)
            square += (1 - _SQUARE_MOMENTUM) * (gradient**2 - square)
            spread = np.sqrt(square / (1 - _SQUARE_MOMENTUM**step)) + 1e-7
            part -= rate * pace * mean / (1 - _MOMENTUM**step) / spread
        np.maximum(scales, 0, out=scales)
    return scales


def _gradients(
    points: np.ndarray,
    classes: np.ndarray,
    scales: np.ndarray,
    coefficients: np.ndarray,
    intercepts: np.ndarray,
    centres: np.ndarray,
) -> tuple[np.ndarray, ...]:
    left, right = points * scales, centres * scales
    kernel = np.exp(2 * left @ right.T - (left**2).sum(axis=1, keepdims=True) - (right**2).sum(axis=1))
    errors = softmax(kernel @ coefficients + intercepts, axis=1)
    errors[np.arange(len(points)), classes] -= 1
    errors /= len(points)
    pulls = (errors @ coefficients.T) * kernel
    pulled_points, centre_pulls = pulls.T @ points, pulls.sum(axis=0)
    spans = (
        pulls.sum(axis=1) @ points**2 + centre_pulls @ centres**2 - 2 * (pulled_points * centres).sum(axis=0)
    )
    return (
        _SCALE_PENALTY - 2 * scales * spans,
        kernel.T @ errors + _COEFFICIENT_PENALTY * coefficients,
        errors.sum(axis=0),
        2 * scales**2 * (pulled_points - centre_pulls[:, None] * centres),
    )
