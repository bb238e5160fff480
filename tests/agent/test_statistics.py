"""The sensor's own estimates of its misses and false alarms."""

import numpy as np
import pytest

from agent.statistics import Statistics
from models.verdicts import SnapshotScores
from tests.support.flagged import connections, spread


def sums_of(rows, batch=1000, hindsight=0.0):
    sums = Statistics(lambda: hindsight)
    for start in range(0, len(rows), batch):
        part = rows[start : start + batch]
        probabilities = part["probabilities"].copy()
        verdicts = probabilities.argmax(axis=1).astype(np.uint8)
        sums.add_records(
            part["snapshot"], SnapshotScores(probabilities, verdicts, verdicts > 0, probabilities)
        )
    return sums


def test_lone_flagged_connections_each_add_their_chance_of_being_normal():
    sums = sums_of(connections(60 * np.arange(10), "probe", confidence=0.8))
    assert (sums.expected_false_alarms, sums.expected_misses) == pytest.approx((2, 0))


@pytest.mark.parametrize("batch", [1, 2, 1000])
def test_the_nth_flagged_in_a_minute_has_n_times_the_odds_of_being_hostile(batch):
    sums = sums_of(connections([0, 1, 2, 60], "probe", confidence=0.8), batch)
    assert sums.expected_false_alarms == pytest.approx(1 / 5 + 1 / 9 + 1 / 13 + 1 / 5)


def test_a_flood_adds_few_false_alarms():
    assert sums_of(connections(spread(100_000, 10), "dos", confidence=0.99)).expected_false_alarms < 1


def test_misses_are_the_passed_connections_chances_and_what_incidents_reveal():
    rows = [connections([0], "probe", confidence=1), connections(1 + spread(50, 5), "r2l", confidence=0.1)]
    sums = sums_of(np.concatenate(rows), hindsight=3)
    assert (sums.expected_misses, sums.expected_false_alarms) == pytest.approx((5 + 3, 0))


@pytest.mark.parametrize("batch", [1, 1000])
def test_a_passed_connection_counts_a_fifth_after_a_minute_with_nothing_flagged(batch):
    rows = [connections([0], "probe", confidence=1), connections([30, 90], "r2l", confidence=0.1)]
    assert sums_of(np.concatenate(rows), batch).expected_misses == pytest.approx(0.1 + 0.02)


def test_a_connection_counts_once_however_often_it_is_scored():
    sums = sums_of(connections(60 * np.arange(10), "dos", confidence=0.8, as_one=True))
    assert (sums.connections.sum(), sums.expected_false_alarms) == pytest.approx((1, 0.2))
