"""Adapting the default model. Most tests train on a twentieth of the bundled examples, to be quick."""

import json
import tempfile

import numpy as np
import pytest

from agent.datasets import Source, load_datasets, streaming
from agent.training import adaptation
from agent.training import site_examples as site_examples
from models.classes import NORMAL
from models.model_file import load_model
from models.training.examples import Examples, load_examples
from tests.support.command import SAMPLES, SCAN, read_csv, run_command
from tests.support.learning import labelled_snapshots, write_kdd_file
from tools.corpus.traffic.scene import Scene
from tools.corpus.traffic.tcp import Connection
from tools.corpus.traffic.wire import WHOLE, in_order, write_pcap

ORDINARY = SAMPLES / "ordinary.pcap"
ATTACKS = ("scan", "flood", "guessing")


def labelled(name):
    return "--pcap", SAMPLES / f"{name}.pcap", "--labels", SAMPLES / f"{name}.labels.csv"


def attacker(name):
    return read_csv(SAMPLES / f"{name}.labels.csv")[-1]["src_ip"]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "site.model"


@pytest.fixture
def train(capfd, out, monkeypatch):
    few = Examples(*(array[::20] for array in load_examples()))
    monkeypatch.setattr(adaptation, "load_examples", lambda: few)
    return lambda *arguments: run_command(capfd, "train", *arguments, "--out", out)


def card(path):
    return load_model(path).card["adaptation"]


def rates(capfd, model, *source):
    return json.loads(run_command(capfd, "evaluate", *source, "--model", model, "--json").out)


def test_trusted_health_checks_go_quiet_and_attacks_are_still_caught(capfd, out, tmp_path):
    scene, checks = Scene("daily checks"), tmp_path / "checks"
    monitor = scene.local()
    for index, address in enumerate(scene.subnet(60)):  # a single round, which looks like a sweep
        Connection(scene, monitor, scene.host_at(address), 5432, index / 10).open().close()
    checks.mkdir()
    for day in range(4):
        write_pcap(checks / f"{day}.pcap", in_order(scene.packets), 1_700_000_000 + day * 86_400, WHOLE)
    balancers = {alert["src_ip"] for alert in run_command(capfd, "--pcap", checks).alerts}
    assert balancers

    result = run_command(capfd, "train", "--benign", checks, SCAN, "--trust", *balancers, "--out", out)

    assert "that you vouched for" in result.out
    assert not any(address in result.out for address in balancers)
    assert run_command(capfd, "--pcap", checks, "--model", out).alerts == []
    assert card(out)["training_traffic"]["false_alarms"]["after"] < 10
    for name in ATTACKS:
        assert rates(capfd, out, *labelled(name))["miss_rate"] < 0.1
    false_alarms = card(out)["held_out"]["false_alarms"]
    assert false_alarms["after"] < false_alarms["before"] / 10


@pytest.mark.parametrize(("name", "kind"), [("scan", "probe"), ("flood", "dos"), ("guessing", "r2l")])
def test_a_hidden_attack_is_named_and_not_learned(name, kind, train, capfd, out):
    result = train("--benign", SAMPLES / f"{name}.pcap")
    assert result.status == 0
    assert f"{attacker(name)}: {kind}, " in result.out
    assert f"--trust {attacker(name)}" in result.out
    assert attacker(name) in result.err
    assert attacker(name).encode() not in out.read_bytes()
    attacks = np.sum(rates(capfd, out, *labelled(name))["confusion_matrix"][1:], axis=0)
    assert attacks[NORMAL] < 0.15 * attacks.sum()
    assert card(out)["connections_left_out"] == attacks.sum()


@pytest.mark.parametrize(
    ("src_ip", "vouches"), [("", False), ("198.18.0.0/16", False), (attacker("scan"), True)]
)
def test_only_a_label_that_names_the_host_vouches_for_it(src_ip, vouches, train, out, tmp_path):
    (tmp_path / "labels.csv").write_text(f"class,src_ip\nnormal,\nnormal,{src_ip}\n")
    result = train("--pcap", SCAN, "--labels", tmp_path / "labels.csv")
    assert ("Suspects" in result.out, card(out)["connections_left_out"] > 0) == (not vouches, not vouches)


@pytest.mark.parametrize("method", ["b-svm", "ow-svm", "mc-svm"])
def test_the_last_quarter_is_held_out_and_the_card_says_so(method, train, capfd, out):
    result = train("--benign", ORDINARY, "--method", method)
    [dataset] = load_datasets([Source((str(ORDINARY),))])
    model, connections = load_model(out), len(dataset.record_rows)
    assert (model.method, model.columns) == (method, load_model("default").columns)
    assert model.card["sources"] == [
        {
            "name": "ordinary.pcap",
            "origin": "",
            "fingerprint": dataset.fingerprint,
            "connections": connections,
        }
    ]
    assert card(out)["held_out"]["false_alarms"]["total"] == connections // 4
    assert "the last quarter of each source" in result.out
    assert "was trained on" in run_command(capfd, "evaluate", "--benign", ORDINARY, "--model", out).err


