"""Compiling, or loading, every loop of the pipeline ahead of need."""

import os
import struct
from pathlib import Path

import numpy as np

from agent.alerting.incidents.tracker import Tracker
from agent.cli.settings import Settings
from agent.outputs import open_outputs
from agent.pipeline import Pipeline
from agent.policy import Policy
from featurize.capture.stream import CaptureStream
from featurize.schema import SNAPSHOT
from models.classes import CLASSES, PROBE
from models.verdicts import SnapshotScores

_CONNECTIONS = 2048  # enough for every table to grow
_RAW_IP, _SNAP_LENGTH = 101, 65_535
_IP_HEADER = bytes.fromhex("4500001c 00000000 40110000 7f000001 7f000002")
_UDP_HEADER = struct.Struct("!HHH2x")
_SECTION_BLOCK, _INTERFACE_BLOCK, _PACKET_BLOCK = 0x0A0D0D0A, 1, 6


def warm_up(policy: Policy) -> None:
    """Put made-up captures through a throw-away pipeline, and then one flagged snapshot through a tracker."""
    nowhere = Path(os.devnull)
    with open_outputs(Settings(alerts=nowhere, records=nowhere)) as outputs:
        pipeline = Pipeline(policy, outputs, max_connections=_CONNECTIONS)
        for capture in (_pcap(), _pcapng()):
            for frames in CaptureStream("warm-up").feed(capture):
                pipeline.feed(frames)
        pipeline.finish()
    flagged = SnapshotScores(
        np.ones((1, len(CLASSES)), np.float32), np.full(1, PROBE, np.uint8), np.ones(1, bool)
    )
    list(Tracker().observe(np.zeros(1, SNAPSHOT), flagged, policy))


def _timed_datagram(port: int) -> bytes:
    """A packet with its time and lengths, which both containers lay out alike."""
    datagram = _IP_HEADER + _UDP_HEADER.pack(port, port, _UDP_HEADER.size)
    return struct.pack("<IIII", 1, 0, len(datagram), len(datagram)) + datagram


def _pcap() -> bytes:
    header = struct.pack("<IHH8xII", 0xA1B2C3D4, 2, 4, _SNAP_LENGTH, _RAW_IP)
    return header + b"".join(map(_timed_datagram, range(_CONNECTIONS)))


def _pcapng() -> bytes:
    def block(kind: int, body: bytes) -> bytes:
        length = struct.pack("<I", len(body) + 12)
        return struct.pack("<I", kind) + length + body + length

    section = block(_SECTION_BLOCK, struct.pack("<IHHq", 0x1A2B3C4D, 1, 0, -1))
    interface = block(_INTERFACE_BLOCK, struct.pack("<H2xI", _RAW_IP, _SNAP_LENGTH))
    return section + interface + block(_PACKET_BLOCK, bytes(4) + _timed_datagram(1))
