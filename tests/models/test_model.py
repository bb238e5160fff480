import numpy as np
import pytest

from featurize.schema import COLUMNS, SNAPSHOT
from models.classes import DOS, NORMAL, PROBE, R2L, U2R
from models.costs import CUP_COSTS, CostMatrix
from models.errors import CostError
from models.explain import explain, word_reason
from models.model_file import load_model
from models.svm.encoding import encode
from models.verdicts import Verdicts
from tests.support.learning import labelled_snapshots, reference_probabilities, small_model

ANY_ERROR = 1 - np.eye(5)
SNAPSHOTS, ACTUAL = labelled_snapshots(seed=1)
PROBABILITIES = np.random.default_rng(0).dirichlet(np.full(5, 0.3), 5000).astype(np.float32)
UNEVEN = CostMatrix(np.random.default_rng(1).lognormal(0, 1, (5, 5)) * ANY_ERROR, "uneven.csv")


def test_rows_are_scored_as_the_reference_scores_them():
    model = small_model()
    expected = reference_probabilities(model.machine, encode(model.inputs, SNAPSHOTS))
    assert np.allclose(model.probabilities(SNAPSHOTS), expected, rtol=0, atol=1e-4)


def test_rows_can_be_many_none_or_chosen():
    model, expected = small_model(), small_model().probabilities(SNAPSHOTS)
    assert np.array_equal(model.probabilities(np.tile(SNAPSHOTS, 40)), np.tile(expected, (40, 1)))
    assert np.array_equal(model.probabilities(SNAPSHOTS, np.array([400, 3])), expected[[400, 3]])
    assert model.decide(model.probabilities(SNAPSHOTS[:0])).shape == (0,)
    with pytest.raises(IndexError):
        model.probabilities(SNAPSHOTS, np.array([len(SNAPSHOTS)]))


def test_b_svm_takes_the_least_risk():
    verdicts = small_model().decide(PROBABILITIES, UNEVEN)
    assert np.array_equal(verdicts, UNEVEN.risks(PROBABILITIES).argmin(axis=1))
    assert (verdicts != small_model().decide(PROBABILITIES, CostMatrix(UNEVEN.values.T))).mean() > 0.1


def test_equal_costs_give_the_most_probable_class_and_a_tie_is_normal():
    model, costs = small_model(), CostMatrix(ANY_ERROR)
    assert np.array_equal(model.decide(PROBABILITIES, costs), PROBABILITIES.argmax(axis=1))
    assert model.decide(np.array([[0.5, 0.5, 0, 0, 0]], np.float32), costs) == [NORMAL]


def test_dearer_misses_never_unflag_a_row():
    flagged = np.zeros(len(PROBABILITIES), bool)
    for price in (0.1, 1, 10, 100):
        values = UNEVEN.values.copy()
        values[:, NORMAL] *= price
        before, flagged = flagged, small_model().decide(PROBABILITIES, CostMatrix(values)) != NORMAL
        assert (flagged >= before).all()
        assert flagged.sum() > before.sum()


def test_ow_svm_weighs_each_class_by_the_cost_of_mistaking_it():
    expected = (PROBABILITIES * UNEVEN.values.sum(axis=1)).argmax(axis=1)
    assert np.array_equal(small_model("ow-svm").decide(PROBABILITIES, UNEVEN), expected)


def test_mc_svm_keeps_to_its_own_costs():
    model = small_model("mc-svm")
    assert model.costs_in_force(None) == model.costs_in_force(CostMatrix(CUP_COSTS.values)) == CUP_COSTS
    assert np.array_equal(model.decide(PROBABILITIES), PROBABILITIES.argmax(axis=1))
    with pytest.raises(CostError, match=r"uneven\.csv: .* costs are fixed at training"):
        model.costs_in_force(UNEVEN)


def example(label):
    """A row of this class that the model is sure of."""
    return SNAPSHOTS[small_model().probabilities(SNAPSHOTS)[:, label].argmax()]


