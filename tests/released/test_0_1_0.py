"""What users stored with release 0.1.0 is still of use."""

import gzip
import json
import re
import shutil
from argparse import Namespace
from pathlib import Path

import pytest

from agent.api import CLASSES, Detector
from agent.cli.settings import Settings, load_settings
from agent.outputs import open_outputs
from agent.outputs.records import RecordFormat
from models.costs import read_costs
from models.kdd import read_records
from tests.support.command import SAMPLES, read_csv, run_command
from tests.support.sensor import RunningSensor

ATTACKERS = {
    "ordinary": set(),
    "scan": {("198.18.134.147", "probe")},
    "flood": {("198.18.110.92", "dos")},
    "guessing": {("198.18.252.52", "r2l")},
}
RECORDS = ("--data", "scored.csv", "features.csv.gz", "--labels", "labels.csv")
LABELLED_RECORDS = 84 + 515


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("0.1.0"), tmp_path / "stored")
    (tmp_path / "pcaps").symlink_to(SAMPLES)
    monkeypatch.chdir(tmp_path / "stored")


@pytest.fixture
def command(capfd):
    def call(*arguments):
        result = run_command(capfd, *arguments)
        assert result.status == 0, result.err
        return result

    return call


def named(alerts):
    return {(alert["src_ip"], alert["ids"]["class"]) for alert in alerts}


def class_sizes(evaluation):
    report = json.loads(evaluation.out)
    rows = zip(report["classes"], report["confusion_matrix"], strict=True)
    return {name: sum(row) for name, row in rows if any(row)}


@pytest.mark.parametrize("sample", ATTACKERS)
def test_the_site_model_names_each_samples_attacker(command, sample):
    result = command("--pcap", SAMPLES / f"{sample}.pcap", "--model", "site.model")
    assert named(result.alerts) == ATTACKERS[sample]


def test_the_tuned_costs_flag_more_than_the_default_ones(command):
    def passed_as_normal(*costs):
        command("--pcap", SAMPLES / "flood.pcap", "--model", "site.model", "--records", "new.csv", *costs)
        return sum(row["verdict"] == "normal" for row in read_csv("new.csv"))

    assert read_costs("costs.csv").values[:, 0].tolist() == [0, 17.54, 8.77, 26.31, 35.08]
    assert passed_as_normal("--costs", "costs.csv") < passed_as_normal()


def test_the_labels_match_the_same_connections(command):
    result = command("evaluate", "--pcap", SAMPLES / "guessing.pcap", "--labels", "labels.csv", "--json")
    assert class_sizes(result) == {"normal": 25, "r2l": 59}


def test_the_manifest_lists_the_same_connections(command):
    assert class_sizes(command("evaluate", "--manifest", "manifest.csv", "--json")) == {
        "normal": 96,
        "r2l": 60,
    }


def test_connections_keep_their_flow_ids(command):
    def identities(path):
        return {(row["flow_id"], row["start"], row["src_ip"], row["src_port"]) for row in read_csv(path)}

    command("--pcap", SAMPLES / "guessing.pcap", "--records", "new.csv")
    assert identities("new.csv") == identities("scored.csv")


def test_every_column_of_the_records_is_read():
    header = gzip.decompress(Path("features.csv.gz").read_bytes()).decode().partition("\n")[0]
    assert set(read_records("features.csv.gz").rows.dtype.names) == set(header.split(","))


def test_the_site_model_is_evaluated_on_records(command):
    report = json.loads(command("evaluate", *RECORDS, "--model", "site.model", "--json").out)
    assert sum(map(sum, report["confusion_matrix"])) == LABELLED_RECORDS
    assert report["false_alarm_rate"] == 0 and report["miss_rate"] < 0.05


def test_the_default_model_judges_records_much_as_it_does_their_captures(command):
    result = command("evaluate", *RECORDS, "--json")
    assert class_sizes(result) == {"normal": 40, "probe": 500, "r2l": 59}
    assert "scored.csv: these records lack newer columns" in result.err
    captures = (part for name in ("guessing", "scan") for part in ("--pcap", SAMPLES / f"{name}.pcap"))
    report = json.loads(result.out)
    direct = json.loads(command("evaluate", *captures, "--labels", "labels.csv", "--json").out)
    assert (report["model"], report["incidents"]["attacks_named_with_class"]) == ("default", 2)
    assert report["false_alarms"] == direct["false_alarms"]
    assert report["misses"] == pytest.approx(direct["misses"], abs=5)


