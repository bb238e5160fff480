"""The three methods as scikit-learn classifiers, on the same fitting, scoring and rules as the agent."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_array, check_random_state, check_scalar
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from models.classes import CLASSES
from models.costs import CostMatrix
from models.decision import B_SVM, MC_SVM, OW_SVM, decide
from models.svm.fitting import SvmSettings, fit_machine, refit_to_least_risk
from models.svm.sample import Sample, merge_duplicates


class _CostSensitiveSVM(ClassifierMixin, BaseEstimator):
    _method: ClassVar[str]

    def __init__(
        self,
        costs: ArrayLike | CostMatrix | None = None,
        *,
        C: float = 1.0,
        gamma: float | str = "scale",
        priors: ArrayLike | None = None,
        folds: int = 5,
        rows_per_class: int | None = None,
        max_vectors: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        """
        costs: (classes, classes), [actual, predicted] in the order of `classes_`; or a CostMatrix, if the
            labels are class names or indices into CLASSES. None charges 1 for every error.
        C, gamma: as in `sklearn.svm.SVC`; gamma is a number or "scale".
        priors: (classes,), the shares that the probabilities assume. None for those in training.
        folds: for Platt scaling.
        rows_per_class: thin any class with more distinct rows than this.
        max_vectors: refit the SVM to at most this many vectors.
        """
        self.costs = costs
        self.C = C
        self.gamma = gamma
        self.priors = priors
        self.folds = folds
        self.rows_per_class = rows_per_class
        self.max_vectors = max_vectors
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """X is (rows, features). A weight of n is the same as n copies of the row."""
        points, targets = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(targets)
        self.classes_, labels = np.unique(targets, return_inverse=True)
        weights = _positive_vector(sample_weight, "sample_weight", len(labels))
        # The kernel ignores a shift, and centred features keep their digits in float32.
        self.centre_ = (points[weights > 0].min(axis=0) + points[weights > 0].max(axis=0)) / 2
        sample = merge_duplicates(Sample((points - self.centre_).astype(np.float32), labels, weights))
        if len(sample.classes) == 1:
            raise ValueError("training needs two classes or more, but the rows have one class only")

        costs, priors, settings = self._cost_values(), self._priors(), self._settings(sample)
        self.machine_ = fit_machine(sample, settings, len(costs), priors).machine
        if self._method == MC_SVM:
            self.machine_ = refit_to_least_risk(self.machine_, sample, settings, costs, priors).machine
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """(rows, classes), computed in float32."""
        check_is_fitted(self)
        points = validate_data(self, X, dtype=np.float64, reset=False) - self.centre_
        probabilities = self.machine_.probabilities(points, len(self.classes_)).astype(np.float64)
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def predict(self, X: ArrayLike) -> np.ndarray:
        verdicts = decide(self._method, self.predict_proba(X), self._cost_values())
        return self.classes_[verdicts]

    def _cost_values(self) -> np.ndarray:
        count = len(self.classes_)
        if self.costs is None:
            return 1 - np.eye(count)
        if isinstance(self.costs, CostMatrix):
            order = [_class_index(label) for label in self.classes_.tolist()]
            return self.costs.values[np.ix_(order, order)]
        costs = check_array(self.costs, dtype=np.float64, ensure_non_negative=True, input_name="costs")
        if costs.shape != (count, count):
            raise ValueError(
                f"costs must have the shape {(count, count)} for these classes, not {costs.shape}"
            )
        return costs

    def _priors(self) -> np.ndarray | None:
        if self.priors is None:
            return None
        priors = _positive_vector(self.priors, "priors", len(self.classes_))
        if not priors.all():
            raise ValueError("priors must be above zero")
        return priors

    def _settings(self, sample: Sample) -> SvmSettings:
        gamma = _scaled_gamma(sample, self.centre_) if self.gamma == "scale" else self.gamma
        for name in ("rows_per_class", "max_vectors"):
            if getattr(self, name) is not None:
                check_scalar(getattr(self, name), name, Integral, min_val=2)
        return SvmSettings(
            C=check_scalar(self.C, "C", Real, min_val=0, include_boundaries="neither"),
            gamma=check_scalar(gamma, "gamma", Real, min_val=0, include_boundaries="neither"),
            folds=check_scalar(self.folds, "folds", Integral, min_val=2),
            rows_per_class=self.rows_per_class or len(sample.labels),
            max_vectors=self.max_vectors,
            seed=check_random_state(self.random_state).randint(2**31 - 1),
            jobs=self.n_jobs,
        )


class BayesRiskSVM(_CostSensitiveSVM):
    """B-SVM: predicts the class of least expected cost. `costs` can be changed after fitting."""

    _method = B_SVM


class OutputWeightedSVM(_CostSensitiveSVM):
    """OW-SVM: weighs each probability by its class's row sum of `costs`, which can change after fitting."""

    _method = OW_SVM


class MetaCostSVM(_CostSensitiveSVM):
    """MC-SVM: fits again to the B-SVM's verdicts, so its costs are fixed and its probabilities are theirs."""

    _method = MC_SVM


def _positive_vector(values: ArrayLike | None, name: str, length: int) -> np.ndarray:
    """`length` numbers, none negative and not all zero; all 1 if not given."""
    if values is None:
        return np.ones(length)
    vector = check_array(values, dtype=np.float64, ensure_2d=False, ensure_non_negative=True, input_name=name)
    if vector.shape != (length,):
        raise ValueError(f"{name} must have the shape {(length,)}, not {vector.shape}")
    if not vector.any():
        raise ValueError(f"{name} must hold a weight that is not zero")
    return vector


def _class_index(label: Any) -> int:
    if label in CLASSES:
        return CLASSES.index(label)
    if label not in range(len(CLASSES)):
        raise ValueError(f"a CostMatrix has no class {label!r}; give the costs as an array")
    return int(label)


def _scaled_gamma(sample: Sample, centre: np.ndarray) -> float:
    """SVC's 1 / (features * X.var()), counting each row by its weight."""
    points = sample.points + centre
    mean = np.average(points.mean(axis=1), weights=sample.weights)
    variance = np.average(((points - mean) ** 2).sum(axis=1), weights=sample.weights)
    return float(1 / variance) if variance else 1.0
