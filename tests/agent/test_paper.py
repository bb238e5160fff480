import csv
from functools import partial

import numpy as np
import pytest
from sklearn.svm import SVC

from agent.cli.main import run
from models.classes import NORMAL, U2R
from models.paper import experiment
from models.paper.experiment import Design, cost_matrix, draw_pool, draw_sets, votes
from models.svm.fitting import machine_from_svc
from tests.support.learning import labelled_snapshots, write_kdd_file

SMALL = partial(Design, pool=(300, 60, 60, 20, 40), each_set=(120, 20, 20, 5, 10), sets=2)


@pytest.fixture
def data(tmp_path):
    return str(write_kdd_file(tmp_path / "kdd.csv", *labelled_snapshots()))


def test_the_command_writes_the_table_and_five_figures(data, tmp_path, monkeypatch):
    monkeypatch.setattr(experiment, "Design", SMALL)
    for folder in ("first", "again"):
        assert run(["paper", "--data", data, "--out", str(tmp_path / "new" / folder)]) == 0
    first, again = ((tmp_path / "new" / folder / "results.csv").read_text() for folder in ("first", "again"))
    assert first == again
    assert first.startswith("method,k,error_rate,false_alarm_rate,miss_rate,u2r_error_rate,average_cost\n")
    rows = list(csv.DictReader(first.splitlines()))
    methods = ("svm", "ow-svm", "b-svm", "mc-svm")
    assert [(row["method"], int(row["k"])) for row in rows] == [(m, k) for m in methods for k in range(1, 9)]
    assert len({row["error_rate"] for row in rows if row["method"] == "svm"}) == 1
    assert all(float(row["error_rate"]) < 0.5 for row in rows)
    assert [path.read_bytes()[:4] for path in tmp_path.glob("new/first/*.png")] == [b"\x89PNG"] * 5


def test_too_small_a_file_is_named(data, tmp_path, capsys):
    assert run(["paper", "--data", data, "--out", str(tmp_path / "out")]) == 1
    assert "kdd.csv: the experiment draws 20,000 normal rows, and there are 300" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_sets_are_normalised_disjoint_and_of_the_stated_sizes():
    random = np.random.default_rng(0)
    pool = draw_pool(*labelled_snapshots((400, 80, 80, 30, 50)), SMALL(), random)
    assert np.allclose([pool.points.min(axis=0), 1 - pool.points.max(axis=0)], 0, atol=1e-6)
    training, test = draw_sets(pool.labels, SMALL(), random)
    assert not set(training) & set(test)
    assert (
        tuple(np.bincount(pool.labels[training])) == tuple(np.bincount(pool.labels[test])) == SMALL().each_set
    )


def test_it_is_missing_the_rare_class_that_costs_most():
    costs = cost_matrix(np.ones((5, 5)), Design().each_set, k=8).values
    assert costs[U2R, NORMAL] == pytest.approx(250 ** (1 / 3))
    assert costs[NORMAL, U2R] == pytest.approx(250 ** (-1 / 3))
    assert not costs.diagonal().any()


def test_the_plain_svm_votes_as_libsvm_does():
    random = np.random.default_rng(0)
    svc = SVC(gamma=1.0).fit(random.normal(size=(100, 2)), np.arange(100) % 5)
    points = random.normal(size=(200, 2))
    assert np.array_equal(votes(machine_from_svc(svc), points), svc.predict(points))
