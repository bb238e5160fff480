from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.svm import SVC

from models.svm.fitting import machine_from_svc
from models.svm.machine import Machine
from tests.support.learning import reference_probabilities


def fitted(classes):
    points, labels = make_classification(
        301, 7, n_informative=5, n_classes=classes, n_clusters_per_class=1, random_state=classes
    )
    points = points.astype(np.float32)
    return SVC(C=10, gamma=0.1, decision_function_shape="ovo").fit(points, labels), points


def with_log_odds(log_odds, classes):
    """A machine, and a point for each row of `log_odds` at which it gives those pairwise log odds."""
    points = 10.0 * np.arange(len(log_odds))[:, None]
    zeros = np.zeros(log_odds.shape[1])
    return Machine(tuple(range(classes)), 1.0, points, log_odds, zeros, zeros + 1, zeros), points


@pytest.mark.parametrize("classes", [2, 3, 5, 8])
def test_decision_values_are_scikit_learns(classes):
    svc, points = fitted(classes)
    expected = -svc.decision_function(points)[:, None] if classes == 2 else svc.decision_function(points)
    assert np.allclose(machine_from_svc(svc).decisions(points), expected, rtol=0, atol=5e-5)


@pytest.mark.parametrize("classes", [2, 3, 5, 8])
@pytest.mark.parametrize("slope", [1, 8])
def test_probabilities_match_a_float64_reference(classes, slope):
    svc, points = fitted(classes)
    machine = machine_from_svc(svc)
    machine = replace(
        machine,
        slopes=machine.slopes * slope,
        offsets=np.linspace(-1, 2, len(machine.pairs)),
        bends=np.array([0.5, -0.25, 1]),
    )
    probabilities = machine.probabilities(points, classes)
    assert np.allclose(probabilities, reference_probabilities(machine, points), rtol=0, atol=1e-4)
    assert np.allclose(probabilities.sum(axis=1), 1, rtol=0, atol=1e-6)


@pytest.mark.parametrize("shift", [0, 3, 10_000])
def test_sparse_columns_and_columns_far_from_zero_keep_their_precision(shift):
    svc, points = fitted(3)
    points[:, :4] *= np.abs(points[:, :4]) > 1.5
    points[:, 5] += shift
    machine = machine_from_svc(svc.fit(points, np.arange(len(points)) % 3))
    assert np.allclose(machine.decisions(points), svc.decision_function(points), rtol=0, atol=1e-4)


@pytest.mark.parametrize("favourite", range(5))
def test_consistent_pairs_give_back_even_tiny_probabilities(favourite):
    truth = np.roll([0.99, 0.009, 0.0009, 0.00009, 0.00001], favourite)
    first, second = np.triu_indices(5, 1)
    machine, points = with_log_odds(np.log(truth[first] / truth[second])[None], 5)
    assert np.allclose(machine.probabilities(points, 5)[0], truth, rtol=0.01, atol=0)


def awkward_log_odds(classes, random, rows=1000):
    """Pairs that contradict each other, and pairs that agree so well that the system is singular."""
    first, second = np.triu_indices(classes, 1)
    strengths = random.uniform(-40, 40, (rows, classes)) * random.choice([0, 0.01, 1], (rows, classes))
    noise = random.uniform(-40, 40, (rows, len(first))) * (
        random.random((rows, len(first))) < random.random((rows, 1))
    )
    return strengths[:, first] - strengths[:, second] + noise


@pytest.mark.parametrize("classes", [2, 3, 5, 12])
def test_any_pairwise_odds_couple_to_the_reference(classes):
    machine, points = with_log_odds(awkward_log_odds(classes, np.random.default_rng(0)), classes)
    probabilities = machine.probabilities(points, classes)
    assert (probabilities > 0).all()
    assert np.allclose(probabilities, reference_probabilities(machine, points), rtol=0, atol=5e-6)


def test_pivots_that_rounding_would_wipe_out_do_not_overflow():
    machine, points = with_log_odds(
        np.array(
            [
                [2.8, 10.7, 20.0, 20.0, 7.8, 20.0, 20.0, 20.0, 17.9, -17.2],
                [7.4, 10.7, 20.0, 18.6, 3.3, 20.0, 11.2, 20.0, 7.9, -20.0],
            ]
        ),
        5,
    )
    assert np.allclose(machine.probabilities(points, 5), reference_probabilities(machine, points), atol=1e-5)


@pytest.mark.parametrize("size", [1, 7, 32, 33, 100])
def test_the_batch_does_not_change_a_single_bit(size):
    svc, points = fitted(5)
    machine = machine_from_svc(svc)
    parts = [machine.probabilities(points[start : start + size], 5) for start in range(0, len(points), size)]
    assert np.array_equal(np.vstack(parts), machine.probabilities(points, 5))


def test_the_wrong_number_of_inputs_is_refused():
    svc, points = fitted(3)
    with pytest.raises(ValueError, match="the machine's inputs"):
        machine_from_svc(svc).probabilities(points[:, :-1], 3)
