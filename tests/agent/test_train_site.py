"""Adapting the default model to a site."""

import json
import tempfile

import numpy as np
import pytest

from agent.datasets import Source, load_datasets, streaming
from agent.training import adaptation, spool
from agent.training.correction import correct, measure_margins
from agent.training.site_examples import ExamplePool
from models.classes import NORMAL, R2L
from models.model_file import load_model
from models.training.examples import load_examples
from tests.support import site_traffic
from tests.support.command import SAMPLES, SCAN, read_csv, run_command
from tests.support.learning import labelled_snapshots, write_kdd_file
from tests.support.site_traffic import site_capture
from tools.corpus.traffic.wire import WHOLE, write_pcap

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
def train(capfd, out):
    return lambda *arguments: run_command(capfd, "train", *arguments, "--out", out)


def card(path):
    return load_model(path).card["adaptation"]


def rates(capfd, model, *source):
    return json.loads(run_command(capfd, "evaluate", *source, "--model", model, "--json").out)


def flagged(capfd, model, capture):
    """The share of the host's connections that are flagged, and how many of the others are."""
    result = rates(capfd, model, *capture.labelled("r2l"))
    return 1 - result["miss_rate"], result["false_alarms"]


@pytest.mark.parametrize(
    ("habit", "kind"),
    [
        (site_traffic.small_uploads, "r2l"),
        (site_traffic.long_names, "probe"),
        (site_traffic.large_pings, "dos"),
        (site_traffic.beacons, "u2r"),
        (site_traffic.bulk_uploads, "r2l"),
    ],
)
def test_an_attack_that_only_this_site_knows_is_learned(habit, kind, train, capfd, out, tmp_path):
    taught, later = site_capture(tmp_path, habit, 10), site_capture(tmp_path, habit, 11, pace=1.5)
    share, false_alarms = flagged(capfd, "default", later)
    assert share < 0.2

    assert "It tells them from" in train(*taught.labelled(kind)).out

    share, false_alarms_after = flagged(capfd, out, later)
    assert share >= 0.8 and false_alarms_after <= false_alarms
    assert (later.host, kind) in {
        (alert["src_ip"], alert["ids"]["class"])
        for alert in run_command(capfd, "--pcap", later.path, "--model", out).alerts
    }


def test_trusted_jobs_stay_quiet_at_other_paces_and_attacks_are_still_caught(train, capfd, out, tmp_path):
    habits = site_traffic.inventory, site_traffic.scripted_logins
    jobs = [site_capture(tmp_path, habit, 10, connections=60) for habit in habits]
    assert all(flagged(capfd, "default", job)[0] > 0.5 for job in jobs)

    result = train("--benign", SCAN, *(job.path for job in jobs), "--trust", *(job.host for job in jobs))

    assert "that you vouched for" in result.out and "Held-out attack examples" in result.out
    assert not any(job.host in result.out for job in jobs)
    for habit in habits:
        for day, (pace, connections) in enumerate([(2, 60), (3, 120), (1 / 3, 60), (1, 200)], start=11):
            later = site_capture(tmp_path, habit, day, connections, pace)
            assert run_command(capfd, "--pcap", later.path, "--model", out).alerts == []
    guessing = [
        site_capture(tmp_path, site_traffic.form_guessing, day, 60).labelled("r2l") for day in (10, 11)
    ]
    for source in (*guessing, *map(labelled, ATTACKS)):
        assert rates(capfd, out, *source)["misses"] <= rates(capfd, "default", *source)["misses"] + 3


def test_vouching_for_a_plain_attack_is_reported_as_a_loss(train, out):
    result = train("--benign", SCAN, "--trust", attacker("scan"))
    kept, unseen = (card(out)[f"{name}_attacks_recognised"]["probe"] for name in ("bundled", "held_out"))
    assert unseen["after"] < kept["after"] <= kept["before"] == unseen["before"]
    assert "  group " in result.out


