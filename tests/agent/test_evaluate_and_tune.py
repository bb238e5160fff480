import csv
import json
import os
import re
from collections import Counter
from dataclasses import replace
from html import escape
from pathlib import Path

import pytest

from agent.cli.main import run
from agent.datasets import Source, load_datasets
from models.classes import CLASSES
from models.costs import CUP_COSTS, CostMatrix, read_costs, write_costs
from models.evaluation.tuning import LOOSEST_SCALE, scale_costs
from models.model_file import load_model, save_model
from tests.support import site_traffic
from tests.support.kdd_text import HEADER, SYN_FLOOD, kdd_line, write_lines

PCAPS = Path(__file__).parents[2] / "pcaps"


@pytest.fixture
def command(capfd):
    def call(*arguments, status=0):
        actual = run([str(each) for each in arguments])
        printed = capfd.readouterr()
        assert actual == status, printed.err
        return printed

    return call


@pytest.fixture
def data(tmp_path):
    """Web visits and floods, with one flood labelled normal and two visits labelled r2l."""
    lines = [kdd_line()] * 3 + [kdd_line("neptune.", **SYN_FLOOD)] * 4
    return write_lines(tmp_path / "data.csv", *lines, kdd_line(**SYN_FLOOD), *[kdd_line("phf.")] * 2)


def test_json_of_a_worked_case(command, data):
    printed = command("evaluate", "--data", data, "--json")
    result = json.loads(printed.out)
    assert "using the kdd99 model" in printed.err
    assert result["classes"] == list(CLASSES)
    assert result["confusion_matrix"] == [[3, 1, 0, 0, 0], [0, 4, 0, 0, 0], [0] * 5, [0] * 5, [2, 0, 0, 0, 0]]
    assert (result["false_alarm_rate"], result["miss_rate"]) == (1 / 4, 2 / 6)
    assert result["average_cost"] == (2 + 2 * 4) / 10
    assert result["auc"] == pytest.approx((4 * 3.5 + 2 * 1.5) / 24)
    assert result["per_class"]["probe"]["recall"] is None
    assert result["per_attack"]["phf"]["misses"] == 2


def test_tables_show_the_rates_and_what_is_undefined(command, data):
    text = command("evaluate", "--data", data, "--model", "kdd99").out
    assert re.search(r"false alarms +25\.00% +1 ", text)
    assert re.search(r"probe +0 +undefined", text)


@pytest.mark.parametrize("name", ["scan", "guessing"])
def test_a_capture_gets_the_verdicts_of_the_sensor(command, tmp_path, name):
    write_costs(scale_costs(CUP_COSTS, 30), tmp_path / "costs.csv")
    flags = ["--pcap", PCAPS / f"{name}.pcap", "--model", "kdd99", "--costs", tmp_path / "costs.csv"]
    command(*flags, "--records", tmp_path / "records.csv")
    records = list(csv.DictReader((tmp_path / "records.csv").read_text().splitlines()))
    labelled = [(record, CLASSES[index % 5]) for index, record in enumerate(records[10:])]
    lines = [f"{record['flow_id']},{actual}" for record, actual in labelled]
    labels = write_lines(tmp_path / "labels.csv", "flow_id,class", *lines)

    result = json.loads(command("evaluate", *flags, "--labels", labels, "--json").out)

    pairs = Counter((actual, record["verdict"]) for record, actual in labelled)
    assert len({verdict for _, verdict in pairs}) > 1
    assert result["confusion_matrix"] == [[pairs[actual, said] for said in CLASSES] for actual in CLASSES]
    assert result["unlabelled_connections"] == 10


def test_the_report_is_self_contained_and_names_stay_text(command, tmp_path, data):
    hostile = data.rename(tmp_path / "<script>&$x\x1b[2J.csv")
    other = write_lines(tmp_path / "other.csv", kdd_line())
    printed = command(
        "evaluate", "--model", "kdd99", "--data", hostile, other, "--report", tmp_path / "r.html"
    )
    page = (tmp_path / "r.html").read_text()
    assert "<script" not in page and escape(hostile.name) in page
    assert re.findall(r'(?:src|href)="(\w+)', page) == ["data"] * 3
    assert "By group" in printed.out and "\x1b" not in printed.out


def test_normal_traffic_alone_leaves_the_miss_figures_undefined(command, tmp_path):
    flags = ["--benign", PCAPS / "ordinary.pcap", "--model", "kdd99", "--report", tmp_path / "report.html"]
    result = json.loads(command("evaluate", *flags, "--json").out)
    assert (result["miss_rate"], result["auc"]) == (None, None)
    assert (tmp_path / "report.html").read_text().count("Undefined: this chart needs") == 2


