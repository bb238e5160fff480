"""What one packet changes in its connection."""

from typing import Any

import numpy as np

from featurize.addresses import is_to_group
from featurize.flows.flow import COUNT_LIMIT
from featurize.flows.novelty import carries_news
from featurize.flows.roles import is_dns_query
from featurize.flows.sequence import (
    acknowledges_recent_data,
    count_acknowledgement,
    count_segment,
    unacknowledged_payload,
    unseen_payload,
)
from featurize.flows.services import service_of
from featurize.flows.tcp import update_state
from featurize.jit import helper
from featurize.jit.pool import NONE
from featurize.packets import RST, TCP, UDP, URG
from featurize.protocols import inspect

_BYTES_PER_ACKNOWLEDGEMENT = 256


@helper(forceinline=True)
def name_flow(flow: Any, packet: Any, data: np.ndarray) -> None:
    """Fill in what the first packet settles, with its sender as the originator."""
    flow.src_ip.high, flow.src_ip.low, flow.src_port = packet.src_high, packet.src_low, packet.src_port
    flow.dest_ip.high, flow.dest_ip.low, flow.dest_port = packet.dest_high, packet.dest_low, packet.dest_port
    flow.protocol = packet.protocol
    flow.service = service_of(flow)
    flow.dns_query, flow.to_group = is_dns_query(packet, data), is_to_group(packet)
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
    sender.flags_seen |= packet.tcp_flags
    if packet.protocol == TCP:
        fresh = count_segment(sender, packet)
        is_new = fresh + count_acknowledgement(peer, packet) > 0
        flow.progressed |= is_new and sender.packets > 0
        # After a loss, each new segment rightly draws the same acknowledgement, even if we see none of them.
        peer.repeating &= fresh == 0
        if not is_new and acknowledges_recent_data(peer, packet):
            is_new = packet.acknowledgement != sender.last_digest or (
                peer.packets == 0 and peer.sent > sender.packets * _BYTES_PER_ACKNOWLEDGEMENT
            )
        sender.last_digest, sender.window_closed = packet.acknowledgement, packet.window_closed
        update_state(sender, peer, packet.tcp_flags, packet.payload_bytes > 0, from_originator)
        if packet.tcp_flags & URG:
            flow.urgent = min(flow.urgent + 1, COUNT_LIMIT)
        unseen = 0 if flow.inspection_over else unseen_payload(sender, packet)
    else:
        sender.sent += packet.payload_bytes
        unseen = 0 if flow.inspection_over or packet.protocol != UDP else packet.payload_bytes
        is_new = (peer.spoke and not from_originator) or carries_news(sender, packet, data, peer.spoke)
    # A turn lasts until the other end sends more.
    turn = np.uint32(np.int64(peer.sent) * 4 + 2 + from_originator)
    if unseen > 0 and turn != flow.skipped_turn:
        skips = _inspect_payload(
            table.sessions, table.memory[0], slot, flow, packet, data, unseen, from_originator
        )
        flow.skipped_turn = turn if skips else 0
    sender.recent_packets = min(sender.recent_packets + 1, COUNT_LIMIT)
    # The first repeat is let off, since a mirror port may show every packet twice.
    if sender.repeating and not is_new:
        sender.recent_repeats = min(sender.recent_repeats + 1, COUNT_LIMIT)
    sender.repeating = not is_new and sender.packets > 0
    sender.spoke |= packet.tcp_flags & RST == 0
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
    peer = flow.responder if from_originator else flow.originator
    lag = unacknowledged_payload(peer, packet) if packet.protocol == TCP else 0
    inspect(session, memory, flow, from_originator, data[offset : offset + captured], np.int64(fresh), lag)
    flow.inspection_over = session.ignored
    return session.skips_turn
