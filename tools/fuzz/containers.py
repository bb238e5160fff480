"""Frames as plain objects, and writers of every variant of pcap and pcapng that the reader knows."""

import struct
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from featurize.packets import FRAME, FrameBatch

SECOND = 10**9
ETHERNET = 1


class Frame(NamedTuple):
    time: int  # nanoseconds
    data: bytes
    link_type: int = ETHERNET
    cut: int = 0  # bytes that were sent after `data` but not captured

    def snapped(self, length: int) -> "Frame":
        return self._replace(data=self.data[:length], cut=self.cut + len(self.data[length:]))

    @property
    def lengths(self) -> tuple[int, int]:
        return len(self.data), len(self.data) + self.cut


def frame_batch(frames: Sequence[Frame], vlan: int = 0) -> FrameBatch:
    offsets = accumulate((len(frame.data) for frame in frames), initial=0)
    rows = [
        (frame.time, at, *frame.lengths, frame.link_type, 0, vlan)
        for frame, at in zip(frames, offsets, strict=False)
    ]
    return FrameBatch(
        np.array(rows, FRAME), np.frombuffer(b"".join(frame.data for frame in frames), np.uint8)
    )


def frames_of(batches: Iterable[FrameBatch]) -> list[Frame]:
    return [
        Frame(time, batch.data[offset : offset + captured].tobytes(), link_type, wire_bytes - captured)
        for batch in batches
        for time, offset, captured, wire_bytes, link_type, _, _ in batch.frames.tolist()
    ]


def pcap(
    frames: Sequence[Frame],
    order: str = "<",
    nanoseconds: bool = False,
    modified: bool = False,
    flags: int = 0,
) -> bytes:
    magic = 0xA1B2CD34 if modified else 0xA1B23C4D if nanoseconds else 0xA1B2C3D4
    link_type = frames[0].link_type if frames else ETHERNET
    parts = [struct.pack(order + "IHH8xII", magic, 2, 4, 262144, link_type | flags)]
    for frame in frames:
        seconds, fraction = divmod(frame.time, SECOND)
        header = struct.pack(order + "4I", seconds, fraction // (1 if nanoseconds else 1000), *frame.lengths)
        parts += [header, bytes(8 * modified), frame.data]
    return b"".join(parts)


def block(kind: int, body: bytes, order: str = "<") -> bytes:
    body = _padded(body)
    length = struct.pack(order + "I", len(body) + 12)
    return struct.pack(order + "I", kind) + length + body + length


def section(order: str = "<") -> bytes:
    return block(0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1), order)


def interface(link_type: int = ETHERNET, options: dict[int, bytes] | None = None, order: str = "<") -> bytes:
    body = struct.pack(order + "H6x", link_type)
    for code, value in (options or {}).items():
        body += struct.pack(order + "HH", code, len(value)) + _padded(value)
    return block(1, body, order)


def packet_block(
    frame: Frame, ticks: int, number: int = 0, order: str = "<", obsolete: bool = False
) -> bytes:
    start = struct.pack(order + "HH", number, 7) if obsolete else struct.pack(order + "I", number)
    fields = struct.pack(order + "4I", *divmod(ticks, 1 << 32), *frame.lengths)
    return block(2 if obsolete else 6, start + fields + frame.data, order)


def simple_block(frame: Frame) -> bytes:
    return block(3, struct.pack("<I", frame.lengths[1]) + frame.data)


def pcapng(
    frames: Sequence[Frame], order: str = "<", digits: int = 6, offset: int = 0, obsolete: bool = False
) -> bytes:
    """One section, with an interface described just before the first frame of each link type."""
    options = {2: b"eth0\x1b", 9: bytes([digits]), 14: struct.pack(order + "q", offset)}
    numbers: dict[int, int] = {}
    parts = [section(order), block(0xBAD, b"a custom block", order)]
    for frame in frames:
        if frame.link_type not in numbers:
            numbers[frame.link_type] = len(numbers)
            parts.append(interface(frame.link_type, options, order))
        ticks = (frame.time - offset * SECOND) * 10**digits // SECOND
        parts.append(packet_block(frame, ticks, numbers[frame.link_type], order, obsolete))
    return b"".join(parts)


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)


def _in_two(first: Callable[..., bytes], second: Callable[..., bytes], frames: Sequence[Frame]) -> bytes:
    return first(frames[: len(frames) // 2]) + second(frames[len(frames) // 2 :])


CONTAINERS: dict[str, Callable[[Sequence[Frame]], bytes]] = {
    "pcap": pcap,
    "pcap big-endian": partial(pcap, order=">"),
    "pcap nanoseconds": partial(pcap, nanoseconds=True),
    "pcap big-endian nanoseconds": partial(pcap, order=">", nanoseconds=True),
    "pcap modified": partial(pcap, modified=True),
    "pcap concatenated": partial(_in_two, pcap, partial(pcap, order=">", nanoseconds=True)),
    "pcapng": pcapng,
    "pcapng big-endian": partial(pcapng, order=">", digits=9),
    "pcapng picoseconds from an offset": partial(pcapng, digits=12, offset=1_699_000_000),
    "pcapng obsolete blocks": partial(pcapng, order=">", obsolete=True),
    "pcapng sections": partial(_in_two, pcapng, partial(pcapng, order=">", digits=9)),
}
