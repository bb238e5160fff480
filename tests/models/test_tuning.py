from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from scipy.stats import binom

from models.classes import DOS, NORMAL
from models.costs import CUP_COSTS, CostMatrix, read_costs, write_costs
from models.errors import DataError, ModelError
from models.evaluation.tuning import (
    ScoredSnapshots,
    connections_needed,
    false_alarms_allowed,
    scale_costs,
    trade_off,
    tune,
)
from models.model_file import load_model

MODEL = load_model("kdd99")


def random_probabilities(generator, count):
    attack = 1 / (1 + np.exp(generator.normal(4, 3, count)))
    split = generator.dirichlet(np.ones(4), count)
    return np.column_stack([1 - attack, attack[:, None] * split]).astype(np.float32)


def normal_connections(probabilities):
    """From probabilities of shape (connections, snapshots, 5)."""
    connections, snapshots, _ = probabilities.shape
    owners = np.repeat(np.arange(connections), snapshots)
    return ScoredSnapshots(probabilities.reshape(-1, 5), owners, np.full(connections, NORMAL))


@pytest.mark.parametrize(
    ("method", "kinds", "snapshots"),
    [("b-svm", 5000, 1), ("b-svm", 40, 1), ("b-svm", 2000, 3), ("ow-svm", 5000, 1)],
    ids=["distinct scores", "tied scores", "several snapshots", "ow-svm"],
)
def test_the_limit_is_exceeded_no_more_often_than_the_confidence_allows(tmp_path, method, kinds, snapshots):
    generator, model = np.random.default_rng(kinds), replace(MODEL, method=method)
    limit, trials = 0.1, 200
    population = random_probabilities(generator, kinds * snapshots).reshape(kinds, snapshots, 5)
    true_rates = []
    for _ in range(trials):
        sample = normal_connections(population[generator.integers(kinds, size=300)])
        write_costs(tune(model, sample, CUP_COSTS, limit).costs, tmp_path / "tuned.csv")
        verdicts = model.decide(population.reshape(-1, 5), read_costs(tmp_path / "tuned.csv"))
        true_rates.append((verdicts != NORMAL).reshape(kinds, snapshots).any(axis=1).mean())
    assert (np.array(true_rates) > limit).sum() <= binom.ppf(0.99, trials, 0.05)
    assert np.mean(true_rates) > limit / 2


@pytest.mark.parametrize("limit", [0.002, 0.3])
def test_tuning_uses_the_whole_allowance(limit):
    snapshots = normal_connections(random_probabilities(np.random.default_rng(1), 4000)[:, None])
    allowed = false_alarms_allowed(4000, limit)
    assert binom.cdf(allowed, 4000, limit) <= 0.05 < binom.cdf(allowed + 1, 4000, limit)
    assert 0.99 * allowed <= tune(MODEL, snapshots, CUP_COSTS, limit).confusion.false_alarms <= allowed


def test_too_little_data_says_how_much_is_needed():
    assert connections_needed(0.005) == 598
    probabilities = random_probabilities(np.random.default_rng(2), 598)[:, None]
    assert tune(MODEL, normal_connections(probabilities), CUP_COSTS, 0.005).confusion.false_alarms == 0
    with pytest.raises(DataError, match=r"at least 598 normal connections.*there are 597"):
        tune(MODEL, normal_connections(probabilities[1:]), CUP_COSTS, 0.005)


def test_a_limit_that_no_costs_can_meet_is_refused():
    certain_attacks = np.tile(np.eye(5, dtype=np.float32)[DOS], (100, 1, 1))
    with pytest.raises(DataError, match="100 normal connections stay flagged"):
        tune(MODEL, normal_connections(certain_attacks), CUP_COSTS, 0.1)


def test_fixed_costs_cannot_be_tuned():
    model = replace(MODEL, method="mc-svm", fixed_costs=CUP_COSTS)
    snapshots = normal_connections(random_probabilities(np.random.default_rng(3), 100)[:, None])
    assert trade_off(model, snapshots, CUP_COSTS) == []
    with pytest.raises(ModelError, match="fixed at training"):
        tune(model, snapshots, CUP_COSTS, 0.1)


@pytest.mark.parametrize("method", ["b-svm", "ow-svm"])
def test_a_higher_scale_flags_everything_that_a_lower_one_does(method):
    generator, model = np.random.default_rng(4), replace(MODEL, method=method)
    probabilities, costs = random_probabilities(generator, 2000), CostMatrix(generator.random((5, 5)))
    flagged = [model.decide(probabilities, scale_costs(costs, s)) != NORMAL for s in np.logspace(-6, 6, 100)]
    assert all((higher >= lower).all() for lower, higher in pairwise(flagged))
    assert flagged[0].mean() < 0.01 and flagged[-1].mean() > 0.99