@pytest.mark.parametrize(
    ("label", "column"),
    [(DOS, "count"), (PROBE, "diff_srv_rate"), (U2R, "root_shell"), (R2L, "num_failed_logins")],
)
def test_an_explanation_names_the_column_that_marks_the_class(label, column):
    named = [reason.column for reason in explain(small_model(), example(label), label)]
    assert column in named
    assert not {"root_shell", "num_failed_logins"} & set(named) - {column}


def test_an_explanation_is_in_words_and_real_units():
    row = example(DOS).copy()
    row["count"] = 412
    reasons = explain(small_model(), row, DOS)
    assert ("count", 412, "412 connections to this host in 2 s") in reasons
    assert ("flag", COLUMNS["flag"].names.index("S0"), "flag S0") in reasons


@pytest.mark.parametrize(
    ("column", "value", "words"),
    [
        ("hot", 1, "1 access to system files, programs or attack strings"),
        ("hot", 2, "2 accesses to system files, programs or attack strings"),
        ("pair_ports_2s", 1, "1 port on one host in 2 s"),
        ("wrong_fragment", 1, "1 overlapping or illegal fragment"),
        ("duration", 1.0, "lasted 1.0 s"),
        ("root_shell", 1, "a root shell was obtained"),
    ],
)
def test_a_count_of_one_is_singular(column, value, words):
    assert word_reason(COLUMNS[column], value).words == words


def snapshots_at(*steps):
    """Each step is (slot, what the snapshot resembles, its true flags)."""
    snapshots = np.array([example(label) for _, label, _ in steps], SNAPSHOT)
    snapshots["slot"] = [slot for slot, _, _ in steps]
    for flag in ("first", "changed", "final"):
        snapshots[flag] = [flag in flags for _, _, flags in steps]
    return snapshots


@pytest.mark.parametrize("batch", [1, 2, 7])
def test_the_first_snapshot_that_flags_a_connection_stands(batch):
    snapshots = snapshots_at(
        (0, NORMAL, "first changed"),
        (1, NORMAL, "first changed"),
        (0, R2L, "changed"),
        (1, DOS, "final"),  # not changed, so not scored
        (0, DOS, "changed"),
        (0, NORMAL, "changed final"),
        (0, NORMAL, "first changed final"),
    )
    verdicts = Verdicts(small_model(), None)
    parts = [verdicts.score(snapshots[start : start + batch]) for start in range(0, len(snapshots), batch)]
    probabilities, classes, newly_flagged, latest = (
        np.concatenate(each) for each in zip(*parts, strict=True)
    )
    assert classes.tolist() == [NORMAL, NORMAL, R2L, NORMAL, R2L, R2L, NORMAL]
    assert np.flatnonzero(newly_flagged).tolist() == [2]
    assert np.array_equal(probabilities, small_model().probabilities(snapshots)[[0, 1, 2, 1, 2, 2, 6]])
    assert np.array_equal(latest, small_model().probabilities(snapshots)[[0, 1, 2, 1, 4, 5, 6]])


def test_new_costs_apply_to_a_score_that_stands():
    verdicts = Verdicts(small_model(), None)
    assert not verdicts.score(snapshots_at((0, NORMAL, "first changed"))).newly_flagged.any()
    verdicts.costs = CostMatrix(ANY_ERROR * [1e9, 1, 1, 1, 1])
    assert verdicts.score(snapshots_at((0, NORMAL, "final"))).newly_flagged.all()


@pytest.mark.parametrize("model", [small_model(), load_model("default")], ids=["small", "default"])
def test_snapshots_share_a_score_only_if_their_inputs_are_equal(model):
    snapshots, random = SNAPSHOTS[:1].repeat(4000), np.random.default_rng(0)
    snapshots["flow_id"] = np.arange(len(snapshots))
    for row, name in enumerate(random.choice(model.columns, len(snapshots))):
        is_wide = SNAPSHOT[name].itemsize > 1
        snapshots[name][row] = random.choice([0, 1, 2, 9, 300, 65_534, 65_535] if is_wide else [0, 1])
    kept, alike = model.repeats.find(snapshots, np.arange(len(snapshots)))
    encoded = encode(model.inputs, snapshots)
    assert np.array_equal(encoded[kept][alike], encoded)
    assert len(kept) < len(snapshots) / 3
