import argparse
import gzip
from pathlib import Path

import numpy as np
import pytest

from agent.cli.main import run
from agent.datasets import Source, add_source_arguments, list_sources, load_datasets, read_manifest
from agent.datasets.dataset import connection_numbers
from agent.errors import SettingsError
from featurize.errors import CaptureError
from featurize.schema import SNAPSHOT
from models.classes import NORMAL, PROBE, UNLABELLED
from models.errors import DataError
from tests.support.kdd_text import HEADER, kdd_line, write_lines

PCAPS = Path(__file__).parents[2] / "pcaps"
SCAN = Source((str(PCAPS / "scan.pcap"),), labels=PCAPS / "scan.labels.csv")


def sources_of(flags):
    parser = argparse.ArgumentParser()
    add_source_arguments(parser)
    return list_sources(parser.parse_args(flags.split()))


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--pcap a b --labels x --benign c d", [("a and 1 more", "x"), ("c", None), ("d", None)]),
        ("--pcap a --labels x --data b --labels y --data c", [("a", "x"), ("b", "y"), ("c", None)]),
        ("--pcap a --pcap b --labels x", [("a", "x"), ("b", "x")]),
        ("--labels x --pcap a --data b", [("a", "x"), ("b", None)]),
        ("--labels x --data a", [("a", "x")]),
    ],
)
def test_labels_go_to_their_sources(flags, expected):
    assert [(each.name, each.labels and str(each.labels)) for each in sources_of(flags)] == expected


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "no data"),
        ("--pcap a", "a: add --labels"),
        ("--benign a --labels x", "after the --pcap or --data"),
        ("--labels x --pcap a --labels y --pcap b", "after the --pcap or --data"),
        ("--pcap a --labels x --labels y", "given twice"),
    ],
)
def test_unclear_flags_are_refused(flags, cause):
    with pytest.raises(SettingsError, match=cause):
        sources_of(flags)


def test_manifest_paths_are_relative_to_it_or_come_from_variables(tmp_path, monkeypatch):
    monkeypatch.setenv("ARCHIVE", "/archive")
    lines = ["Capture;Labels;Group;Origin", "a.pcap;a.csv;lab;", "$ARCHIVE/b.pcap;;office;tap 2"]
    assert read_manifest(write_lines(tmp_path / "manifest.csv", *lines)) == [
        Source((str(tmp_path / "a.pcap"),), labels=tmp_path / "a.csv", group="lab"),
        Source(("/archive/b.pcap",), all_normal=True, group="office", origin="tap 2"),
    ]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["capture,lables", "a,b"], "did you mean labels"),
        (["capture,group", "a,b"], "no labels column"),
        (["capture,labels"], "no captures"),
        (["capture,labels", ",a.csv"], "line 2: the capture is empty"),
        (["capture,labels", "$NO_SUCH_FOLDER/a,"], "line 2: .*NO_SUCH_FOLDER, which is not set"),
    ],
)
def test_a_wrong_manifest_is_refused(tmp_path, lines, cause):
    with pytest.raises(SettingsError, match=cause):
        read_manifest(write_lines(tmp_path / "manifest.csv", *lines))


def test_snapshots_are_tied_to_their_connections_when_slots_are_reused():
    snapshots = np.zeros(6, SNAPSHOT)
    snapshots["slot"], snapshots["final"] = [7, 2, 2, 2, 7, 2], [0, 0, 1, 0, 1, 1]
    assert connection_numbers(snapshots).tolist() == [1, 0, 0, 2, 1, 2]


def test_captures_load_independently_and_in_order(tmp_path):
    copy = tmp_path / "copy.gz"
    copy.write_bytes(gzip.compress((PCAPS / "scan.pcap").read_bytes(), 1))
    benign = [Source((str(path),), all_normal=True) for path in (PCAPS / "ordinary.pcap", copy)]
    scan, ordinary, again = load_datasets([SCAN, *benign])
    assert (set(scan.classes), set(again.classes)) == ({NORMAL, PROBE}, {NORMAL})
    assert scan.rows.tolist() == again.rows.tolist()
    assert scan.fingerprint == again.fingerprint != ordinary.fingerprint
    assert (scan.rows["flow_id"] == scan.rows["flow_id"][scan.record_rows][scan.connections]).all()


def test_a_records_file_stands_for_its_capture(tmp_path, capfd):
    assert run(["features", "--pcap", SCAN.name]) == 0
    path = write_lines(tmp_path / "records.csv", capfd.readouterr().out)
    capture, records = load_datasets([SCAN, Source((str(path),), is_capture=False, labels=SCAN.labels)])
    assert records.classes.tolist() == capture.classes[capture.record_rows].tolist()
    assert records.fingerprint == capture.fingerprint


def test_labels_override_a_class_column_only_where_they_match(tmp_path):
    lines = [f"{port},{kdd_line(name)}" for port, name in ((22, "normal"), (80, "normal"), (81, ""))]
    data = write_lines(tmp_path / "data.csv", f"dest_port,{HEADER}", *lines)
    labels = write_lines(tmp_path / "labels.csv", "class,dest_port", "probe,22")
    (dataset,) = load_datasets([Source((str(data),), is_capture=False, labels=labels)])
    assert dataset.classes.tolist() == [PROBE, NORMAL, UNLABELLED]


def test_an_attack_row_that_labels_nothing_in_any_source_is_pointed_out(tmp_path, capsys):
    data = [
        write_lines(tmp_path / f"{port}.csv", f"dest_port,{HEADER}", f"{port},{kdd_line()}")
        for port in (22, 80)
    ]
    labels = write_lines(
        tmp_path / "labels.csv", "class,dest_port", "r2l,22", "normal,53", "dos,81", "dos,80"
    )
    load_datasets([Source((str(path),), is_capture=False, labels=labels) for path in data])
    assert "1 attack row, starting at line 4" in capsys.readouterr().err


def test_rows_that_cannot_be_labelled_are_refused(tmp_path):
    paths = (str(write_lines(tmp_path / "data.csv", kdd_line(""))),)
    with pytest.raises(DataError, match="no class"):
        load_datasets([Source(paths, is_capture=False)])
    with pytest.raises(SettingsError, match=r"match on src_ip, which .*data\.csv lacks"):
        load_datasets([Source(paths, is_capture=False, labels=SCAN.labels)])


def test_a_cut_off_capture_warns_and_a_missing_one_fails(tmp_path, capsys):
    cut = tmp_path / "cut.pcap"
    with pytest.raises(CaptureError, match=r"cut\.pcap"):
        load_datasets([SCAN, Source((str(cut),), all_normal=True)])
    cut.write_bytes((PCAPS / "ordinary.pcap").read_bytes()[:-5])
    assert len(load_datasets([Source((str(cut),), all_normal=True)])[0].rows) > 0
    assert f"warning: {cut}" in capsys.readouterr().err
