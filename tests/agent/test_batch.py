import gc
import re
import shutil
from pathlib import Path

import pytest

from agent.batch.names import result_names
from agent.cli.main import run
from agent.pipeline import Pipeline
from models.costs import CUP_COSTS, write_costs
from models.evaluation.tuning import scale_costs

PCAPS = Path(__file__).parents[2] / "pcaps"


@pytest.fixture(autouse=True)
def captures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, sample in {"a/x.pcap": "scan", "b/x.pcap": "ordinary", "y.pcap": "guessing"}.items():
        Path(name).parent.mkdir(exist_ok=True)
        shutil.copy(PCAPS / f"{sample}.pcap", name)


@pytest.fixture
def batch(capfd):
    def call(flags, status=0):
        actual = run(["batch", "--model", "kdd99", "--out", "out", "--jobs", "1", *flags.split()])
        summary = capfd.readouterr().err
        assert actual == status, summary
        return summary

    return call


def results():
    return sorted(path.name for path in Path("out").glob("[!.]*"))


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        ("/a/x /b/x /a/y /a/y", "a_x b_x y"),
        ("/1/day/x /2/day/x /2/night/x", "1_day_x 2_day_x night_x"),
        ("/a/x /b/X", "a_x b_X"),
    ],
)
def test_parent_folders_are_added_only_where_names_collide(paths, expected):
    names = result_names([Path(path) for path in paths.split()], lambda *_: False)
    assert list(names.values()) == expected.split()


def test_names_stay_distinct_and_short_where_folders_cannot_separate_them():
    paths = ["/a/x", "/a/X", "/a_x", "/x", "/a_b/c/x", "/a/b_c/x", "/d/b_c/x", "/d/c/x", "/" + "n" * 255]
    names = result_names([Path(path) for path in paths], lambda *_: False).values()
    assert len({name.casefold() for name in names}) == len(paths)
    assert max(map(len, names)) < 100


def test_parallel_results_are_those_of_single_runs(batch):
    batch("a/x.pcap b/x.pcap b --records --jobs 2")
    for name, path in {"a_x.pcap": "a/x.pcap", "b_x.pcap": "b/x.pcap", "b": "b"}.items():
        alerts, records = Path(f"{name}.alerts.jsonl"), Path(f"{name}.records.csv")
        assert run(f"--pcap {path} --model kdd99 --alerts {alerts} --records {records}".split()) == 0
        assert ("out" / alerts).read_bytes() == alerts.read_bytes()
        assert ("out" / records).read_bytes() == records.read_bytes()
    assert Path("out/a_x.pcap.alerts.jsonl").stat().st_size > 0


def test_a_rerun_skips_finished_captures_and_gives_the_same_summary(batch):
    first = batch("a/x.pcap y.pcap")
    written = Path("out/x.pcap.alerts.jsonl").stat()
    second = batch("a/x.pcap y.pcap")
    assert "0 scored, 2 skipped" in second
    assert first.split("failed")[1] == second.split("failed")[1]
    assert Path("out/x.pcap.alerts.jsonl").stat().st_mtime_ns == written.st_mtime_ns


@pytest.mark.parametrize(
    ("change", "flags", "scored"),
    [
        (lambda: shutil.copy("b/x.pcap", "y.pcap"), "", 1),
        (lambda: shutil.copy("b/x.pcap", "a/later.pcap"), "", 1),
        (lambda: Path("out/y.pcap.alerts.jsonl").unlink(), "", 1),
        (lambda: Path("out/.batch/a.json").write_text("{"), "", 1),
        (lambda: write_costs(scale_costs(CUP_COSTS, 2), "costs.csv"), "", 2),
        (lambda: None, "--records", 2),
        (lambda: None, "--suppress 10.0.0.1", 2),
        (lambda: shutil.copy("costs.csv", "copy.csv"), "--costs copy.csv", 0),
    ],
    ids=["input", "folder", "lost result", "damaged receipt", "costs", "records", "setting", "same costs"],
)
def test_a_rerun_scores_again_what_a_change_affects(batch, change, flags, scored):
    write_costs(CUP_COSTS, "costs.csv")
    batch("a y.pcap --costs costs.csv")
    change()
    assert f": {scored} scored" in batch(f"a y.pcap --costs costs.csv {flags}")


def test_a_later_run_leaves_a_namesake_alone(batch):
    batch("a/x.pcap")
    batch("b/x.pcap")
    assert results() == ["b_x.pcap.alerts.jsonl", "x.pcap.alerts.jsonl"]


def test_bad_captures_are_named_and_do_not_stop_the_rest(batch):
    Path("a/bad.pcap").write_text("not a capture at all, but long enough to be one")
    for _ in range(2):
        summary = batch("a/bad.pcap missing.pcap a y.pcap", status=1)
        assert re.search(r"error: .*bad\.pcap", summary) and re.search(r"error: .*missing\.pcap", summary)
        assert "3 failed" in summary
    assert results() == ["a.alerts.jsonl", "y.pcap.alerts.jsonl"]


def test_a_malformed_scheduler_address_is_a_usage_error(batch):
    pytest.importorskip("distributed")
    assert "unknown address scheme" in batch("y.pcap --scheduler tpc://127.0.0.1:1", status=2)


def test_results_never_land_in_an_input(batch):
    assert "choose another --out" in batch("a --out a/results", status=2)
    assert not Path("a/results").exists()


def test_a_finished_captures_tables_are_freed_without_waiting_for_the_collector(batch):
    def pipelines():
        return sum(type(each) is Pipeline for each in gc.get_objects())

    gc.collect()
    before = pipelines()
    gc.disable()
    try:
        batch("a b y.pcap")
        assert pipelines() == before
    finally:
        gc.enable()
