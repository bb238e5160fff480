"""The captures that others recorded: their list, and their packets in a form that can be mixed with ours."""

import csv
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from featurize.capture import CaptureReader
from featurize.decode import Decoder
from featurize.errors import CaptureError
from featurize.packets import ICMP, ICMPV6, IPV4_MAPPED, TCP, UDP
from tools.corpus.traffic import wire
from tools.corpus.traffic.dice import Dice
from tools.corpus.traffic.wire import Packet

_EXCERPT_PACKETS, _EXCERPT_SECONDS = 1500, 600
_ORDINARY_FOLDERS = ("benign/", "networks/")
HELD_OUT = frozenset(
    f"public-{source}"
    for source in (
        "cloud-services", "home-gateway", "mercury", "voice-assistant",
        "pcapplusplus", "peafowl", "packet-parser",
    )
)  # fmt: skip
"""Results are reported on these, so no other capture is made from their packets."""


class PublicCapture(NamedTuple):
    file: str
    """Relative to the data folder."""
    group: str
    origin: str
    packets: int

    def manifest_row(self, data: str) -> tuple[str, str, str, str]:
        return f"{data}/{self.file}", "", self.group, self.origin


def list_public(data: Path) -> list[PublicCapture]:
    with (data / "SOURCES.tsv").open(newline="") as file:
        rows = [
            row for row in csv.DictReader(file, delimiter="\t") if row["file"].startswith(_ORDINARY_FOLDERS)
        ]
    return sorted(
        PublicCapture(
            row["file"],
            f"public-{Path(row['file']).parent.name}",
            f"{row['repository']}@{row['commit']} {row['path']} ({row['licence']})",
            int(row["packets"]),
        )
        for row in rows
    )


def pick(dice: Dice, captures: list[PublicCapture]) -> PublicCapture:
    return dice.choices(captures, [capture.packets for capture in captures])[0]


def _address(high: int, low: int) -> bytes:
    if high == 0 and low >> 32 == int(IPV4_MAPPED) >> 32:
        return low.to_bytes(8)[4:]
    return high.to_bytes(8) + low.to_bytes(8)


def _rebuild(row: dict[str, int], data: np.ndarray) -> Packet:
    time, offset = row["time"] / 1e9, row["payload_offset"]
    src = _address(row["src_high"], row["src_low"]), row["src_port"]
    dest = _address(row["dest_high"], row["dest_low"]), row["dest_port"]
    payload = data[offset : offset + row["payload_captured"]].tobytes()
    missing = row["payload_bytes"] - len(payload)
    if row["protocol"] == UDP:
        return wire.udp(time, src, dest, payload, missing)
    if row["protocol"] == TCP:
        packet = wire.tcp(time, src, dest, row["tcp_flags"], row["sequence"], row["acknowledgement"], payload)
    elif row["protocol"] in (ICMP, ICMPV6):
        packet = wire.icmp(time, src[0], dest[0], (src[1], dest[1]), row["sequence"], payload)
    else:
        packet = Packet(time, src[0], dest[0], row["protocol"], payload)
    return packet._replace(missing=missing)


@lru_cache(maxsize=64)
def read_packets(path: Path) -> list[Packet]:
    """A capture's IP packets in time order, without tunnels or options. Times are epoch seconds."""
    reader, decoder = CaptureReader([path]), Decoder()
    batches = [decoder.decode(frames) for frames in reader]
    if reader.errors:
        raise CaptureError(reader.errors[0])
    packets = [
        _rebuild(dict(zip(batch.packets.dtype.names or (), row, strict=True)), batch.data)
        for batch in batches
        for row in batch.packets.tolist()
    ]
    return wire.in_order(packets)


def excerpt(dice: Dice, packets: list[Packet]) -> list[Packet]:
    """A run of packets, moved so that time 0 falls in its first half."""
    first = dice.randint(0, max(len(packets) - _EXCERPT_PACKETS, 0))
    packets = packets[first : first + _EXCERPT_PACKETS]
    zero = packets[dice.randint(0, len(packets) // 2)].time if packets else 0
    moved = (packet._replace(time=packet.time - zero) for packet in packets)
    return [packet for packet in moved if abs(packet.time) < _EXCERPT_SECONDS]
