"""Sorts a recording's frames into connections, apart from the detector whose labels depend on it."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from featurize.packets import ICMP, ICMPV6, TCP, UDP
from tools.corpus.lab.hosts import SERVER_MAC
from tools.corpus.traffic.wire import SYN

PCAP_HEADER_BYTES, ETHERNET_BYTES, MAC_BYTES, ICMP_BYTES = 24, 14, 6, 8

_PCAP_RECORD = struct.Struct("<IIII")
_SERVER_MAC = bytes.fromhex(SERVER_MAC.replace(":", ""))
_IPV4 = struct.Struct("!B3xHHxB2x4s4s")
_IPV6 = struct.Struct("!6xBx16s16s")
_IPV6_FRAGMENT = struct.Struct("!BxHI")
_IPV6_FRAGMENT_PROTOCOL, _SCTP = 44, 132
_IPV4_OFFSET_MASK = 0x1FFF
_PORTS = struct.Struct("!HH")
_TCP_SEQUENCE, _TCP_FLAGS = slice(4, 8), slice(13, 14)
_ICMP = struct.Struct("!B3xH")
_ICMP_ERRORS = {ICMP: (3, 11, 12), ICMPV6: (1, 2, 3, 4)}


@dataclass
class Frame:
    time: float
    data: bytearray
    length: int

    @property
    def is_from_server(self) -> bool:
        return self.data[MAC_BYTES : 2 * MAC_BYTES] == _SERVER_MAC


class Header(NamedTuple):
    """An IP header."""

    src: bytes
    dest: bytes
    protocol: int
    payload_at: int
    identifier: int
    is_later_fragment: bool


class Ends(NamedTuple):
    client: bytes
    server: bytes
    protocol: int
    client_port: int
    """Or an ICMP identifier."""
    server_port: int | None


@dataclass
class Connection:
    ends: Ends
    frames: list[Frame] = field(default_factory=list)

    @property
    def start(self) -> float:
        return self.frames[0].time

    @property
    def end(self) -> float:
        return self.frames[-1].time

    @property
    def may_pass_for_a_reply(self) -> bool:
        """Then a record may name the server as its source."""
        data = self.frames[0].data
        tcp = data[read_header(data, ETHERNET_BYTES).payload_at :]
        is_syn = self.ends.protocol == TCP and tcp[_TCP_FLAGS] == bytes([SYN])
        return self.ends.server_port is not None and not is_syn


def read_frames(pcap: bytes) -> Iterator[Frame]:
    at = PCAP_HEADER_BYTES
    while at < len(pcap):
        seconds, microseconds, captured, length = _PCAP_RECORD.unpack_from(pcap, at)
        at += _PCAP_RECORD.size + captured
        yield Frame(seconds + microseconds / 1e6, bytearray(pcap[at - captured : at]), length)


def pack_frame(frame: Frame) -> bytes:
    seconds, microseconds = divmod(round(frame.time * 1e6), 1_000_000)
    return _PCAP_RECORD.pack(seconds, microseconds, len(frame.data), frame.length) + frame.data


def read_header(data: bytearray, at: int) -> Header:
    if data[at] >> 4 == 4:
        version_and_words, identifier, offset, protocol, src, dest = _IPV4.unpack_from(data, at)
        payload_at = at + 4 * (version_and_words & 0xF)
        return Header(src, dest, protocol, payload_at, identifier, offset & _IPV4_OFFSET_MASK > 0)
    protocol, src, dest = _IPV6.unpack_from(data, at)
    at += _IPV6.size
    if protocol != _IPV6_FRAGMENT_PROTOCOL or len(data) < at + _IPV6_FRAGMENT.size:
        return Header(src, dest, protocol, at, 0, False)
    protocol, offset, identifier = _IPV6_FRAGMENT.unpack_from(data, at)
    return Header(src, dest, protocol, at + _IPV6_FRAGMENT.size, identifier, offset >> 3 > 0)


def quoted_at(frame: Frame, header: Header) -> int | None:
    """Where a server's ICMP error quotes the packet that caused it."""
    errors = _ICMP_ERRORS.get(header.protocol, ())
    if errors and frame.is_from_server and not header.is_later_fragment:
        return header.payload_at + ICMP_BYTES if frame.data[header.payload_at] in errors else None
    return None


def sort_into_connections(frames: list[Frame], marks: list[float]) -> list[Connection]:
    """In order of their start. The same ports are a new connection after a new SYN, or without TCP a mark."""
    connections: list[Connection] = []
    latest: dict[Ends, Connection] = {}
    of_datagram: dict[tuple[bytes, int], Connection] = {}
    coming, mark = marks[::-1], 0.0
    for frame in frames:
        while coming and coming[-1] <= frame.time:
            mark = coming.pop()
        header = read_header(frame.data, ETHERNET_BYTES)
        datagram = header.src, header.identifier
        connection = of_datagram.get(datagram) if header.is_later_fragment else None
        if not connection:
            ends = _ends(frame, header)
            connection = latest.get(ends)
            if not connection or _opens_anew(frame, header, connection, mark):
                connection = latest[ends] = Connection(ends)
                connections.append(connection)
            of_datagram[datagram] = connection
        connection.frames.append(frame)
    return connections


def _opens_anew(frame: Frame, header: Header, earlier: Connection, mark: float) -> bool:
    if frame.is_from_server:
        return False
    if header.protocol != TCP:
        return earlier.start < mark
    tcp, first = frame.data[header.payload_at :], earlier.frames[0].data[header.payload_at :]
    return tcp[_TCP_FLAGS] == bytes([SYN]) and tcp[_TCP_SEQUENCE] != first[_TCP_SEQUENCE]


def _ends(frame: Frame, header: Header) -> Ends:
    from_server = frame.is_from_server
    if at := quoted_at(frame, header):
        header, from_server = read_header(frame.data, at), False
    client, server = (header.dest, header.src) if from_server else (header.src, header.dest)
    payload = frame.data[header.payload_at :]
    if header.protocol in (TCP, UDP, _SCTP) and len(payload) >= _PORTS.size:
        ports = _PORTS.unpack_from(payload)
        return Ends(client, server, header.protocol, *(ports[::-1] if from_server else ports))
    has_identifier = header.protocol in _ICMP_ERRORS and len(payload) >= _ICMP.size
    return Ends(client, server, header.protocol, _ICMP.unpack_from(payload)[1] if has_identifier else 0, None)
