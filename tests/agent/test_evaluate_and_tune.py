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
from models.costs import CUP_COSTS, read_costs, write_costs
from models.evaluation.tuning import scale_costs
from models.model_file import load_model, save_model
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
