import csv
import shutil
from pathlib import Path

import numpy as np
import pytest

from agent.datasets import load_datasets, read_manifest
from pcaps import make
from tests.support.reading import read_snapshots
from tools import corpus
from tools.corpus import build
from tools.corpus.__main__ import main
from tools.corpus.public import list_public, read_packets
from tools.corpus.traffic.wire import write_pcap

SAMPLES = Path(make.__file__).parent


def rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def data(tmp_path, monkeypatch):
    """A data folder made of the samples, and only two variants to build."""
    monkeypatch.setattr(build, "ATTACKS", {"u2r-bare": build.ATTACKS["u2r-bare"]})
    monkeypatch.setattr(build, "ORDINARY", {"normal-ping": build.ORDINARY["normal-ping"]})
    folder = tmp_path / "data"
    for sample, place in (("ordinary.pcap", "benign/office"), ("scan.pcap", "lab")):
        (folder / place).mkdir(parents=True)
        shutil.copy(SAMPLES / sample, folder / place)
    (folder / "SOURCES.tsv").write_text(
        "file\trepository\tcommit\tpath\tlicence\tpackets\n"
        "benign/office/ordinary.pcap\tsome/where\tabc\tx.pcap\tMIT\t500\n"
    )
    scanner = rows(SAMPLES / "scan.labels.csv")[1]["src_ip"]
    (folder / "lab" / "truth.csv").write_text(f"capture,src_ip,class\nscan.pcap,{scanner},probe\n")
    return folder


def run(data, out, *options):
    return main(["--data", str(data), "--out", str(out), "--jobs", "1", *options])


def test_training_can_read_the_manifest(data, tmp_path):
    assert run(data, tmp_path / "out") == 0
    datasets = load_datasets(read_manifest(tmp_path / "out" / "manifest.csv"))
    origins = {dataset.group: dataset.origin for dataset in datasets}
    assert origins.keys() >= {
        "lab-scan",
        "u2r-bare",
        "normal-ping",
        "normal-ping+requests-only",
        "public-office+lossy",
    }
    assert origins["public-office"] == "some/where@abc x.pcap (MIT)"
    assert {attack["overlay"] for attack in rows(tmp_path / "out" / "attacks.csv")} == {"", "public-office"}


def test_nothing_is_made_from_a_held_out_source(data, tmp_path, monkeypatch):
    monkeypatch.setattr(build, "HELD_OUT", {"public-office"})
    assert run(data, tmp_path / "out") == 0
    groups = {row["group"] for row in rows(tmp_path / "out" / "manifest.csv")}
    assert {group for group in groups if group.startswith("public")} == {"public-office"}
    assert {attack["overlay"] for attack in rows(tmp_path / "out" / "attacks.csv")} == {""}


def test_the_seed_decides_every_byte(data, tmp_path):
    def built(name, seed):
        run(data, tmp_path / name, "--seed", seed, "--instances", "2")
        return {path.name: path.read_bytes() for path in (tmp_path / name).iterdir()}

    first = built("first", "1")
    assert built("same", "1") == first
    assert built("other", "2")["u2r-bare-00.pcap"] != first["u2r-bare-00.pcap"]


@pytest.mark.parametrize("missing", ["SOURCES.tsv", "benign/office/ordinary.pcap"])
def test_missing_data_is_named_and_leaves_no_folder(data, tmp_path, capsys, missing):
    (data / missing).unlink()
    assert run(data, tmp_path / "out") == 1
    assert missing in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [data]


def test_an_existing_folder_is_refused(data, capsys):
    with pytest.raises(SystemExit):
        run(data, data)
    assert "already exists" in capsys.readouterr().err


def test_a_rebuilt_capture_has_the_same_connections(tmp_path):
    write_pcap(tmp_path / "rebuilt.pcap", read_packets(SAMPLES / "ordinary.pcap"), epoch=0)
    columns = ["src_port", "dest_port", "service", "flag", "src_bytes", "dst_bytes", "src_packets"]
    original, rebuilt = (
        np.concatenate(list(read_snapshots([path])))[columns].tolist()
        for path in (SAMPLES / "ordinary.pcap", tmp_path / "rebuilt.pcap")
    )
    assert rebuilt == original


def test_the_committed_list_of_public_captures_is_current(shared_data):
    committed = [tuple(row.values()) for row in rows(Path(corpus.__file__).parent / "public.csv")]
    assert committed == [capture.manifest_row("$DATA") for capture in list_public(shared_data)]
    on_disk = {
        f"$DATA/{path.relative_to(shared_data)}"
        for folder in ("benign", "networks")
        for path in shared_data.glob(f"{folder}/*/*")
    }
    assert {row[0] for row in committed} == on_disk
