"""Running the compiled loops on made-up input, which compiles or loads them ahead of need."""

import os
import struct
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from agent.alerting.incidents.tracker import Tracker
from agent.cli.settings import Settings
from agent.outputs import open_outputs
from agent.outputs.records import RecordFormat
from agent.pipeline import Pipeline
from agent.policy import Policy
from featurize.capture.stream import CaptureStream
from featurize.decode import Decoder
from featurize.flows.extractor import Extractor
from featurize.flows.skew import Aligner
from featurize.packets import PACKET, UDP, FrameBatch, PacketBatch
from featurize.schema import SECOND, SNAPSHOT
from featurize.windows.decaying import DecayingWindows
from featurize.windows.sliding.filling import SlidingWindows
from models.classes import CLASSES, PROBE
from models.verdicts import SnapshotScores, Verdicts

_CONNECTIONS = 2048
_RAW_IP, _SNAP_LENGTH = 101, 65_535
_IP_HEADER = bytes.fromhex("4500001c 00000000 40110000 7f000001 7f000002")
_UDP_HEADER = struct.Struct("!HHH2x")
_SECTION_BLOCK, _INTERFACE_BLOCK, _PACKET_BLOCK = 0x0A0D0D0A, 1, 6


def warm_up(policy: Policy) -> None:
    """Put made-up captures through a throw-away pipeline, and then one flagged snapshot through a tracker."""
    nowhere = Path(os.devnull)
    with open_outputs(Settings(alerts=nowhere, records=nowhere)) as outputs:
        pipeline = Pipeline(policy, outputs, max_connections=_CONNECTIONS)
        for frames in _frames():
            pipeline.feed(frames)
        pipeline.finish()
    _alert(policy)


def _track(_: Policy) -> None:
    packets = np.zeros(_CONNECTIONS, PACKET)
    packets["time"], packets["protocol"], packets["frames"] = SECOND, UDP, 1
    packets["src_port"] = packets["dest_port"] = np.arange(_CONNECTIONS)
    extractor = Extractor(_CONNECTIONS)
    extractor.fills_sliding_columns = False
    list(extractor.feed(PacketBatch(packets, np.frombuffer(b"", np.uint8))))
    list(extractor.finish())


def _fill_windows(_: Policy) -> None:
    DecayingWindows(_CONNECTIONS).fill(np.zeros(1, SNAPSHOT), None)


def _slide_windows(_: Policy) -> None:
    SlidingWindows(_CONNECTIONS).fill(np.zeros(1, SNAPSHOT))


def _decode(_: Policy) -> None:
    decoder = Decoder()
    for frames in _frames():
        list(Aligner().feed(decoder.decode(frames)))
    decoder.finish()


def _score(policy: Policy) -> None:
    snapshots = np.zeros(1, SNAPSHOT)
    snapshots["first"] = True
    Verdicts(policy.model, policy.costs).score(snapshots)


def _write_records(_: Policy) -> None:
    snapshots = np.zeros(1, SNAPSHOT)
    snapshots["final"] = True
    list(RecordFormat().lines(snapshots))


def _walk_ring(_: Policy) -> None:
    from featurize.capture.live.blocks import compile_walk

    compile_walk()


def _alert(policy: Policy) -> None:
    certain = np.eye(len(CLASSES), dtype=np.float32)[[PROBE]]
    flagged = SnapshotScores(certain, np.full(1, PROBE, np.uint8), np.ones(1, bool), certain)
    list(Tracker().observe(np.zeros(1, SNAPSHOT), flagged, policy))


STAGES: dict[str, Callable[[Policy], None]] = {
    "flows": _track,
    "windows": _fill_windows,
    "sliding_windows": _slide_windows,
    "decoding": _decode,
    "alerts": _alert,
    "scores": _score,
    "records": _write_records,
    "ring": _walk_ring,
}
"""Parts of the pipeline that can run, and so compile, without each other. The slowest come first."""


def _frames() -> Iterator[FrameBatch]:
    for capture in (_pcap(), _pcapng()):
        yield from CaptureStream("warm-up").feed(capture)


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
