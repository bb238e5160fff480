"""Fitting a calibrated machine. The estimators and `ids-agent train` both come through here."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from sklearn.svm import SVC

from models.decision import B_SVM, decide
from models.svm.calibration import calibrate
from models.svm.machine import Machine
from models.svm.reduction import margins, reduce_vectors
from models.svm.sample import Sample, deal_folds, thinned_weights

_CACHE_MB = 400
_HARD_MARGIN = 1.2
_HARD_ROW_IMPORTANCE = 30.0


@dataclass(frozen=True, kw_only=True)
class SvmSettings:
    C: float = 10.0  # the penalty on a row of weight 1
    gamma: float = 1.0
    folds: int = 5  # for calibration
    rows_per_class: int = 5000  # the most distinct rows of one class that libsvm is given
    max_vectors: int | None = None  # None keeps the SVM exactly as libsvm made it
    seed: int = 0
    jobs: int | None = None  # threads, as joblib counts them


class Fit(NamedTuple):
    machine: Machine
    held_out: np.ndarray  # (rows, classes): each row's probabilities from the SVM trained without its fold


def fit_machine(
    sample: Sample, settings: SvmSettings, class_count: int, priors: np.ndarray | None = None
) -> Fit:
    """Fit to distinct rows labelled 0 to class_count - 1. `priors` default to the shares of the weight."""
    if len(sample.classes) == 1:
        nothing = np.empty(0)
        constant = Machine(
            (sample.classes[0],), settings.gamma, sample.points[:1], np.empty((1, 0)), *[nothing] * 3
        )
        return Fit(constant, constant.probabilities(sample.points, class_count))
    if priors is None:
        priors = np.bincount(sample.labels, sample.weights)
    thinned = replace(sample, weights=training_weights(sample, settings))
    folds = deal_folds(sample, settings.folds, settings.seed)
    held = [folds == fold for fold in range(settings.folds) if fold in folds]
    whole, *partial = Parallel(settings.jobs, prefer="threads")(
        delayed(fit_svm)(part, settings) for part in [thinned, *(thinned[~rows] for rows in held)]
    )

    decisions = whole.decisions(sample.points)
    for rows, machine in zip(held, partial, strict=True):
        decisions[rows] = machine.decisions(sample.points[rows])
    whole = calibrate(whole, sample, decisions, priors)

    held_out = whole.probabilities(sample.points, class_count)
    for rows, machine in zip(held, partial, strict=True):
        calibrated = replace(machine, slopes=whole.slopes, offsets=whole.offsets, bends=whole.bends)
        held_out[rows] = calibrated.probabilities(sample.points[rows], class_count)
    if settings.max_vectors:
        whole = reduce_vectors(whole, sample, priors, settings.max_vectors, settings.seed)
    return Fit(whole, held_out)


def refit_to_least_risk(
    first: Machine, sample: Sample, settings: SvmSettings, costs: np.ndarray, priors: np.ndarray | None = None
) -> Fit:
    """MetaCost: give each row its least-risk class under the first machine, and fit to those labels."""
    count = len(costs)
    labels = decide(B_SVM, first.probabilities(sample.points, count), costs)
    if priors is not None:
        totals = np.bincount(sample.labels, sample.weights)
        priors = np.bincount(labels, sample.weights * priors[sample.labels] / totals[sample.labels])
    return fit_machine(replace(sample, labels=labels), settings, count, priors)


def fit_svm(sample: Sample, settings: SvmSettings) -> Machine:
    """An uncalibrated machine from the rows that have weight."""
    sample = sample[sample.weights > 0]
    svc = SVC(C=settings.C, gamma=settings.gamma, cache_size=_CACHE_MB).fit(
        sample.points, sample.labels, sample.weights
    )
    return machine_from_svc(svc)


def machine_from_svc(svc: SVC) -> Machine:
    """Unpack libsvm's layout, in which a vector has one coefficient against each other class."""
    pairs = list(combinations(range(len(svc.classes_)), 2))
    owners = np.repeat(np.arange(len(svc.classes_)), svc.n_support_)
    coefficients = np.zeros((len(owners), len(pairs)))
    for pair, (first, second) in enumerate(pairs):
        coefficients[owners == first, pair] = svc.dual_coef_[second - 1, owners == first]
        coefficients[owners == second, pair] = svc.dual_coef_[first, owners == second]
    sign = -1 if len(pairs) == 1 else 1  # with two classes, scikit-learn makes the second the positive one
    return Machine(
        classes=tuple(svc.classes_.tolist()),
        gamma=float(svc.gamma),
        vectors=svc.support_vectors_,
        coefficients=sign * coefficients,
        intercepts=sign * svc.intercept_,
        slopes=np.ones(len(pairs)),
        offsets=np.zeros(len(pairs)),
    )


def training_weights(sample: Sample, settings: SvmSettings) -> np.ndarray:
    """Thin the large classes, keeping above all the rows that a pilot SVM finds hard."""
    if np.bincount(sample.labels).max() <= settings.rows_per_class:
        return sample.weights
    evenly = thinned_weights(sample, np.ones(len(sample.labels)), settings.rows_per_class, settings.seed)
    pilot = fit_svm(replace(sample, weights=evenly), settings)
    hard = margins(pilot, sample.labels, pilot.decisions(sample.points)) < _HARD_MARGIN
    importance = np.where(hard, _HARD_ROW_IMPORTANCE, 1.0)
    return thinned_weights(sample, importance, settings.rows_per_class, settings.seed + 1)
