import numpy as np
import pytest

from featurize.schema import SNAPSHOT
from models.classes import DOS, NORMAL, PROBE, UNLABELLED
from models.svm.calibration import fit_curve
from models.svm.inputs import columns_of
from models.training.examples import EXAMPLE_ROW, load_examples, save_examples, select_examples
from models.training.scales import learn_scales


def scan(ports):
    snapshots = np.zeros(ports, SNAPSHOT)
    snapshots["first"] = True
    snapshots["flow_id"] = snapshots["src_failed_ports_1h"] = np.arange(1, ports + 1)
    return snapshots


def test_every_labelled_row_counts_but_an_attacks_opening_weighs_little():
    attack = select_examples(scan(50), np.full(50, PROBE), "scan")
    opening = attack.rows["src_failed_ports_1h"] < 4
    assert attack.frequencies.sum() == 50
    assert 0 < attack.weights[opening].sum() < 0.01 * attack.weights.sum()
    assert len(select_examples(scan(50), np.full(50, UNLABELLED), "").rows) == 0


def test_a_flood_of_any_length_is_one_example_that_weighs_as_much_as_a_single_packet_attack():
    flood = np.zeros(100_000, SNAPSHOT)
    flood["land"] = flood["first"] = 1
    many, one = (select_examples(flood[:count], np.full(count, DOS), "") for count in (100_000, 1))
    assert len(many.rows) == 1
    assert many.weights == pytest.approx(one.weights)


def test_examples_survive_saving_and_hold_no_addresses(tmp_path):
    examples = select_examples(scan(50), np.full(50, NORMAL), "scan")
    save_examples(examples, tmp_path / "examples")
    loaded = load_examples(tmp_path / "examples")
    assert loaded.rows.tolist() == examples.rows.tolist()
    assert loaded.groups.tolist() == examples.groups.tolist()
    assert np.allclose([loaded.weights, loaded.frequencies], [examples.weights, examples.frequencies])
    assert not {"src_ip", "dest_ip", "src_port", "dest_port", "start"} & set(EXAMPLE_ROW.names)


def test_scales_keep_the_column_that_tells_and_doubt_attack_rows_that_show_nothing():
    random, rows = np.random.default_rng(0), np.zeros(4000, EXAMPLE_ROW)
    rows["src_guesses_1h"], rows["early_dst_bytes"] = np.exp(random.uniform(0, 5, (2, len(rows))))
    shows, hidden = rows["src_guesses_1h"] > 30, np.arange(len(rows)) % 50 == 0
    inputs, credences = learn_scales(rows, np.where(shows | hidden, DOS, NORMAL), np.ones(len(rows)))
    strongest = max(inputs, key=lambda each: each.weight)
    assert (strongest.column, strongest.low, strongest.high) == ("src_guesses_1h", 15, 63)
    assert set(columns_of(inputs)) <= {"src_guesses_1h", "early_dst_bytes"}
    assert np.median(credences[hidden & ~shows]) < 0.3 < 0.9 < np.median(credences[shows])


def test_a_curve_follows_the_frequencies_and_steepens_outside_the_margin():
    decisions = np.tile(np.linspace(-3, 3, 61), 2)
    log_odds = 1 + 2 * decisions + 3 * np.maximum(decisions - 1, 0)
    is_first = np.arange(len(decisions)) < 61
    frequencies = 1e6 / (1 + np.exp(np.where(is_first, -log_odds, log_odds)))
    offset, *slopes = fit_curve(decisions, is_first, frequencies)
    assert [offset, *slopes[:2]] == pytest.approx([1, 2, 2], abs=0.2)
    assert slopes[3] > 3
