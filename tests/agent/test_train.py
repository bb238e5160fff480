import pytest

from agent.cli.main import run
from featurize.schema import KDD_COLUMNS
from models.costs import CostMatrix, write_costs
from models.kdd import read_records
from models.model_file import load_model
from tests.support.learning import labelled_snapshots, write_kdd_file


@pytest.fixture
def data(tmp_path):
    return write_kdd_file(tmp_path / "train.csv", *labelled_snapshots())


def train(*arguments):
    return run(["train", *map(str, arguments)])


@pytest.mark.parametrize("method", ["b-svm", "ow-svm", "mc-svm"])
def test_a_kdd_file_trains_a_model_that_works_on_other_rows(method, data, tmp_path, capsys):
    assert train("--data", data, "--method", method, "--out", tmp_path / "m") == 0
    assert "300 normal, 60 dos" in capsys.readouterr().err
    model = load_model(tmp_path / "m")
    assert (model.method, set(model.columns)) == (method, {column.name for column in KDD_COLUMNS})
    assert [(source["name"], source["connections"]) for source in model.card["sources"]] == [
        ("train.csv", 480)
    ]
    fresh = read_records(write_kdd_file(tmp_path / "fresh.csv", *labelled_snapshots(seed=1)))
    assert (model.decide(model.probabilities(fresh.rows)) == fresh.classes).mean() > 0.9


def test_only_an_mc_svm_keeps_the_costs(data, tmp_path, capsys):
    costs = CostMatrix([[0 if row == column else row + 1 for column in range(5)] for row in range(5)])
    write_costs(costs, tmp_path / "costs.csv")
    for method, kept in (("mc-svm", costs), ("b-svm", None)):
        train("--data", data, "--method", method, "--costs", tmp_path / "costs.csv", "--out", tmp_path / "m")
        assert load_model(tmp_path / "m").fixed_costs == kept
        assert ("keeps no costs" in capsys.readouterr().err) == (kept is None)


@pytest.mark.parametrize(
    ("sizes", "cause"), [((0, 30, 0, 0, 0), "one class only: dos"), ((30, 30, 0, 1, 0), "u2r is too small")]
)
def test_a_failed_run_says_why_and_leaves_the_old_model(sizes, cause, tmp_path, capsys):
    data = write_kdd_file(tmp_path / "few.csv", *labelled_snapshots(sizes))
    (tmp_path / "m").write_text("old")
    assert train("--data", data, "--out", tmp_path / "m") == 1
    [line] = capsys.readouterr().err.splitlines()
    assert "few.csv" in line
    assert cause in line
    assert (tmp_path / "m").read_text() == "old"
    assert {path.name for path in tmp_path.iterdir()} == {"few.csv", "m"}


def test_the_model_never_replaces_its_data(data):
    before = data.read_bytes()
    assert train("--data", data, "--out", data) == 2
    assert data.read_bytes() == before