def test_probabilities_away_from_a_mistake_stay_as_they_were_calibrated():
    default, bundled = load_model("default"), load_examples()
    ordinary = bundled.take(bundled.classes == NORMAL)
    mistakes = ordinary.take(np.arange(50))._replace(classes=np.full(50, R2L), weights=np.ones(50))
    mistakes.rows["early_src_bytes"], mistakes.rows["dns_label_length"] = 60_000, 63

    model = correct(default, measure_margins(default, mistakes), measure_margins(default, bundled))

    assert len(model.inputs) > len(default.inputs)
    assert (model.decide(model.probabilities(mistakes.rows)) == R2L).mean() > 0.9
    before, after = (
        np.log(each.probabilities(ordinary.rows)[:, 1:].sum(axis=1)) for each in (default, model)
    )
    assert np.quantile(np.abs(after - before), 0.95) < 0.2


def test_the_default_model_is_kept_when_it_gets_the_site_right(train, out):
    assert "saved as it is" in train("--benign", ORDINARY).out
    assert np.array_equal(load_model(out).machine.coefficients, load_model("default").machine.coefficients)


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
def test_the_last_quarter_is_held_out_and_the_card_says_so(method, train, capfd, out, monkeypatch):
    few = load_examples().thinned(200)
    monkeypatch.setattr(adaptation, "load_examples", lambda: few)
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
    monkeypatch.setattr("models.training.scales._STEPS", (50, 50))
    rows = [f"{SAMPLES / name}.pcap,{SAMPLES / name}.labels.csv,{name}" for name in ("ordinary", *ATTACKS)]
    (tmp_path / "manifest.csv").write_text("\n".join(["capture,labels,group", *rows]))
    result = train("--manifest", tmp_path / "manifest.csv", "--from-scratch")
    assert "every fourth group" in result.out
    assert "recognition of the bundled" in result.err and "misses much more of these" in result.err
    assert load_model(out).card["rows"] == card(out)["site_examples"]
    assert card(out)["site_examples"]["r2l"] > 0
    misses = card(out)["held_out"]["misses"]
    assert misses["total"] == 60
    assert misses["before"] < misses["after"]


def test_records_give_the_same_model_and_report_as_their_capture(train, capfd, out, tmp_path):
    job = site_capture(tmp_path, site_traffic.scripted_logins, 10, connections=60)
    (folder := tmp_path / "records").mkdir()
    for number, capture in enumerate((job.path, SCAN)):
        run_command(capfd, "--pcap", capture, "--records", folder / f"{number}.csv")

    def trained(*sources):
        report = train("--benign", *sources, "--trust", job.host).out
        return report, load_model(out).machine.coefficients.tolist(), card(out)

    from_captures = trained(job.path, SCAN)
    assert trained(folder) == from_captures
    assert card(out)["connections_left_out"] == 500 and "that you vouched for" in from_captures[0]


@pytest.mark.parametrize("trusted", [False, True])
def test_the_sender_of_unasked_answers_is_the_suspect(trusted, train, out, tmp_path):
    capture = site_capture(tmp_path, site_traffic.unasked_answers, 10)
    result = train("--benign", capture.path, *(["--trust", capture.host] * trusted))
    assert (f"--trust {capture.host}" in result.out) != trusted
    assert card(out)["connections_left_out"] == (0 if trusted else 150)


def test_counts_do_not_depend_on_the_batches(train, out, monkeypatch):
    def counts():
        train("--benign", SCAN, ORDINARY)
        held_out = card(out)["held_out"]
        totals = [held_out[name]["total"] for name in ("false_alarms", "suspects_flagged")]
        return load_model(out).card["sources"], card(out)["connections_left_out"], totals

    whole = counts()
    monkeypatch.setattr(streaming, "BATCH_RECORDS", 50)
    monkeypatch.setattr(spool, "_IN_MEMORY_BYTES", 0)
    assert counts() == whole


def test_a_pool_stays_bounded_and_keeps_the_balance_of_its_weights():
    pool, batch = ExamplePool(500), load_examples().take(np.arange(300))
    for number in range(100):
        ones, groups = np.ones(300), np.full(300, str(number))
        pool.add(batch._replace(classes=np.zeros(300, np.int8), weights=ones, groups=groups))
    assert len(pool.examples.rows) == 500
    assert pool.examples.weights.sum() == pytest.approx(30_000, rel=0.2)
    is_early = pool.examples.groups.astype(int) < 50
    assert np.average(is_early, weights=pool.examples.weights) == pytest.approx(0.5, abs=0.1)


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
