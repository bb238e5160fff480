import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from models.classes import DOS, NORMAL, PROBE, R2L, U2R, UNLABELLED
from models.costs import CUP_COSTS
from models.evaluation.metrics import Confusion, Outcomes, calibration, roc_curve
from models.evaluation.results import Evaluation, LabelledScores

PAIRS = {(NORMAL, NORMAL): 4, (NORMAL, PROBE): 1, (DOS, DOS): 2, (DOS, PROBE): 1, (R2L, NORMAL): 2}
ACTUAL, PREDICTED = np.repeat(list(PAIRS), list(PAIRS.values()), axis=0).T
CONFUSION = Confusion.count(np.append(ACTUAL, UNLABELLED), np.append(PREDICTED, DOS))


def test_rates_of_a_worked_case():
    assert CONFUSION.total == 10
    assert (CONFUSION.false_alarm_rate, CONFUSION.miss_rate, CONFUSION.error_rate) == (1 / 5, 2 / 5, 4 / 10)
    attack = CONFUSION.attack
    assert attack == Outcomes(true_positives=3, false_negatives=2, false_positives=1, true_negatives=4)
    assert (attack.recall, attack.precision, attack.accuracy, attack.f_measure) == (
        3 / 5,
        3 / 4,
        7 / 10,
        2 / 3,
    )
    assert CONFUSION.outcomes(DOS) == Outcomes(2, 1, 0, 7)


def test_average_cost_reads_the_matrix_the_right_way_round():
    # Transposed, these would cost 1 + 2 + 2 * 2.
    assert CONFUSION.average_cost(CUP_COSTS) == (1 + 1 + 2 * 4) / 10


def test_a_class_with_no_rows_has_undefined_figures():
    absent = CONFUSION.outcomes(U2R)
    assert (absent.recall, absent.precision, absent.f_measure) == (None, None, None)
    assert absent.false_positive_rate == 0
    assert roc_curve(ACTUAL == U2R, PREDICTED) is None


def test_tied_scores_share_a_point_of_the_roc_curve():
    roc = roc_curve(np.array([True, True, False, False]), np.array([0.9, 0.5, 0.5, 0.1]))
    assert roc.false_positive_rates.tolist() == [0, 0, 0.5, 1]
    assert roc.recalls.tolist() == [0, 0.5, 1, 1]
    assert roc.auc == 3.5 / 4


def test_auc_agrees_with_scikit_learn_and_survives_thinning():
    generator = np.random.default_rng(0)
    is_positive = generator.random(20_000) < 0.3
    scores = generator.normal(is_positive).round(2)
    roc = roc_curve(is_positive, scores)
    assert roc.auc == pytest.approx(roc_auc_score(is_positive, scores), abs=1e-12)
    assert len(roc.thinned().recalls) <= 200
    assert roc.thinned().auc == pytest.approx(roc.auc, abs=0.001)


def test_calibration_compares_each_band_with_its_share_of_attacks():
    low, high = calibration(np.array([False, False, True, False]), np.array([0.02, 0.04, 0.75, 0.85]))
    assert (low.connections, low.expected_share, low.actual_share) == (2, pytest.approx(0.03), 0)
    assert (high.connections, high.expected_share, high.actual_share) == (2, pytest.approx(0.8), 0.5)


def test_expected_errors_sum_over_passed_and_flagged_connections():
    probabilities = np.array([[0.9, 0.1, 0, 0, 0], [0.8, 0.1, 0.1, 0, 0], [0.25, 0.75, 0, 0, 0]])
    scored = LabelledScores(probabilities, np.array([NORMAL, NORMAL, DOS]), np.array([NORMAL, DOS, DOS]))
    evaluation = Evaluation("model", "b-svm", CUP_COSTS, [], scored, 0, {}, {}, {}, [], None)
    assert evaluation.expected_misses == pytest.approx(0.1 + 0.2)
    assert evaluation.expected_false_alarms == pytest.approx(0.25)
