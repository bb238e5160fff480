import gzip
import json
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from agent.cli import main as cli
from agent.labels import read_labels
from agent.labels.confusion import ConfusionCounter
from agent.labels.feedback.label_file import append_label
from models.tables.times import parse_time
from tests.support.events import event, write_log
from tests.support.live import EPOCH, SCANNER, pcap_bytes, require, scan, visit

MISSED = ["--missed", "r2l", "--src-ip", "10.0.0.9"]


@pytest.fixture
def labels(tmp_path):
    return tmp_path / "labels.csv"


@pytest.fixture
def feedback(labels):
    return lambda *arguments: cli.run(["feedback", "--labels", str(labels), *map(str, arguments)])


def rows(path):
    table = read_labels(path).table
    return [
        {name: cell for name, cell in zip(table.names, row.cells, strict=True) if cell} for row in table.rows
    ]


def alert(flow_id, state, end, scope="source", source="10.0.0.9"):
    times = {"start": "2025-01-01T00:00:00.000000+0000", "end": f"2025-01-01T00:{end}.000000+0000"}
    details = {"class": "dos", "incident": {"id": 1, "scope": scope, "state": state, **times}}
    return json.dumps({"flow_id": flow_id, "src_ip": source, "dest_ip": "10.0.0.1", "ids": details}) + "\n"


def test_a_false_alarm_covers_its_incident_and_no_more_for_evaluate(tmp_path, labels, feedback, capsys):
    capture, alerts = tmp_path / "day.pcap", tmp_path / "alerts.jsonl"
    capture.write_bytes(pcap_bytes(scan(100) + visit(1000, EPOCH + 1) + scan(50, EPOCH + 3600)))
    assert cli.run(["--pcap", str(capture), "--alerts", str(alerts)]) == 0
    first = json.loads(alerts.read_text().splitlines()[0])
    assert feedback("--false-alarm", first["flow_id"], "--alerts", alerts) == 0
    assert rows(labels)[0]["src_ip"] == SCANNER
    capsys.readouterr()
    assert cli.run(["evaluate", "--pcap", str(capture), "--labels", str(labels), "--json"]) == 0
    normal, *attacks = json.loads(capsys.readouterr().out)["confusion_matrix"]
    assert 90 <= sum(normal[1:]) <= sum(normal) <= 100
    assert not any(map(sum, attacks))


def test_an_incident_is_followed_through_rotated_logs_but_not_into_a_later_run(tmp_path, labels, feedback):
    (tmp_path / "log.2.gz").write_bytes(gzip.compress(alert(7, "new", "00:01", "victim").encode()))
    later = [alert(8, "ended", "05:00", "victim", "10.0.0.77"), alert(9, "new", "30:00", "victim")]
    (tmp_path / "log").write_text("not JSON, 10.0.0.1\n" + "".join(later))
    assert feedback("--confirm", 7, "--alerts", tmp_path / "log") == 0
    span = {"start": "2025-01-01T00:00:00+00:00", "end": "2025-01-01T00:05:00+00:00"}
    assert rows(labels) == [
        {"class": "dos", "dest_ip": "10.0.0.1", **span, "incident": "7", "alert_class": "dos"}
    ]


def test_the_row_for_an_open_incident_lasts_past_its_next_roll_up(tmp_path, labels):
    (tmp_path / "log").write_text(alert(7, "ongoing", "00:40"))
    (tmp_path / "sensor.toml").write_text('alerts = "log"\nlabels = "labels.csv"')
    assert cli.run(["feedback", "--config", str(tmp_path / "sensor.toml"), "--false-alarm", "7"]) == 0
    assert rows(labels)[0]["end"] == "2025-01-01T00:03:50+00:00"


def test_a_missed_attack_is_written_in_utc(labels, feedback):
    assert (
        feedback(*MISSED, "--dest-port", 22, "--start", "2025-03-04 10:30+01:00", "--end", "2025-03-04") == 0
    )
    span = {"start": "2025-03-04T09:30:00+00:00", "end": "2025-03-04T23:59:59.999999+00:00"}
    assert rows(labels) == [
        {"class": "r2l", "src_ip": "10.0.0.9", "dest_port": "22", "alert_class": "none", **span}
    ]


def test_a_missed_attack_with_no_times_is_of_the_last_day(labels, feedback):
    before = time.time()
    assert feedback(*MISSED) == feedback(*MISSED, "--end", 100_000) == feedback(*MISSED, "--start", 5) == 0
    spans = [[parse_time(row[name]) / 1e9 for name in ("start", "end")] for row in rows(labels)]
    assert before - 1 <= spans[0][1] <= spans[2][1] <= time.time()
    assert spans[0][1] - spans[0][0] == pytest.approx(86_400)
    assert (spans[1], spans[2][0]) == ([13_600, 100_000], 5)


@pytest.mark.parametrize("name", ["abcd1111", "ABCD1", "7", "8"])
def test_an_incident_goes_by_its_uid_the_start_of_that_or_any_flow_id(tmp_path, labels, feedback, name):
    log = write_log(
        tmp_path / "log",
        event("abcd1111", flow_id=7, state="new", end=1),
        event("abcd2222", flow_id=9, end=999),
        event("abcd1111", flow_id=8, end=60),
    )
    assert feedback("--false-alarm", name, "--alerts", log) == 0
    assert [(row["incident"], row["end"]) for row in rows(labels)] == [
        ("abcd1111", "2026-01-01T00:01:00+00:00")
    ]