def test_a_manifest_may_come_from_a_pipe(command):
    reading, writing = os.pipe()
    os.write(writing, f"capture,labels\n{PCAPS / 'ordinary.pcap'},\n".encode())
    os.close(writing)
    printed = command("evaluate", "--manifest", f"/dev/fd/{reading}", "--json")
    os.close(reading)
    assert json.loads(printed.out)["sources"] == [str(PCAPS / "ordinary.pcap")]


def test_labels_that_match_nothing_are_an_error(command, tmp_path):
    labels = write_lines(tmp_path / "labels.csv", "class,flow_id", "dos,1")
    flags = ["--pcap", PCAPS / "scan.pcap", "--labels", labels, "--model", "kdd99"]
    assert "no label matches" in command("evaluate", *flags, status=1).err


def test_a_model_whose_columns_are_absent_is_refused(command, tmp_path):
    lines = (line.partition(",")[2].replace("src_bytes", "sent") for line in (HEADER, kdd_line()))
    partial = write_lines(tmp_path / "partial.csv", *lines)
    error = command("evaluate", "--data", partial, "--model", "kdd99", status=2).err
    assert re.search(r"partial\.csv: the kdd99 model reads columns that this lacks: .*src_bytes", error)


def test_tuned_costs_hold_on_the_sensor(command, tmp_path):
    flags, out = ["--benign", PCAPS / "scan.pcap", "--model", "kdd99"], tmp_path / "tuned.csv"
    text = command("tune", *flags, "--max-false-alarm-rate", "20%", "--out", out).out
    result = json.loads(command("evaluate", *flags, "--costs", out, "--json").out)
    assert re.search(rf"tuned +{result['false_alarms']} ", text)
    assert 0 < result["false_alarm_rate"] < 0.2
    assert "95% confidence" in text and "assumes" in text and "misses that this costs are unknown" in text


def test_a_failed_tuning_keeps_the_old_costs(command, tmp_path, data):
    out = tmp_path / "costs.csv"
    write_costs(CUP_COSTS, out)
    flags = ["tune", "--data", data, "--model", "kdd99", "--max-false-alarm-rate"]
    assert "at least 299 normal" in command(*flags, 0.01, "--out", out, status=1).err
    assert "between 0 and 1" in command(*flags, 5, "--out", out, status=2).err
    assert "also an input" in command(*flags, 0.9, "--out", out, "--costs", out, status=2).err
    assert read_costs(out) == CUP_COSTS


def test_training_data_is_recognised_under_another_name(command, tmp_path, data):
    (dataset,) = load_datasets([Source((str(data),), is_capture=False)])
    card = {"sources": [{"name": "elsewhere.csv", "fingerprint": dataset.fingerprint}]}
    save_model(replace(load_model("kdd99"), card=card), tmp_path / "site.model")
    flags = ["tune", "--data", data, "--max-false-alarm-rate", 0.9, "--out", tmp_path / "costs.csv"]
    assert f"was trained on {data}" in command(*flags, "--model", tmp_path / "site.model").err
    assert "was trained on" not in command(*flags, "--model", "kdd99").err


def labelled(name):
    return "--pcap", PCAPS / f"{name}.pcap", "--labels", PCAPS / f"{name}.labels.csv"


def evaluated(command, *flags):
    return json.loads(command("evaluate", *flags, "--json").out)


@pytest.mark.parametrize("name", ["flood", "break-in"])
def test_records_give_the_results_of_their_capture(command, tmp_path, name):
    records, labels = tmp_path / "records.csv", labelled(name)[2:]
    command("--pcap", PCAPS / f"{name}.pcap", "--records", records)

    def results(*source):
        command("tune", *source, "--max-false-alarm-rate", 0.2, "--out", tmp_path / "costs.csv")
        result = evaluated(command, *source)
        counts = [result["incidents"][key] for key in ("opened", "attacks_named", "false_incidents")]
        return result["confusion_matrix"], counts, read_costs(tmp_path / "costs.csv")

    assert results("--data", records, *labels) == results(*labelled(name))


