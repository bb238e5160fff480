"""The three cost-sensitive methods. Each is the least-risk rule, under a matrix derived from the costs."""

import numpy as np

from featurize.jit import compiled, helper

METHODS = B_SVM, OW_SVM, MC_SVM = ("b-svm", "ow-svm", "mc-svm")


def decision_matrix(method: str, costs: np.ndarray) -> np.ndarray:
    """The matrix, [actual, predicted] like `costs`, whose least-risk class is the method's verdict."""
    any_error = 1 - np.eye(len(costs))
    if method == OW_SVM:
        # Charging W(j) for any error on class j leaves the largest P(j) W(j) with the least risk.
        return any_error * costs.sum(axis=1, keepdims=True)
    # MC-SVM's costs went into its training labels, so it takes the most probable class.
    return any_error if method == MC_SVM else np.array(costs, np.float64, order="C")


def decide(method: str, probabilities: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """(rows, classes) -> the index of each row's verdict."""
    if probabilities.shape[1:] != (len(costs),):
        raise ValueError(f"probabilities shaped {probabilities.shape} do not fit {len(costs)} classes")
    verdicts = np.empty(len(probabilities), np.int64)
    _decide_rows(np.require(probabilities, requirements=("C", "W")), decision_matrix(method, costs), verdicts)
    return verdicts


@compiled
def _decide_rows(probabilities: np.ndarray, matrix: np.ndarray, verdicts: np.ndarray) -> None:
    for row in range(len(probabilities)):
        verdicts[row] = least_risk(probabilities[row], matrix)


@helper
def least_risk(probabilities: np.ndarray, matrix: np.ndarray) -> int:
    """Risks are summed in float64. A tie goes to the earlier class, and so to normal."""
    best, least = 0, np.inf
    for predicted in range(len(matrix)):
        risk = 0.0
        for actual in range(len(matrix)):
            risk += probabilities[actual] * matrix[actual, predicted]
        if risk < least:
            best, least = predicted, risk
    return best
