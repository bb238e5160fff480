import numpy as np

from featurize.schema import SNAPSHOT
from models.classes import DOS, NORMAL, PROBE, UNLABELLED
from models.training.examples import EXAMPLE_COLUMNS, load_examples, save_examples, select_examples


def scan(ports):
    snapshots = np.zeros(ports, SNAPSHOT)
    snapshots["failed"] = snapshots["slight"] = snapshots["src_packets"] = 1
    snapshots["pair_failed_ports_60s"] = np.arange(1, ports + 1)
    return snapshots


def test_an_attacks_opening_is_left_out_but_the_same_rows_teach_as_normal():
    attack = select_examples(scan(50), np.full(50, PROBE), "scan")
    ordinary = select_examples(scan(50), np.full(50, NORMAL), "scan")
    assert attack.rows["pair_failed_ports_60s"].min() == 9
    assert ordinary.rows["pair_failed_ports_60s"].min() == 1


def test_unlabelled_rows_and_replies_never_teach_an_attack():
    replies = scan(50)
    replies["src_packets"] = 0
    assert len(select_examples(replies, np.full(50, PROBE), "").rows) == 0
    assert len(select_examples(scan(50), np.full(50, UNLABELLED), "").rows) == 0


def test_a_flood_of_any_length_is_one_example_that_weighs_as_much_as_a_single_packet_attack():
    flood = np.zeros(100_000, SNAPSHOT)
    flood["land"] = flood["src_packets"] = 1
    many, one = (select_examples(flood[:count], np.full(count, DOS), "") for count in (100_000, 1))
    assert len(many.rows) == 1
    assert many.weights.tolist() == one.weights.tolist()


def test_examples_survive_saving_and_hold_no_addresses(tmp_path):
    examples = select_examples(scan(50), np.full(50, NORMAL), "scan", weight=2)
    save_examples(examples, tmp_path / "examples")
    loaded = load_examples(tmp_path / "examples")
    assert loaded.rows.tolist() == examples.rows.tolist()
    assert loaded.groups.tolist() == examples.groups.tolist()
    assert np.allclose(loaded.weights, examples.weights)
    assert not {"src_ip", "dest_ip", "src_port", "dest_port", "start"} & set(EXAMPLE_COLUMNS)