def test_a_held_out_group_reaches_the_saved_model_but_not_the_tested_one(train, out, tmp_path, monkeypatch):
    rows = [f"{SAMPLES / name}.pcap,{SAMPLES / name}.labels.csv,{name}" for name in ("ordinary", *ATTACKS)]
    (tmp_path / "manifest.csv").write_text("\n".join(["capture,labels,group", *rows]))
    result = train("--manifest", tmp_path / "manifest.csv", "--from-scratch")
    assert "every fourth group" in result.out
    assert "recognition of the bundled u2r examples fell" in result.err
    assert load_model(out).card["rows"] == card(out)["site_examples"]
    assert card(out)["site_examples"]["r2l"] > 0
    misses = card(out)["held_out"]["misses"]
    assert misses["total"] == 60
    assert misses["before"] < misses["after"]


def test_records_are_screened_as_their_capture_is(train, capfd, out, tmp_path):
    records, labels = tmp_path / "records.csv", tmp_path / "labels.csv"
    records.write_text(run_command(capfd, "features", "--pcap", SCAN).out)
    labels.write_text("class\nnormal\n")
    assert f"{attacker('scan')}: probe" in train("--data", records, "--labels", labels).out
    assert card(out)["connections_left_out"] == 500


def test_counts_do_not_depend_on_the_batches(train, out, monkeypatch):
    def counts():
        train("--benign", SCAN, ORDINARY)
        held_out = card(out)["held_out"]
        totals = [held_out[name]["total"] for name in ("false_alarms", "suspects_flagged")]
        return load_model(out).card["sources"], card(out)["connections_left_out"], totals

    whole = counts()
    monkeypatch.setattr(streaming, "join_snapshots", lambda batches, _: (
        part for snapshots in batches for part in np.split(snapshots, range(50, len(snapshots), 50))
    ))  # fmt: skip
    assert counts() == whole


def test_a_pool_stays_bounded_and_keeps_the_balance_of_its_weights(monkeypatch):
    monkeypatch.setattr(site_examples, "_ROWS_PER_CLASS", 500)
    pool = site_examples.Pool(site_examples.Emphasis(factor=2, most_weight=1000))
    for batch in range(100):
        pool.add(
            Examples(np.full(300, batch), np.zeros(300, np.int8), np.full(300, 30.0), np.full(300, "site"))
        )
    [examples] = pool.examples()
    assert len(examples.rows) == 500
    assert examples.weights.sum() == pytest.approx(1000)
    assert np.average(examples.rows < 50, weights=examples.weights) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["--benign", "empty.pcap"], 1, "empty.pcap: there are no connections"),
        (["--benign", ORDINARY, "missing.pcap"], 1, "missing.pcap"),
        (["--benign", "kdd.csv"], 1, "kdd.csv"),
        (["--pcap", ORDINARY, "--labels", "nobody.csv"], 1, "ordinary.pcap: no label matches"),
        (["--benign", ORDINARY, "--from-scratch"], 1, "one class only: normal"),
        (["--benign", ORDINARY, "--data", "kdd.csv"], 2, "kdd.csv: cannot train together"),
        (["--benign", ORDINARY, "--trust", "10.0.0.300"], 2, "not an address"),
        (["--data", "kdd.csv", "--trust", "10.0.0.3"], 2, "--trust is for captures"),
    ],
)
def test_bad_input_is_explained_and_the_old_model_stays(arguments, status, cause, train, out, monkeypatch):
    monkeypatch.chdir(out.parent)
    write_pcap(out.with_name("empty.pcap"), [], 0, WHOLE)
    write_kdd_file(out.with_name("kdd.csv"), *labelled_snapshots())
    out.with_name("nobody.csv").write_text("class,src_ip\nnormal,192.0.2.1\n")
    out.write_text("old")
    result = train(*arguments)
    assert (result.status, result.out, out.read_text()) == (status, "", "old")
    assert cause in result.err.splitlines()[-1]
    assert len(list(out.parent.iterdir())) == 4


def test_an_unusable_temporary_folder_is_named(train, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:  # pytest needs the folder back for its own teardown
        patch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
        result = train("--benign", ORDINARY)
    assert result.status == 1
    assert "gone: cannot keep a temporary file" in result.err
