"""Packets as bytes, and the pcap file that holds them. Scapy would take 20 times as long."""

import struct
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from featurize.packets import ICMP, ICMPV6, TCP, UDP

FIN, SYN, RST, PSH, ACK, URG = 1, 2, 4, 8, 16, 32
GRE, ESP = 47, 50
WHOLE = 65535

_PCAP_HEADER = struct.Struct("<IHHiIII")
_PCAP_RECORD = struct.Struct("<IIII")
_PCAP_MAGIC, _LINKTYPE_ETHERNET = 0xA1B2C3D4, 1
_IPV4 = struct.Struct("!BBHHHBBH4s4s")
_IPV6 = struct.Struct("!IHBB16s16s")
_IPV6_FRAGMENT = struct.Struct("!BxHI")
_IPV6_FRAGMENT_PROTOCOL = 44
_TCP = struct.Struct("!HHIIBBHHH")
_UDP = struct.Struct("!HHHH")
_ICMP = struct.Struct("!BBHI")
_CHECKSUM_AT = {TCP: 16, UDP: 6, ICMP: 2, ICMPV6: 2}
_DONT_FRAGMENT, _MORE_FRAGMENTS = 0x4000, 0x2000
_HOP_LIMIT = 64
_ETHERNET_BYTES = 14


class Fragment(NamedTuple):
    identifier: int
    offset: int
    more: bool


class Packet(NamedTuple):
    time: float
    src: bytes
    dest: bytes
    protocol: int
    data: bytes
    """What follows the IP header."""
    missing: int = 0
    """Bytes beyond `data` that were sent but are not known."""
    fragment: Fragment | None = None


def _checksum(data: bytes) -> bytes:
    # The one's complement sum of 16-bit words is the whole number modulo 65,535.
    total = int.from_bytes(data) << 8 * (len(data) % 2)
    return (0xFFFF - total % 0xFFFF).to_bytes(2)


def _summed(time: float, src: bytes, dest: bytes, protocol: int, data: bytes) -> Packet:
    pseudo_header = b"" if protocol == ICMP else src + dest + (protocol + len(data)).to_bytes(4)
    checksum = _checksum(pseudo_header + data)
    if checksum == b"\xff\xff" and protocol != UDP:
        checksum = b"\0\0"
    at = _CHECKSUM_AT[protocol]
    return Packet(time, src, dest, protocol, data[:at] + checksum + data[at + 2 :])


def tcp(
    time: float,
    src: tuple[bytes, int],
    dest: tuple[bytes, int],
    flags: int,
    sequence: int,
    acknowledgement: int = 0,
    payload: bytes = b"",
    options: bytes = b"",
    window_closed: bool = False,
) -> Packet:
    words = (_TCP.size + len(options)) // 4
    window = 0 if window_closed or flags & RST else 64240
    header = _TCP.pack(
        src[1], dest[1], sequence % 2**32, acknowledgement % 2**32, words << 4, flags, window, 0, 0
    )
    return _summed(time, src[0], dest[0], TCP, header + options + payload)


def udp(
    time: float, src: tuple[bytes, int], dest: tuple[bytes, int], payload: bytes, missing: int = 0
) -> Packet:
    header = _UDP.pack(src[1], dest[1], _UDP.size + len(payload) + missing, 0)
    return _summed(time, src[0], dest[0], UDP, header + payload)._replace(missing=missing)


def icmp(time: float, src: bytes, dest: bytes, kind: tuple[int, int], word: int, payload: bytes) -> Packet:
    """An ICMP or ICMPv6 message. `kind` is its type and code, and `word` the rest of its header."""
    protocol = ICMP if len(src) == 4 else ICMPV6
    return _summed(time, src, dest, protocol, _ICMP.pack(*kind, 0, word) + payload)


def ports(packet: Packet) -> tuple[int, int]:
    return int.from_bytes(packet.data[:2]), int.from_bytes(packet.data[2:4])


def flags_and_payload(segment: Packet) -> tuple[int, bytes]:
    """Of a first fragment, as much as it holds."""
    _, _, _, _, words, flags, *_ = _TCP.unpack_from(segment.data.ljust(_TCP.size, b"\0"))
    return flags, segment.data[max(words >> 4 << 2, _TCP.size) :]


def snapped(packet: Packet, snap_bytes: int) -> Packet:
    """The packet as it is kept when frames are cut to `snap_bytes`."""
    kept = packet.data[: snap_bytes - _ETHERNET_BYTES - len(ip_header(packet))]
    return packet._replace(data=kept, missing=packet.missing + len(packet.data) - len(kept))


def piece(packet: Packet, identifier: int, offset: int, size: int) -> Packet:
    """One fragment of a packet."""
    more = offset + size < len(packet.data)
    return packet._replace(
        data=packet.data[offset : offset + size], fragment=Fragment(identifier, offset, more)
    )


def fragments(packet: Packet, identifier: int, size: int) -> list[Packet]:
    """The packet in pieces of `size` bytes, a multiple of 8; or itself, if it fits."""
    if len(packet.data) <= size:
        return [packet]
    return [piece(packet, identifier, offset, size) for offset in range(0, len(packet.data), size)]


def ip_header(packet: Packet) -> bytes:
    length = len(packet.data) + packet.missing
    return _ipv4_header(packet, length) if len(packet.src) == 4 else _ipv6_header(packet, length)


def _ipv4_header(packet: Packet, length: int) -> bytes:
    identifier, placement = 0, _DONT_FRAGMENT
    if fragment := packet.fragment:
        identifier, placement = fragment.identifier, fragment.offset // 8 | _MORE_FRAGMENTS * fragment.more
    total = min(_IPV4.size + length, WHOLE)
    header = _IPV4.pack(
        0x45, 0, total, identifier, placement, _HOP_LIMIT, packet.protocol, 0, packet.src, packet.dest
    )
    return header[:10] + _checksum(header) + header[12:]


def _ipv6_header(packet: Packet, length: int) -> bytes:
    protocol, extension = packet.protocol, b""
    if fragment := packet.fragment:
        extension = _IPV6_FRAGMENT.pack(protocol, fragment.offset | fragment.more, fragment.identifier)
        protocol = _IPV6_FRAGMENT_PROTOCOL
    total = min(len(extension) + length, WHOLE)
    return _IPV6.pack(6 << 28, total, protocol, _HOP_LIMIT, packet.src, packet.dest) + extension


def frame(packet: Packet) -> bytes:
    """The Ethernet frame, between locally administered addresses made from the IP addresses."""
    ethertype = b"\x08\x00" if len(packet.src) == 4 else b"\x86\xdd"
    link = b"\2\0" + packet.dest[-4:] + b"\2\0" + packet.src[-4:] + ethertype
    return link + ip_header(packet) + packet.data


def in_order(packets: Iterable[Packet]) -> list[Packet]:
    return sorted(packets, key=lambda packet: packet.time)


def write_pcap(path: Path, packets: Iterable[Packet], epoch: int, snap_bytes: int = WHOLE) -> None:
    """Writes packets in the order given. Their times count from `epoch`."""
    with path.open("wb") as file:
        file.write(_PCAP_HEADER.pack(_PCAP_MAGIC, 2, 4, 0, 0, snap_bytes, _LINKTYPE_ETHERNET))
        for packet in packets:
            whole = frame(packet)
            kept = whole[:snap_bytes]
            seconds, microseconds = divmod(round(packet.time * 1e6), 1_000_000)
            header = _PCAP_RECORD.pack(epoch + seconds, microseconds, len(kept), len(whole) + packet.missing)
            file.write(header + kept)