def test_an_attack_on_a_network_is_labelled_by_that_and_its_port(tmp_path, labels, feedback):
    spread = event("abcd", "dos", scope="victim", target_network="10.0.0.0/25", ports=1, first_ports=[53])
    assert feedback("--confirm", "abcd", "--alerts", write_log(tmp_path / "log", spread)) == 0
    assert rows(labels)[0].items() >= {"class": "dos", "dest_ip": "10.0.0.0/25", "dest_port": "53"}.items()


def test_a_prefix_of_two_uids_is_refused(tmp_path, feedback, capsys):
    log = write_log(tmp_path / "log", event("abcd1111"), event("abcd2222"))
    assert feedback("--confirm", "abcd", "--alerts", log) == 2
    assert "several uids start with 'abcd', such as abcd1111, abcd2222" in capsys.readouterr().err


def test_an_endless_line_is_refused(feedback, capsys):
    assert feedback("--confirm", "abcd", "--alerts", "/dev/zero") == 1
    assert "/dev/zero: line 1 is longer than the limit of 1,048,576 bytes" in capsys.readouterr().err


def test_each_mistake_counts_once_and_a_restart_changes_nothing(tmp_path, labels, feedback):
    def counts(counter):
        counter.relabel(read_labels(labels))
        return counter.false_incidents, counter.missed_attacks

    log = write_log(tmp_path / "log", event("aaaa"), event("bbbb"), event("cccc", "r2l"))
    with log.open("a") as file:
        file.write(alert(7, "new", "00:01") + alert(8, "ongoing", "00:11"))
    running = ConfusionCounter()
    assert (
        feedback("--confirm", "cccc", "--alerts", log) == feedback("--class", "dos", "--src-ip", "::1") == 0
    )
    assert counts(running) == ({}, {})
    for name in ("aaaa", "bbbb", "aaaa", 7, 8):
        assert feedback("--false-alarm", name, "--alerts", log) == 0
        counts(running)
    for arguments in ([], [], ["--end", "2025-01-01"], ["--dest-port", 22]):
        assert feedback(*MISSED, *arguments) == 0
    assert counts(running) == counts(ConfusionCounter()) == ({"probe": 2, "dos": 1}, {"r2l": 3})
    labels.write_text("class,src_ip\n")
    assert counts(running) == ({"probe": 2, "dos": 1}, {"r2l": 3})


def test_a_spreadsheets_file_keeps_its_form_and_gains_the_columns_it_lacks(labels, feedback):
    labels.write_bytes("\ufeffOur labels\r\nSrc IP;Class;\r\n# ours\r\n10.0.0.1;Normal".encode())
    assert feedback("--class", "r2l", "--src-ip", "10.0.0.9", "--dest-port", 22) == 0
    expected = (
        "\ufeffOur labels\r\nSrc IP;Class;dest_port\r\n# ours\r\n10.0.0.1;Normal\r\n10.0.0.9;r2l;22\r\n"
    )
    assert labels.read_bytes() == expected.encode()


def test_a_note_stays_one_cell_of_text(labels, feedback):
    assert feedback(*MISSED, "--note", '=1+1,"x"\nnormal') == 0
    assert [row["note"] for row in rows(labels)] == ['\'=1+1,"x"\\nnormal']


def test_the_file_keeps_its_owner_and_mode(labels, feedback):
    require(root=True)
    labels.touch(0o640)
    os.chown(labels, 1234, 5678)
    assert feedback(*MISSED) == 0
    status = labels.stat()
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (1234, 5678, 0o640)


def test_rows_added_at_the_same_time_are_all_kept(labels):
    with ThreadPoolExecutor(8) as pool:
        list(
            pool.map(lambda number: append_label(labels, {"class": "dos", "flow_id": str(number)}), range(40))
        )
    assert sorted(int(row["flow_id"]) for row in rows(labels)) == list(range(40))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--missed dos", "which connections?"),
        ("--missed dos --src-ip 10.0.0", "--src-ip: '10.0.0' is not an IP address"),
        ("--missed dos --src-ip ::1 --start 20 --end 10", "end is before start"),
        ("--missed dos --src-ip ::1 --start 01/02/2025", "could be day first or month first"),
        ("--false-alarm 7", "give --alerts"),
        ("--false-alarm 77 --alerts log", "no alert has the uid or flow_id '77'"),
        ("--false-alarm 7 --alerts log", "a summary of many sources"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(
    tmp_path, labels, feedback, capsys, monkeypatch, arguments, cause
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "log").write_text(alert(7, "new", "00:01", "outside"))
    labels.write_text("class,src_ip\n")
    assert feedback(*arguments.split()) == 2
    assert cause in capsys.readouterr().err
    assert labels.read_text() == "class,src_ip\n"


def test_a_file_that_is_not_labels_is_left_alone(labels, feedback):
    labels.write_text("shopping list\n")
    assert feedback(*MISSED) == 2
    assert labels.read_text() == "shopping list\n"
