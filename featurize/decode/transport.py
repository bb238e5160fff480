"""TCP, UDP, SCTP and ICMP. Checksums are not checked, since offloading leaves them unfilled."""

from typing import Any

import numpy as np

from featurize.decode.cursor import BAD_TRANSPORT_HEADER, DECODED, TEREDO, TRUNCATED, UDP_PORT
from featurize.decode.headers import layout, read
from featurize.decode.tunnels import has_teredo_address
from featurize.jit import helper
from featurize.packets import ACK, ICMP, ICMPV6, RST, SCTP, SYN, TCP, UDP

# A snap length may cut off the rest of the header.
_TCP = layout(src_port=2, dest_port=2, sequence=4, acknowledgement=4, words=1, flags=1)
_TCP_REST = layout(_start=_TCP.size, window=2, checksum=2)
SHORTEST_TCP_HEADER = 20
_UDP = layout(src_port=2, dest_port=2, length=2, checksum=2)
_ICMP = layout(kind=1, code=1, checksum=2, rest=4)
_RESERVED_ICMP_TYPE = 255
_SCTP = layout(src_port=2, dest_port=2, _tag=4, _checksum=4)
_FIRST_CHUNK = layout(_common=_SCTP.size, kind=1, _flags=1, length=2)
_INIT, _INIT_ACK, _ABORT = 1, 2, 6


@helper(forceinline=True)
def _enter_payload(data: np.ndarray, cursor: Any, packet: Any, header_bytes: int) -> None:
    packet.payload_offset = cursor.at + min(header_bytes, len(data))
    cursor.at += header_bytes
    sent = max(cursor.end - cursor.at, 0)
    packet.payload_bytes = sent
    packet.payload_captured = max(min(len(data) - header_bytes, sent), 0)
    packet.sequence = packet.acknowledgement = packet.tcp_flags = packet.window_closed = 0


@helper
def tcp(data: np.ndarray, cursor: Any, packet: Any) -> int:
    if len(data) < _TCP.size:
        return TRUNCATED
    header_bytes = (read(data, _TCP.words) >> 4) * 4
    if header_bytes < SHORTEST_TCP_HEADER or (
        header_bytes > cursor.end - cursor.at and not cursor.end_unknown
    ):
        return BAD_TRANSPORT_HEADER
    _enter_payload(data, cursor, packet, header_bytes)
    packet.protocol = TCP
    packet.src_port = read(data, _TCP.src_port)
    packet.dest_port = read(data, _TCP.dest_port)
    packet.sequence = read(data, _TCP.sequence)
    packet.acknowledgement = read(data, _TCP.acknowledgement)
    packet.tcp_flags = read(data, _TCP.flags)
    if len(data) >= _TCP_REST.size:
        packet.window_closed, cursor.checksum = (
            read(data, _TCP_REST.window) == 0,
            read(data, _TCP_REST.checksum),
        )
    return DECODED


@helper
def udp(data: np.ndarray, cursor: Any, packet: Any) -> int:
    if len(data) < _UDP.size:
        return TRUNCATED
    length = read(data, _UDP.length)
    if length != 0:  # jumbograms leave it to the IP header
        if length < _UDP.size or (length > cursor.end - cursor.at and not cursor.end_unknown):
            return BAD_TRANSPORT_HEADER
        cursor.end = cursor.at + length
    _enter_payload(data, cursor, packet, _UDP.size)
    packet.protocol = UDP
    packet.src_port = read(data, _UDP.src_port)
    packet.dest_port = read(data, _UDP.dest_port)
    cursor.maybe_udp, cursor.checksum = True, read(data, _UDP.checksum)
    if UDP_PORT + packet.src_port == TEREDO or has_teredo_address(data, _UDP.size):
        return TEREDO
    return UDP_PORT + packet.dest_port


@helper
def sctp(data: np.ndarray, cursor: Any, packet: Any) -> int:
    if len(data) < _FIRST_CHUNK.size:
        return TRUNCATED
    if not _FIRST_CHUNK.size <= _SCTP.size + read(data, _FIRST_CHUNK.length) <= cursor.end - cursor.at:
        return BAD_TRANSPORT_HEADER
    _enter_payload(data, cursor, packet, _SCTP.size)
    packet.protocol = SCTP
    packet.src_port = read(data, _SCTP.src_port)
    packet.dest_port = read(data, _SCTP.dest_port)
    kind = read(data, _FIRST_CHUNK.kind)
    packet.tcp_flags = (
        SYN if kind == _INIT else SYN | ACK if kind == _INIT_ACK else RST if kind == _ABORT else ACK
    )
    return DECODED


@helper
def without_ports(packet: Any, protocol: int, payload_bytes: int) -> None:
    """Make a packet of an IP payload whose header is unknown or missing."""
    packet.protocol, packet.payload_bytes, packet.payload_captured = protocol, payload_bytes, 0
    packet.src_port = _RESERVED_ICMP_TYPE if protocol in (ICMP, ICMPV6) else 0
    packet.dest_port = packet.sequence = packet.acknowledgement = packet.tcp_flags = packet.window_closed = 0


@helper
def icmp(data: np.ndarray, cursor: Any, packet: Any) -> int:
    if len(data) < _ICMP.size:
        return TRUNCATED
    _enter_payload(data, cursor, packet, _ICMP.size)
    packet.protocol = ICMP
    packet.src_port = read(data, _ICMP.kind)
    packet.dest_port = read(data, _ICMP.code)
    packet.sequence, cursor.checksum = read(data, _ICMP.rest), read(data, _ICMP.checksum)
    return DECODED


@helper
def icmpv6(data: np.ndarray, cursor: Any, packet: Any) -> int:
    outcome = icmp(data, cursor, packet)
    packet.protocol = ICMPV6
    return outcome