def test_the_python_interface_scores_records():
    verdicts = Detector().score(read_records("features.csv.gz").rows).verdicts
    assert (verdicts == CLASSES.index("probe")).sum() == pytest.approx(500, abs=10)


def test_costs_are_tuned_on_records(command):
    command("tune", *RECORDS, "--model", "site.model", "--max-false-alarm-rate", 0.2, "--out", "new.csv")
    result = command("evaluate", *RECORDS, "--model", "site.model", "--costs", "new.csv", "--json")
    assert json.loads(result.out)["false_alarm_rate"] <= 0.2


def test_a_model_is_trained_on_records(command):
    command("train", *RECORDS, "--out", "new.model")
    result = command("--pcap", SAMPLES / "scan.pcap", "--model", "new.model")
    assert named(result.alerts) == ATTACKERS["scan"]


def test_an_alert_in_the_log_is_marked_false_in_the_labels(command):
    earlier = Path("labels.csv").read_text().splitlines()
    flow_id = json.loads(Path("alerts.jsonl").read_text().splitlines()[-1])["flow_id"]
    command("feedback", "--false-alarm", flow_id, "--alerts", "alerts.jsonl", "--labels", "labels.csv")
    assert Path("labels.csv").read_text().splitlines()[1:-1] == earlier[1:]
    added = read_csv("labels.csv")[-1]
    assert (added["class"], added["src_ip"]) == ("normal", "198.18.134.147")


def test_the_settings_apply(command):
    command("--config", "config.toml", "--pcap", SAMPLES / "guessing.pcap", "--alerts", "new.jsonl")
    assert named(map(json.loads, Path("new.jsonl").read_text().splitlines())) == ATTACKERS["guessing"]


def test_every_key_of_the_sample_settings_is_still_known():
    text = re.sub(r"^# (?!follow|pcap)([a-z-]+ = )", r"\1", Path("config.toml").read_text(), flags=re.M)
    Path("all.toml").write_text(text)
    settings = load_settings(Namespace(config=Path("all.toml")))
    assert settings.interface == ("eth1",) and settings.max_connections == 524288
    assert (len(settings.home_networks), len(settings.suppress)) == (2, 2)


def test_following_resumes_at_the_position(tmp_path):
    (spool := tmp_path / "spool").mkdir()
    shutil.copy(SAMPLES / "scan.pcap", spool / "1.pcap")
    shutil.copy(SAMPLES / "guessing.pcap", spool / "2.pcap")
    with RunningSensor(tmp_path, "--follow", spool, "--position-file", "position.json") as sensor:
        sensor.wait_until_ready().wait_for("ids_packets_total", 1703)
        sensor.stop()
    assert "1,703 packets read" in sensor.log
    assert named(sensor.alerts) == ATTACKERS["guessing"]


def test_a_service_keeps_the_records_whole_and_starts_a_new_file():
    stored = Path("scored.csv").read_bytes()
    for _ in range(2):
        with open_outputs(Settings(follow=SAMPLES, records=Path("scored.csv"), alerts=Path("alerts.jsonl"))):
            pass
    assert Path("scored-earlier-1.csv").read_bytes() == stored
    assert Path("scored.csv").read_bytes() == RecordFormat(scored=True).header
    assert not Path("scored-earlier-2.csv").exists()


def test_the_batch_folder_is_resumed(command, tmp_path):
    """Another release's results are made again, and those of other captures keep their names."""
    receipt = Path("batch/.batch/flood.pcap.json")
    receipt.write_text(receipt.read_text().replace("/srv", str(tmp_path)))
    kept = Path("batch/flood.pcap.alerts.jsonl").read_bytes()
    (namesake := Path("later/flood.pcap")).parent.mkdir()
    shutil.copy(SAMPLES / "ordinary.pcap", namesake)
    arguments = ("batch", SAMPLES / "scan.pcap", namesake, "--out", "batch", "--jobs", 1)

    assert "2 scored, 0 skipped" in command(*arguments).err
    assert "0 scored, 2 skipped" in command(*arguments).err
    results = {path.name.removesuffix(".alerts.jsonl"): path for path in Path("batch").glob("*.jsonl")}
    assert results.keys() == {"scan.pcap", "flood.pcap", "later_flood.pcap"}
    assert results["flood.pcap"].read_bytes() == kept
    assert named(map(json.loads, results["scan.pcap"].read_text().splitlines())) == ATTACKERS["scan"]
