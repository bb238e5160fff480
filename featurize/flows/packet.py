"""What one packet changes in its connection."""

from typing import Any

import numpy as np

from featurize.flows.flow import COUNT_LIMIT
from featurize.flows.roles import is_dns_query
from featurize.flows.sequence import (
    acknowledges_recent_data,
    count_acknowledgement,
    count_segment,
    unseen_payload,
)
from featurize.flows.services import service_of
from featurize.flows.tcp import URG, update_state
from featurize.jit import helper
from featurize.jit.pool import NONE
from featurize.packets import TCP, UDP
from featurize.protocols import inspect

_HEAD_BYTES, _DIGEST_BYTES, _DIGEST_FACTOR = 8, 16, 31
_EACH_BYTES_LOW_BIT, _EACH_BYTES_HIGH_BIT = np.uint64(0x0101010101010101), np.uint64(0x8080808080808080)


@helper(forceinline=True)
def name_flow(flow: Any, packet: Any, data: np.ndarray, from_originator: bool) -> None:
    """Fill in what the first packet settles."""
    sender, receiver = (flow.src_ip, flow.dest_ip) if from_originator else (flow.dest_ip, flow.src_ip)
    sender.high, sender.low = packet.src_high, packet.src_low
    receiver.high, receiver.low = packet.dest_high, packet.dest_low
    flow.src_port = packet.src_port if from_originator else packet.dest_port
    flow.dest_port = packet.dest_port if from_originator else packet.src_port
    flow.protocol = packet.protocol
    flow.service = service_of(flow)
    flow.dns_query = is_dns_query(packet, data)
    flow.start = packet.time
    flow.interface, flow.outer_vlan, flow.inner_vlan = packet.interface, packet.outer_vlan, packet.inner_vlan


@helper(forceinline=True)
def is_from_originator(flow: Any, packet: Any) -> bool:
    same_address = packet.src_low == flow.src_ip.low and packet.src_high == flow.src_ip.high
    return same_address and packet.src_port == flow.src_port


@helper(forceinline=True)
def add_packet(table: Any, slot: Any, packet: Any, data: np.ndarray, from_originator: bool) -> None:
    flow = table.flows.rows[slot]
    sender, peer = (flow.originator, flow.responder) if from_originator else (flow.responder, flow.originator)
    if packet.protocol == TCP:
        fresh = count_segment(sender, packet)
        is_new = fresh + count_acknowledgement(peer, packet) > 0
        flow.progressed |= is_new and sender.packets > 0
        if from_originator:
            is_new |= packet.acknowledgement != flow.last_digest and acknowledges_recent_data(peer, packet)
            flow.last_digest, flow.window_closed = packet.acknowledgement, packet.window_closed
        elif fresh > 0:
            flow.repeating = False  # after a loss, each new segment rightly draws the same acknowledgement
        update_state(sender, peer, packet.tcp_flags, packet.payload_bytes > 0, from_originator)
        if packet.tcp_flags & URG:
            flow.urgent = min(flow.urgent + 1, COUNT_LIMIT)
        unseen = 0 if flow.inspection_over else unseen_payload(sender, packet)
    else:
        sender.sent += packet.payload_bytes
        unseen = 0 if flow.inspection_over or packet.protocol != UDP else packet.payload_bytes
        is_new = not from_originator or _carries_news(flow, packet, data)
    # A turn lasts until the other end sends more.
    turn = np.uint32(np.int64(peer.sent) * 4 + 2 + from_originator)
    if unseen > 0 and turn != flow.skipped_turn:
        skips = _inspect_payload(
            table.sessions, table.memory[0], slot, flow, packet, data, unseen, from_originator
        )
        flow.skipped_turn = turn if skips else 0
    if from_originator:
        flow.recent_packets = min(flow.recent_packets + 1, COUNT_LIMIT)
        # The first repeat is let off, since a mirror port may show every packet twice.
        if flow.repeating and not is_new:
            flow.recent_repeats = min(flow.recent_repeats + 1, COUNT_LIMIT)
        flow.repeating = not is_new and sender.packets > 0
    else:
        flow.recent_replies = min(flow.recent_replies + 1, COUNT_LIMIT)
    flow.wrong_fragments = min(flow.wrong_fragments + packet.wrong_fragments, COUNT_LIMIT)
    sender.segment = packet.segment
    sender.packets = min(sender.packets + np.int64(packet.frames), np.iinfo(np.uint32).max)
    sender.wire_bytes += packet.wire_bytes


@helper
def _inspect_payload(
    sessions: np.ndarray,
    memory: Any,
    slot: Any,
    flow: Any,
    packet: Any,
    data: np.ndarray,
    fresh: int,
    from_originator: bool,
) -> bool:
    """Returns whether the rest of the sender's turn may go unread."""
    if not flow.inspected:
        sessions[slot] = sessions[NONE]
        flow.inspected = True
    repeated = packet.payload_bytes - fresh
    captured = max(packet.payload_captured - repeated, 0)
    offset = packet.payload_offset + min(repeated, np.int64(packet.payload_captured))
    session = sessions[slot]
    inspect(session, memory, flow, from_originator, data[offset : offset + captured], np.int64(fresh))
    flow.inspection_over = session.ignored
    return session.skips_turn


@helper(forceinline=True)
def _carries_news(flow: Any, packet: Any, data: np.ndarray) -> bool:
    """Real streams put a counter in a fixed header. A flood repeats one datagram, or is noise throughout."""
    digest, head = np.uint32(packet.payload_bytes), np.uint64(0)
    for at in range(min(packet.payload_captured, _DIGEST_BYTES)):
        byte = data[packet.payload_offset + at]
        digest = np.uint32(digest * _DIGEST_FACTOR + byte)
        if at < _HEAD_BYTES:
            head = head << np.uint64(8) | np.uint64(byte)
    changes, differs = head ^ flow.last_head, digest != flow.last_digest
    flow.last_head, flow.last_digest = head, digest
    shares_a_byte = (changes - _EACH_BYTES_LOW_BIT) & ~changes & _EACH_BYTES_HIGH_BIT != 0
    return differs and (shares_a_byte or flow.responder.packets > 0)
