from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from models.classes import CLASSES, DOS, NORMAL, PROBE, U2R, UNLABELLED
from models.costs import CostMatrix
from models.errors import DataError
from models.model_file import model_bytes
from models.svm.calibration import fit_sigmoid
from models.svm.fitting import SvmSettings, fit_machine
from models.svm.sample import Sample, balance_weights, deal_folds, merge_duplicates, thinned_weights
from models.training.trainer import train_model
from tests.support.learning import RECIPE, labelled_snapshots, small_model

SNAPSHOTS, ACTUAL = labelled_snapshots()
FRESH, FRESH_ACTUAL = labelled_snapshots(seed=1)
PRIORS = dict(zip(CLASSES, (0.9, 0.04, 0.03, 0.01, 0.02), strict=True))


def two_bells(count, seed=0):
    """Unit normal distributions at +1 and -1, whose true log odds are 2x."""
    labels = np.arange(count) % 2
    points = np.random.default_rng(seed).normal(1 - 2 * labels)[:, None].astype(np.float32)
    return Sample(points, labels, np.ones(count))


@pytest.mark.parametrize("method", ["b-svm", "ow-svm", "mc-svm"])
def test_each_method_learns_every_class(method):
    model = small_model(method)
    verdicts = model.decide(model.probabilities(FRESH))
    assert all((verdicts[label == FRESH_ACTUAL] == label).mean() >= 0.8 for label in range(5))


def test_the_same_rows_in_any_order_give_the_same_file():
    order = np.random.default_rng(0).permutation(len(SNAPSHOTS))
    assert model_bytes(train_model(SNAPSHOTS[order], ACTUAL[order], RECIPE)) == model_bytes(small_model())


def test_a_weight_is_so_many_copies_and_unlabelled_rows_are_none():
    copies = np.arange(len(SNAPSHOTS)) % 3
    weighted = train_model(
        SNAPSHOTS, np.where(copies, ACTUAL, UNLABELLED), RECIPE, weights=np.maximum(copies, 1)
    )
    repeated = train_model(SNAPSHOTS.repeat(copies), ACTUAL.repeat(copies), RECIPE)
    assert np.array_equal(weighted.probabilities(FRESH), repeated.probabilities(FRESH))


@pytest.mark.parametrize("priors", [(0.5, 0.5), (0.9, 0.1)])
@pytest.mark.parametrize("shortcuts", [{}, {"rows_per_class": 300, "max_vectors": 8}])
def test_probabilities_are_calibrated_to_the_priors(priors, shortcuts):
    machine = fit_machine(
        two_bells(1500), SvmSettings(C=0.1, gamma=0.1, **shortcuts), 2, np.array(priors)
    ).machine
    points = np.linspace(-1.5, 1.5, 7)[:, None]
    truth = expit(2 * points[:, 0] + np.log(priors[0] / priors[1]))
    assert np.allclose(machine.probabilities(points, 2)[:, 0], truth, atol=0.07)


def test_calibration_is_not_fooled_by_an_svm_that_memorises():
    noise = replace(two_bells(300), points=np.random.default_rng(0).normal(size=(300, 6)).astype(np.float32))
    machine = fit_machine(noise, SvmSettings(C=100, gamma=1), 2).machine
    assert ((machine.decisions(noise.points)[:, 0] > 0) == (noise.labels == 0)).all()
    assert machine.probabilities(noise.points, 2).max() < 0.7


def test_calibration_holds_out_groups_whole():
    random = np.random.default_rng(0)
    groups = np.arange(600) // 10
    points = (random.normal(size=(60, 6))[groups] + random.normal(0, 0.01, (600, 6))).astype(np.float32)
    by_row, by_group = (
        fit_machine(Sample(points, groups % 2, np.ones(600), each), SvmSettings(), 2).held_out[
            np.arange(600), groups % 2
        ]
        for each in (None, groups)
    )
    assert by_row.mean() > 0.95
    assert by_group.mean() < 0.65