def test_incidents_are_the_sensors_and_each_attack_is_timed(command):
    alerts = map(json.loads, command("--pcap", PCAPS / "break-in.pcap").out.splitlines())
    incidents = evaluated(command, *labelled("break-in"))["incidents"]
    assert incidents["opened"] == sum(alert["ids"]["incident"]["state"] == "new" for alert in alerts)
    assert (incidents["attacks"], incidents["attacks_named"], incidents["false_incidents"]) == (2, 2, 0)
    scan, guessing = incidents["per_attack"]
    assert (scan["named_as"], guessing["named_as"]) == ("probe", "r2l")
    assert 2 <= scan["seconds"] < 5 and scan["tries"] == pytest.approx(60 * scan["seconds"], abs=2)
    assert re.search(r"r2l from [\d.]+ +40 +r2l ", command("evaluate", *labelled("break-in")).out)


def test_an_incident_is_false_only_where_the_labels_say_normal(command, tmp_path):
    scan = PCAPS / "scan.pcap"
    assert evaluated(command, "--benign", scan)["incidents"]["false_incidents"] == 1
    assert "False incidents" in command("evaluate", "--benign", scan).out
    labels = write_lines(tmp_path / "labels.csv", "class,dest_ip", "normal,198.18.0.0/16")
    incidents = evaluated(command, "--pcap", scan, "--labels", labels)["incidents"]
    assert (incidents["opened"], incidents["false_incidents"]) == (1, 0)


def test_many_sources_are_one_attack_and_a_quiet_one_is_not_named(command, tmp_path):
    def forged_flood(scene, host, times):
        for time in times(0.001):
            site_traffic.Connection(scene, scene.remote(), host, 80, time + 100).knock()

    flood = site_traffic.site_capture(tmp_path, forged_flood, 0, connections=3000)
    labels = write_lines(tmp_path / "flood.csv", "class,dest_ip", "normal,", f"dos,{flood.host}")
    quiet = site_traffic.site_capture(tmp_path, site_traffic.beacons, 0, connections=5)
    result = evaluated(
        command, "--pcap", flood.path, "--labels", labels, *quiet.labelled("r2l"), "--model", "kdd99"
    )
    assert [(each["subject"], each["named_as"]) for each in result["incidents"]["per_attack"]] == [
        (f"from many sources against {flood.host}", "dos"),
        (f"from {quiet.host}", None),
    ]


def test_a_label_for_the_sender_of_unasked_answers_matches(command, tmp_path):
    capture = site_traffic.site_capture(tmp_path, site_traffic.unasked_answers, 0)
    [attack] = evaluated(command, *capture.labelled("probe"))["incidents"]["per_attack"]
    assert (attack["subject"], attack["connections"]) == (f"from {capture.host}", 150)


def test_rows_without_addresses_have_no_incidents(command, data):
    assert evaluated(command, "--data", data)["incidents"] is None


@pytest.mark.parametrize("as_records", [False, True])
def test_an_assets_costs_apply_to_its_connections(command, tmp_path, as_records):
    values = CUP_COSTS.values.copy()
    values[1:] = 0.5  # no verdict is better than another for an attack, so everything passes
    values[range(5), range(5)], values[0, 1:] = 0, 1e30
    write_costs(CostMatrix(values), tmp_path / "lax.csv")
    asset = "[[assets]]", 'name = "lab"', 'networks = ["198.19.211.173"]', 'costs = "lax.csv"'
    config, source = ["--config", write_lines(tmp_path / "config.toml", *asset)], labelled("scan")
    if as_records:
        command(*source[:2], "--records", tmp_path / "records.csv")
        source = "--data", tmp_path / "records.csv", *source[2:]
    assert evaluated(command, *source)["misses"] < 50

    result = evaluated(command, *source, *config)

    assert (result["misses"], result["assets"], result["incidents"]["opened"]) == (500, ["lab"], 0)
    assert result["average_cost"] == pytest.approx(0.5 * 500 / result["connections"])
    text = command("tune", *source, *config, "--max-false-alarm-rate", 0.5, "--out", tmp_path / "new.csv").out
    assert "assets keep their own costs" in text and re.search(r"tuned .* 500 ", text)


def test_tuning_on_a_quiet_day_says_that_it_loosens_and_stops_in_time(command, tmp_path):
    out = tmp_path / "costs.csv"
    text = command(
        "tune", "--benign", PCAPS / "ordinary.pcap", "--max-false-alarm-rate", 0.9, "--out", out
    ).out
    assert "This loosens the costs" in text and "tuning stops at" in text
    assert read_costs(out) == scale_costs(CUP_COSTS, LOOSEST_SCALE)
