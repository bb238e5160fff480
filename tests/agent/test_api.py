import re

import numpy as np
import polars as pl
import pytest

from agent.api import CLASSES, Detector, read_frame, read_records
from featurize.errors import CaptureError
from tests.support.command import ROOT, SCAN, run_command


def test_the_frame_holds_what_the_command_writes(capfd, tmp_path):
    run_command(capfd, "--pcap", SCAN, "--model", "kdd99", "--records", tmp_path / "r.csv")
    frame = Detector("kdd99").detect_frame(SCAN)
    written = pl.read_csv(tmp_path / "r.csv", schema=frame.schema | {"start": pl.Float64, "end": pl.Float64})
    assert frame.drop("start", "end").equals(written.drop("start", "end"))
    assert np.allclose(frame["start"].dt.epoch("ns") / 1e9, written["start"], rtol=0, atol=1e-6)
    assert read_frame([SCAN]).equals(frame[:, : -1 - len(CLASSES)])


def test_scores_follow_the_costs():
    detector = Detector("kdd99")
    probabilities, verdicts = detector.score(next(read_records(SCAN)))
    assert np.array_equal(verdicts, detector.costs.risks(probabilities).argmin(axis=1))


def test_an_empty_capture_warns_and_keeps_the_columns(tmp_path):
    (tmp_path / "empty.pcap").write_bytes(SCAN.read_bytes()[:24])
    detector = Detector("kdd99")
    with pytest.warns(UserWarning, match="no packets"):
        frame = detector.detect_frame(tmp_path / "empty.pcap")
    assert (frame.height, frame.schema) == (0, detector.detect_frame(SCAN).schema)


def test_an_unreadable_capture_raises(tmp_path):
    with pytest.raises(CaptureError, match="missing"):
        read_frame(tmp_path / "missing")


def test_the_examples_in_the_manual_run(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.DOTALL)
    assert examples
    for example in examples:
        exec(example, {})
        assert capsys.readouterr().out
