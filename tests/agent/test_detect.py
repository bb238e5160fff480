"""The main command from end to end. `kdd99` is unsure about these captures, which makes costs matter."""

import re
import shutil
import subprocess
from collections import Counter
from functools import partial

import numpy as np
import pytest

from agent.cli.settings import Settings
from agent.outputs import open_outputs
from agent.pipeline import Pipeline
from agent.policy import load_policy
from featurize.capture import CaptureReader
from featurize.schema import KDD_COLUMNS, RECORD_COLUMNS
from models.classes import ATTACKS, CLASSES, NORMAL
from models.costs import CUP_COSTS, CostMatrix, write_costs
from tests.support.command import ROOT, SAMPLES, SCAN, read_csv, read_metrics, run_command

CAPTURES = [SAMPLES / f"{name}.pcap" for name in ("ordinary", "scan", "guessing")]
LOPSIDED = np.array([[0, 1, 3, 9, 2], [7, 0, 1, 4, 4], [20, 5, 0, 3, 1], [50, 2, 2, 0, 6], [1, 8, 3, 2, 0]])


@pytest.fixture
def detect(capfd):
    return partial(run_command, capfd, "--model", "kdd99")


@pytest.fixture
def records_under(detect, tmp_path):
    def run(values, rows="actual"):
        lines = [
            [rows, *CLASSES],
            *([name, *row] for name, row in zip(CLASSES, values.tolist(), strict=True)),
        ]
        (tmp_path / "costs.csv").write_text("\n".join(",".join(map(str, line)) for line in lines))
        result = detect(
            "--pcap", *CAPTURES, "--costs", tmp_path / "costs.csv", "--records", tmp_path / "r.csv"
        )
        assert result.status == 0
        return read_csv(tmp_path / "r.csv")

    return run


def probabilities(records):
    return np.array([[float(record[f"p_{name}"]) for name in CLASSES] for record in records])


def verdicts(records):
    return [CLASSES.index(record["verdict"]) for record in records]


def test_each_verdict_has_the_least_risk_with_the_matrix_written_either_way_round(records_under):
    records = records_under(LOPSIDED)
    assert verdicts(records) == (probabilities(records) @ LOPSIDED).argmin(axis=1).tolist()
    assert records_under(LOPSIDED.T, rows="predicted") == records
    assert verdicts(records_under(LOPSIDED.T)) != verdicts(records)


def test_equal_costs_give_the_most_probable_class(records_under):
    records = records_under(1 - np.eye(len(CLASSES)))
    assert verdicts(records) == probabilities(records).argmax(axis=1).tolist()


@pytest.mark.parametrize("factor", [1e-9, 0.37, 1e20])
def test_only_the_ratios_of_the_costs_decide_records_and_alerts(detect, tmp_path, factor):
    def outcome(values):
        write_costs(CostMatrix(values), tmp_path / "costs.csv")
        result = detect(
            "--pcap", *CAPTURES, "--costs", tmp_path / "costs.csv", "--records", tmp_path / "r.csv"
        )
        return [alert["ids"]["incident"] for alert in result.alerts], (tmp_path / "r.csv").read_bytes()

    incidents, records = outcome(LOPSIDED)
    assert incidents and outcome(LOPSIDED * factor) == (incidents, records)


def test_a_dearer_miss_never_unflags_a_connection(records_under):
    flagged = []
    for factor in (0.01, 1, 5, 1000):
        values = CUP_COSTS.values.copy()
        values[:, NORMAL] *= factor
        flagged.append(
            {record["flow_id"] for record in records_under(values) if record["verdict"] != "normal"}
        )
    assert flagged[0] < flagged[1] < flagged[2] < flagged[3]


def test_counters_equal_a_recount_from_the_records(detect, tmp_path):
    attacker = read_csv(SAMPLES / "scan.labels.csv")[1]["src_ip"]
    labels, records_path, metrics_path = tmp_path / "labels.csv", tmp_path / "r.csv", tmp_path / "m.prom"
    by_port = {"80": "normal", "143": "normal", "21": "normal", "53": "probe"}  # DNS makes sure of misses
    rows = [f"{name},,{port}" for port, name in by_port.items()]
    labels.write_text("\n".join(["class,src_ip,dest_port", *rows, f"probe,{attacker},"]))
    result = detect(
        "--pcap", *CAPTURES, "--labels", labels, "--records", records_path, "--metrics-file", metrics_path
    )
    records, metrics = read_csv(records_path), read_metrics(metrics_path.read_text())

    def label(record):
        return "probe" if record["src_ip"] == attacker else by_port.get(record["dest_port"])

    pairs = Counter((label(record), record["verdict"]) for record in records)
    assert (
        pairs["probe", "normal"] and pairs[None, "normal"] and any(pairs["normal", name] for name in ATTACKS)
    )
    for name in CLASSES:
        assert metrics["ids_connections_total", name] == sum(row["verdict"] == name for row in records)
        for predicted in CLASSES:
            assert metrics["ids_labelled_connections_total", name, predicted] == pairs[name, predicted]
    for name in ATTACKS:
        assert metrics["ids_misses_total", name] == pairs[name, "normal"]
        assert metrics["ids_false_alarms_total", name] == pairs["normal", name]
        assert metrics["ids_alerts_total", name] == sum(
            line["ids"]["class"] == name for line in result.alerts
        )
    normal, passed = probabilities(records)[:, NORMAL], np.array(verdicts(records)) == NORMAL
    assert 0.9999 * (1 - normal[passed]).sum() <= metrics["ids_expected_misses_total"] <= passed.sum()
    assert 0 < metrics["ids_expected_false_alarms_total"] < normal[~passed].sum()
    cost = sum(CUP_COSTS.values[CLASSES.index(a), CLASSES.index(p)] * n for (a, p), n in pairs.items() if a)
    assert metrics["ids_misclassification_cost_total"] == cost
    assert metrics["ids_verdict_delay_seconds_count"] == len(records)
    assert f"{pairs['probe', 'normal']:,} missed" in result.err


