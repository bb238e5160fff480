"""Live sources, turned by hand while the clock jumps."""

from contextlib import contextmanager

import numpy as np
import pytest

from agent.cli.settings import Settings
from agent.outputs import open_outputs
from agent.pipeline import Pipeline
from agent.policy import load_policy
from featurize.capture.live import follow
from featurize.capture.live.capture import LiveCapture
from featurize.capture.live.folder import Folder
from featurize.capture.live.progress import Progress
from featurize.capture.stream import CaptureStream
from featurize.flow_meter import FlowMeter
from featurize.schema import SECOND
from tests.support.live import EPOCH, eventually, pcap_bytes, scan, visit
from tests.support.sensor import read_rows

TICK = SECOND // 10


class SimulatedLink:
    name, up, has_frames, dropped = "simulated", True, False, 0

    def __init__(self):
        self.now = EPOCH * SECOND
        self.arriving = []

    def read(self):
        if not self.arriving:
            return None
        (batch,) = CaptureStream(self.name).feed(pcap_bytes(self.arriving))
        batch.frames["time"] = self.now - TICK + np.arange(len(batch.frames)) * 1000
        self.arriving = []
        return batch

    def check(self): ...
    def close(self): ...


@contextmanager
def running_pipeline(records=None):
    """Gives the pipeline, and its count of alerts by class."""
    settings = Settings(records=records)
    with open_outputs(settings) as outputs:
        pipeline = Pipeline(load_policy(settings), outputs, max_connections=1000)
        yield pipeline, outputs.alerts.written
        pipeline.finish()


@pytest.mark.parametrize("step_seconds", [-86400, -30, -1, 30, 86400])
def test_after_a_clock_step_a_scan_is_reported_on_time_and_nothing_is_lost(tmp_path, step_seconds):
    link = SimulatedLink()
    capture = LiveCapture([link], clock=lambda: link.now)
    with running_pipeline(tmp_path / "records") as (pipeline, alerts):

        def live_through(seconds, packets):
            link.arriving = packets
            for _ in range(seconds * SECOND // TICK):
                link.now += TICK
                for traffic in capture.traffic():
                    pipeline.feed(traffic)

        live_through(1, visit(1000)[:5])
        link.now += step_seconds * SECOND
        live_through(5, visit(1000)[5:] + scan(60))
        assert alerts == {"probe": 1}
    records = read_rows(tmp_path / "records")
    assert sum(int(row["src_packets"]) + int(row["dst_packets"]) for row in records) == 128
    assert all(0 <= float(row["duration"]) < 60 for row in records)


def test_the_silence_before_the_first_packet_changes_no_snapshot():
    batches = list(CaptureStream("scan").feed(pcap_bytes(scan(200))))

    def snapshots(*silence):
        return np.concatenate(list(FlowMeter(1000).snapshots([*silence, *batches]))).tolist()

    assert snapshots(EPOCH * SECOND - SECOND - TICK // 3) == snapshots()


def test_each_pause_in_a_followed_folder_brings_out_its_alerts(spool, monkeypatch):
    monkeypatch.setattr(follow, "PATIENCE_SECONDS", 0.01)
    follower = follow.FollowedFolder(Folder(spool), Progress())
    with running_pipeline() as (pipeline, alerts):

        def turn():
            for traffic in filter(None, (follower.read(), follower.quiet_until)):
                pipeline.feed(traffic)

        for host in (1, 2, 3):
            (spool / f"{host}.pcap").write_bytes(pcap_bytes(scan(60, EPOCH + host / 10, f"198.18.1.{host}")))
            eventually(lambda expected=host: turn() or alerts["probe"] == expected)
