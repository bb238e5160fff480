"""Timing captures made from another one, or made to be awkward."""

import struct
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.l2 import Ether
from scapy.layers.vxlan import VXLAN
from scapy.utils import RawPcapReader

_FILE_HEADER = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1)
_RECORD = struct.Struct("<IIII")
_FIRST_SECOND, _PACKETS_A_SECOND = 1_700_000_000, 50_000
_ETHERNET = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
_VXLAN = bytes(
    _ETHERNET / IP(src="192.0.2.1", dst="192.0.2.2") / UDP(sport=50000, dport=4789) / VXLAN(flags=8)
)
_IPV4 = struct.Struct("!BxH5xB2x4s4s")
_IPV6_PREFIX = bytes.fromhex("20010db80000000000")
_MAC_BYTES, _IP_AT, _IP_LENGTH_AT, _UDP_AT, _UDP_LENGTH_AT = 12, 14, 16, 34, 38


def write(path: Path, frames: Iterable[bytes]) -> Path:
    with path.open("wb") as file:
        file.write(_FILE_HEADER)
        for number, frame in enumerate(frames):
            seconds, step = divmod(number, _PACKETS_A_SECOND)
            file.write(_RECORD.pack(_FIRST_SECOND + seconds, step * 20, len(frame), len(frame)) + frame)
    return path


def rewrapped(capture: Path, change: Callable[[bytes], bytes]) -> Iterator[bytes]:
    with RawPcapReader(str(capture)) as reader:
        yield from (change(frame) for frame, _ in reader)


def in_vxlan(frame: bytes) -> bytes:
    outer = bytearray(_VXLAN + frame)
    struct.pack_into("!H", outer, _IP_LENGTH_AT, len(outer) - _IP_AT)
    struct.pack_into("!H", outer, _UDP_LENGTH_AT, len(outer) - _UDP_AT)
    return bytes(outer)


def over_ipv6(frame: bytes) -> bytes:
    """Each IPv4 /24 becomes a /64."""
    version, _, protocol, *addresses = _IPV4.unpack_from(frame, _IP_AT)
    payload = frame[_IP_AT + 4 * (version & 0x0F) :]
    source, destination = (_IPV6_PREFIX[:5] + address[:3] + bytes(7) + address[3:] for address in addresses)
    header = struct.pack("!IHBB", 6 << 28, len(payload), protocol, 64) + source + destination
    return frame[:_MAC_BYTES] + b"\x86\xdd" + header + payload


def awkward(kind: str, count: int) -> Iterator[bytes]:
    """`flood` is the plain case: SYNs from random sources to one port."""
    is_fragment, is_tiny = kind == "first fragments", kind == "tiny segments"
    header = IP(src="198.18.0.1", dst="192.0.2.10", flags="MF" if is_fragment else 0)
    segment = TCP(sport=40000, dport=23, flags="PA" if is_tiny else "S") / (
        b"a" * (4 if is_fragment else is_tiny)
    )
    frame = bytes(_ETHERNET / header / segment)
    fields: Any = {"src_ip": (">u4", 26), "dest_ip": (">u4", 30), "dest_port": (">u2", 36)}
    fields |= {"sequence": (">u4", 38), "last_byte": ("u1", len(frame) - 1)}
    frames: np.ndarray = np.frombuffer(bytearray(frame * count), np.dtype(fields))
    numbers, random = np.arange(count), np.random.default_rng(0)
    frames["sequence"] = numbers
    if kind == "every port":
        frames["dest_port"] = numbers % 65536
    elif kind == "colliding addresses":
        frames["src_ip"], frames["dest_ip"] = numbers << 12, ~(numbers << 12)  # one sum, one XOR, one low end
    elif not is_tiny:
        frames["src_ip"] = random.integers(1 << 24, 126 << 24, count)
    return (row.tobytes() for row in frames.view(np.uint8).reshape(count, -1))