def test_every_alert_shows_in_the_records(detect, tmp_path):
    alerts = detect("--pcap", *CAPTURES, "--records", tmp_path / "r.csv").alerts
    by_id = {int(record["flow_id"]): record for record in read_csv(tmp_path / "r.csv")}
    assert alerts
    for alert in alerts:
        record = by_id[alert["flow_id"]]
        assert record["verdict"] != "normal" and record["src_ip"] == alert["src_ip"]
        assert list(alert["ids"]["probabilities"].values()) == pytest.approx(
            probabilities([record])[0], rel=1e-5
        )


def test_outputs_do_not_depend_on_batch_size_or_threads(detect, tmp_path):
    whole = detect("--pcap", *CAPTURES, "--records", tmp_path / "whole.csv")
    settings = Settings(model="kdd99", alerts=tmp_path / "alerts", records=tmp_path / "parts.csv")
    with open_outputs(settings) as outputs:
        reader = CaptureReader(CAPTURES, batch_frames=7)
        pipeline = Pipeline(load_policy(settings), outputs, capture_files=reader.file_names)
        for frames in reader:
            pipeline.feed(frames)
        pipeline.finish()
    assert settings.alerts.read_text() == whole.out
    assert settings.records.read_text() == (tmp_path / "whole.csv").read_text()


def test_a_small_table_loses_no_packet(detect, tmp_path):
    result = detect("--pcap", SCAN, "--max-connections", 16, "--records", tmp_path / "r.csv")
    packets = sum(int(row["src_packets"]) + int(row["dst_packets"]) for row in read_csv(tmp_path / "r.csv"))
    assert f"{packets:,} packets read: {packets:,} in connections" in result.err
    assert "ended early" in result.err


def test_metrics_start_at_zero_and_pass_promtool(detect, tmp_path):
    empty, costs = tmp_path / "empty.pcap", tmp_path / 'a"\n\x1b\udcff.csv'
    empty.write_bytes(SCAN.read_bytes()[:24])
    rows = [",".join([name, *map(str, row)]) for name, row in zip(CLASSES, LOPSIDED, strict=True)]
    costs.write_text("\n".join(["actual," + ",".join(CLASSES), *rows]))
    assert detect("--pcap", empty, "--costs", costs, "--metrics-file", tmp_path / "m.prom").status == 0
    text = (tmp_path / "m.prom").read_text()
    counters = {key: value for key, value in read_metrics(text).items() if "_total" in str(key)}
    assert set(counters.values()) == {0}
    assert ("ids_labelled_connections_total", "u2r", "r2l") in counters
    assert "\x1b" not in text
    if not shutil.which("promtool"):
        pytest.skip("promtool is not installed")
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)


def test_features_are_the_records_without_scores(capfd, detect, tmp_path):
    detect("--pcap", SCAN, "--records", tmp_path / "r.csv")
    unscored = [
        line.split(",")[: len(RECORD_COLUMNS)] for line in (tmp_path / "r.csv").read_text().splitlines()
    ]
    assert [
        line.split(",") for line in run_command(capfd, "features", "--pcap", SCAN).out.splitlines()
    ] == unscored
    kdd = [
        line.split(",")
        for line in run_command(capfd, "features", "--pcap", SCAN, "--format", "kdd").out.splitlines()
    ]
    records = read_csv(tmp_path / "r.csv")
    whole_seconds = [record | {"duration": record["duration"].partition(".")[0]} for record in records]
    assert kdd == [[record[column.name] for column in KDD_COLUMNS] for record in whole_seconds]


def test_the_manual_lists_every_metric(detect, tmp_path):
    detect("--pcap", SCAN, "--metrics-file", tmp_path / "m.prom")
    exported = re.findall(r"# TYPE (\w+)", (tmp_path / "m.prom").read_text())
    section = (ROOT / "docs" / "sensor.md").read_text().partition("\n## Metrics\n")[2].partition("\n## ")[0]
    assert set(exported) == set(re.findall(r"`(ids_\w+)", section))