def test_the_sigmoid_follows_the_weights():
    decisions, is_first = np.tile([1.0, -1.0], 2000), np.arange(4000) < 2000
    slope, offset = fit_sigmoid(decisions, is_first, np.where((decisions > 0) == is_first, 9.0, 1.0))
    assert (slope, offset) == pytest.approx((np.log(9), 0), abs=0.01)


def test_a_row_unlike_any_in_training_gets_the_priors():
    model = train_model(SNAPSHOTS, ACTUAL, replace(RECIPE, priors=PRIORS, gamma=4))
    strange = FRESH[:1].copy()
    strange["count"], strange["src_bytes"], strange["root_shell"], strange["num_failed_logins"] = (
        511,
        1e6,
        1,
        3,
    )
    assert np.allclose(model.probabilities(strange)[0], list(PRIORS.values()), atol=0.005)


def test_fewer_vectors_give_nearly_the_same_probabilities():
    full = train_model(SNAPSHOTS, ACTUAL, replace(RECIPE, max_vectors=None))
    assert len(full.machine.vectors) > 2 * len(small_model().machine.vectors)
    assert np.abs(full.probabilities(FRESH) - small_model().probabilities(FRESH)).mean() < 0.005


def test_classes_absent_from_training_get_no_probability():
    model = train_model(*labelled_snapshots((100, 0, 50, 0, 0)), replace(RECIPE, priors=PRIORS))
    probabilities = model.probabilities(FRESH)
    assert np.flatnonzero(probabilities.any(axis=0)).tolist() == [NORMAL, PROBE]
    assert set(model.decide(probabilities)) == {NORMAL, PROBE}


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ((0, 0, 0, 0, 0), "no labelled rows"),
        ((50, 0, 0, 0, 0), "one class only: normal"),
        ((50, 50, 0, 4, 0), "class u2r is too small to calibrate: it needs 5 rows and has 4"),
    ],
)
def test_too_little_data_is_explained(sizes, message):
    with pytest.raises(DataError, match=message):
        train_model(*labelled_snapshots(sizes), RECIPE)


def test_costs_that_leave_metacost_one_class_are_explained():
    costs = CostMatrix((1 - np.eye(5)) * [0, 1, 1, 1, 1], "lazy.csv")
    with pytest.raises(DataError, match=r"lazy\.csv: these costs relabel every row as normal"):
        train_model(SNAPSHOTS, ACTUAL, RECIPE, method="mc-svm", costs=costs)


@pytest.mark.parametrize(("repeats", "weights"), [(1, [1, 8]), (0.5, [1, 4]), (0, [1, 2])])
def test_duplicates_merge_within_a_class(repeats, weights):
    sample = Sample(np.zeros((5, 2), np.float32), np.array([1, 1, 0, 1, 1]), np.array([1.0, 3, 1, 2, 2]))
    assert merge_duplicates(sample, repeats).weights.tolist() == weights


def test_balancing_raises_the_light_classes():
    sample = Sample(np.zeros((3, 1)), np.array([0, 0, 1]), np.array([10.0, 6, 1]))
    assert balance_weights(sample, 0.5).weights.tolist() == [10, 6, 4]


def test_thinning_keeps_the_important_rows_and_the_total_weight():
    sample, important = two_bells(20_000), np.arange(20_000) < 100
    weights = thinned_weights(sample, np.where(important, 100.0, 1.0), 1000, seed=0)
    assert np.bincount(sample.labels, weights > 0).tolist() == [1000, 1000]
    assert (weights[important] == 1).all()
    assert np.allclose(np.bincount(sample.labels, weights), 10_000, rtol=0.1)


def test_folds_split_a_group_only_for_a_class_that_has_no_other():
    labels = np.repeat([NORMAL, DOS, NORMAL, DOS, NORMAL, U2R], 6)
    groups = np.arange(36) // 12
    folds = deal_folds(Sample(np.zeros((36, 1)), labels, np.ones(36), groups), 3, seed=0)
    assert [len(set(folds[(groups == group) & (labels != U2R)])) for group in range(3)] == [1, 1, 1]
    assert all(set(labels[folds != fold]) == {NORMAL, DOS, U2R} for fold in range(3))
