"""A curve for each pair of classes, from decision values to probabilities.

Platt's sigmoid has one slope, which the doubtful rows near the boundary decide. Where the rows' true
frequencies are known, the log odds may bend at the margins too, and so go on falling outside them.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from models.svm.machine import Machine
from models.svm.parameters import KNOTS
from models.svm.sample import Sample

_LEAST_SLOPE = 0.05  # a few unlucky held-out rows must not turn a decision function round
_CURVE_SLOPES = (1.0, 12.0)
_LABEL_NOISE = 0.05  # traffic that is given as ordinary has the odd real attack in it
_STIFFNESS = 3e-4  # the price of a squared bend, as a share of the rarer class


def calibrate(machine: Machine, sample: Sample, decisions: np.ndarray, priors: np.ndarray) -> Machine:
    """Fit to held-out `decisions` (rows, pairs), for the rows' frequencies or else these class shares."""
    if sample.frequencies is not None:
        return _calibrate_curves(machine, sample.labels, decisions, sample.frequencies)
    slopes, offsets = np.empty((2, len(machine.pairs)))
    for pair, (first, second) in enumerate(machine.pairs):
        rows = (sample.labels == first) | (sample.labels == second)
        is_first = sample.labels[rows] == first
        slopes[pair], offset = fit_sigmoid(decisions[rows, pair], is_first, sample.weights[rows])
        offsets[pair] = offset + np.log(priors[first] / priors[second])
    return replace(machine, slopes=slopes, offsets=offsets)


def fit_sigmoid(decisions: np.ndarray, is_first: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The slope and offset of the log likelihood ratio: the log odds were both classes equally common."""
    decisions = decisions.astype(np.float64)
    firsts, seconds = is_first.sum(), (~is_first).sum()
    # Platt's targets add one contrary row to each class. Weights are scaled to make that one row's worth.
    targets = np.where(is_first, (firsts + 1) / (firsts + 2), 1 / (seconds + 2))
    weights = weights / np.where(is_first, weights[is_first].mean(), weights[~is_first].mean())

    def loss_and_gradient(sigmoid: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds = sigmoid[0] * decisions + sigmoid[1]
        errors = weights * (expit(log_odds) - targets)
        loss = (weights * (np.logaddexp(0, log_odds) - targets * log_odds)).sum()
        return loss, np.array([(errors * decisions).sum(), errors.sum()])

    bounds = [(_LEAST_SLOPE, None), (None, None)]
    slope, offset = minimize(loss_and_gradient, [1.0, 0.0], jac=True, method="L-BFGS-B", bounds=bounds).x
    return slope, offset - np.log(firsts / seconds)


def _calibrate_curves(
    machine: Machine, labels: np.ndarray, decisions: np.ndarray, frequencies: np.ndarray
) -> Machine:
    curves = []
    for pair, (first, second) in enumerate(machine.pairs):
        rows = (labels == first) | (labels == second)
        curves.append(
            fit_curve(decisions[rows, pair], labels[rows] == first, frequencies[rows], _LABEL_NOISE)
        )
    offsets, slopes = np.array(curves)[:, 0], np.array(curves)[:, 1:]
    return replace(machine, slopes=slopes[:, 0], offsets=offsets, bends=np.diff(slopes))


def fit_curve(
    decisions: np.ndarray, is_first: np.ndarray, frequencies: np.ndarray, noise: float = 1e-12
) -> np.ndarray:
    """The offset of the log odds, and then their slope on each stretch that the knots make.

    A share `noise` of the second class is taken to be labelled as the first.
    """
    log_noise = np.log(noise)
    beyond = np.maximum(decisions.astype(np.float64)[:, None] - KNOTS, 0)
    stretches = -np.diff(np.column_stack([decisions, beyond]), append=0)
    terms = np.column_stack([np.ones(len(decisions)), stretches])
    shares = frequencies / min(frequencies[is_first].sum(), frequencies[~is_first].sum())

    def loss_and_gradient(curve: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds, bends = terms @ curve, np.diff(curve[1:])
        log_likelihoods = np.where(is_first, np.logaddexp(log_odds, log_noise), 0) - np.logaddexp(0, log_odds)
        loss = _STIFFNESS * bends @ bends - shares @ log_likelihoods
        gradient = (shares * (expit(log_odds) - is_first * expit(log_odds - log_noise))) @ terms
        gradient[1:] -= 2 * _STIFFNESS * np.diff(bends, prepend=0, append=0)
        return loss, gradient

    count = stretches.shape[1]
    bounds = [(None, None), *[_CURVE_SLOPES] * count]
    return minimize(loss_and_gradient, [0.0, *[4.0] * count], jac=True, method="L-BFGS-B", bounds=bounds).x
