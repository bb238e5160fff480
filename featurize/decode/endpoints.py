"""Whom each frame is between, under any tags and tunnels, for picking whole frames out of a capture."""

from typing import Any

import numpy as np

from featurize.decode.cursor import CURSOR, DECODED, FRAGMENT, IP_PROTOCOL, LINK_TYPE, RAW_IP, TRUNCATED
from featurize.decode.decoder import start_frame
from featurize.decode.headers import layout, read
from featurize.decode.layers import walk
from featurize.flows.icmp import IN_TRANSIT, UNREACHABLE, is_icmp, role_of
from featurize.jit import compiled, helper
from featurize.jit.intrinsics import fold_multiply
from featurize.packets import PACKET, SCTP, TCP, UDP, FrameBatch

ENDPOINTS = np.dtype(
    [
        ("src_high", "u8"),
        ("src_low", "u8"),
        ("dest_high", "u8"),
        ("dest_low", "u8"),
        ("connection", "u8"),  # a digest of both ends, the same both ways
        ("datagram", "u8"),  # a digest that the fragments of one datagram share; 0 for a whole one
        ("frame", "u4"),  # position in the batch
        ("src_port", "u2"),
        ("dest_port", "u2"),
        ("has_ports", "?"),
    ],
    align=True,
)

_PORTS = layout(src=2, dest=2)
_FACTOR = np.uint64(0x9E3779B97F4A7C15)


def endpoints_of(batch: FrameBatch) -> np.ndarray:
    """A row for each IP frame, and after an ICMP error's another for the packet that it quotes."""
    rows = np.empty(2 * len(batch.frames), ENDPOINTS)
    return rows[: _find_endpoints(*batch, np.zeros(1, CURSOR), np.zeros(1, PACKET), rows)]


@compiled
def _find_endpoints(
    frames: np.ndarray, data: np.ndarray, cursors: np.ndarray, packets: np.ndarray, rows: np.ndarray
) -> int:
    cursor, packet, count = cursors[0], packets[0], 0
    for position in range(len(frames)):
        frame = frames[position]
        captured = data[frame.offset : frame.offset + frame.captured]
        start_frame(frame, cursor, packet)
        layer = LINK_TYPE + frame.link_type
        for _ in range(2):
            row = rows[count]
            row.frame = position
            outcome = _read_packet(captured, layer, cursor, packet, row)
            count += (packet.src_high | packet.src_low | packet.dest_high | packet.dest_low) != 0
            if outcome != DECODED or not _is_error(packet):
                break
            layer, cursor.end_unknown = RAW_IP, True
    return count


@helper
def _read_packet(captured: np.ndarray, layer: int, cursor: Any, packet: Any, row: Any) -> int:
    packet.src_high = packet.src_low = packet.dest_high = packet.dest_low = cursor.layers = row.datagram = 0
    outcome = walk(captured, layer, cursor, packet)
    if outcome == FRAGMENT:
        source = _digest(packet.src_high, packet.src_low, cursor.fragment_id)
        row.datagram = _digest(packet.dest_high, packet.dest_low, np.int64(source)) | np.uint64(1)
        if cursor.fragment_offset == 0:
            cursor.end_unknown = True
            outcome = walk(captured, IP_PROTOCOL + packet.protocol, cursor, packet)
    row.src_high, row.src_low = packet.src_high, packet.src_low
    row.dest_high, row.dest_low = packet.dest_high, packet.dest_low
    row.src_port, row.dest_port, row.has_ports = 0, 0, False
    if packet.protocol in (TCP, UDP, SCTP):
        header = captured[cursor.at :]
        if outcome == DECODED:
            row.src_port, row.dest_port, row.has_ports = packet.src_port, packet.dest_port, True
        elif outcome == TRUNCATED and len(header) >= _PORTS.size:  # an error need only quote eight bytes
            row.src_port, row.dest_port, row.has_ports = (
                read(header, _PORTS.src),
                read(header, _PORTS.dest),
                True,
            )
    source = _digest(row.src_high, row.src_low, np.int64(row.src_port))
    row.connection = source + _digest(row.dest_high, row.dest_low, np.int64(row.dest_port)) | np.uint64(1)
    return outcome


@helper
def _is_error(packet: Any) -> bool:
    return is_icmp(packet.protocol) and role_of(packet.protocol, packet.src_port) in (UNREACHABLE, IN_TRANSIT)


@helper
def _digest(high: Any, low: Any, number: int) -> Any:
    digest = _FACTOR
    for word in (high, low, np.uint64(number)):
        digest = fold_multiply(digest ^ word, _FACTOR)
    return digest
