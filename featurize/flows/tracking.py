"""The loop that leads each packet to its connection and fires the timers in between."""

from typing import Any

import numpy as np

from featurize.flows.clock import read_clock
from featurize.flows.flow import EndReason
from featurize.flows.icmp import (
    IN_TRANSIT,
    NOTICE,
    REQUEST,
    UNREACHABLE,
    asks_for_smaller_packets,
    is_icmp,
    quoted_key,
    role_of,
)
from featurize.flows.keys import connection_key, endpoint_key
from featurize.flows.novelty import DIGEST_BYTES
from featurize.flows.packet import add_packet, is_from_originator
from featurize.flows.requests import claim_lost_request
from featurize.flows.roles import assign_roles
from featurize.flows.table import FlowTable, attach, detach, open_flow, take_snapshot, timeout_reason, wake
from featurize.flows.tcp import starts_anew
from featurize.flows.timers import ACTIVE, CLOSING, NEW, WAITS, idle_queue, least_needed, next_due
from featurize.jit import compiled, helper
from featurize.jit.intrinsics import prefetch, prefetch_whole
from featurize.jit.pool import NONE, find, first_in_bucket, free_rows, mix, prefetch_bucket, prefetch_row
from featurize.packets import ACK, SYN, TCP

ARRIVAL = np.dtype([("key", "u8"), ("reading", "i8")], align=True)

_PACKET_LEAD, _BUCKET_LEAD, _ROW_LEAD = 32, 24, 8


@compiled
def stamp(table: FlowTable, packets: np.ndarray, following_time: int, arrivals: np.ndarray) -> None:
    """Work out each packet's key and clock reading ahead, so that `track` can prefetch by key."""
    secret, clock = table.secret[0], table.status[0].clock
    for index in range(len(packets)):
        packet = packets[index]
        src_port, dest_port = np.uint32(packet.src_port), np.uint32(packet.dest_port)
        if is_icmp(packet.protocol):
            src_port = dest_port = packet.sequence
        source = endpoint_key(secret, packet.src_high, packet.src_low, src_port)
        destination = endpoint_key(secret, packet.dest_high, packet.dest_low, dest_port)
        arrivals[index].key = connection_key(secret, source, destination, packet.protocol)
        next_time = packets[index + 1].time if index + 1 < len(packets) else following_time
        if packet.overdue and packet.time + clock.offset < clock.newest:
            arrivals[index].reading = clock.newest
        else:
            arrivals[index].reading = read_clock(clock, packet.time, next_time)


@compiled
def track(
    table: FlowTable,
    packets: np.ndarray,
    arrivals: np.ndarray,
    data: np.ndarray,
    finishing: bool,
    snapshots: np.ndarray,
) -> int:
    """Take in packets and catch up with the clock, until `snapshots` is full. Returns the packets taken."""
    status, position = table.status[0], 0
    while status.snapshots < len(snapshots):
        more = position < len(packets)
        status.now = max(status.now, arrivals[position].reading if more else status.clock.newest)
        slot = _due_flow(table, finishing) if finishing or status.now >= status.next_due else np.uint32(NONE)
        if slot == NONE:
            if not more:
                break
            if position + _BUCKET_LEAD < len(packets):
                prefetch_whole(packets, position + _PACKET_LEAD)
                prefetch_bucket(table.flows, arrivals[position + _BUCKET_LEAD].key)
                prefetch_row(table.flows, arrivals[position + _ROW_LEAD].key)
                _prefetch_payload(packets[position + _ROW_LEAD], data)
            slot = _admit(table, packets[position], arrivals[position], data)
        if slot == NONE:
            position += 1
        else:
            _prefetch_queue(table, slot)
            take_snapshot(table, slot, snapshots)
    return position


@helper(forceinline=True)
def _prefetch_payload(packet: Any, data: np.ndarray) -> None:
    if packet.payload_captured:
        prefetch(data, packet.payload_offset)
        if packet.protocol != TCP:
            prefetch(data, packet.payload_offset + min(packet.payload_captured, DIGEST_BYTES) - 1)


@helper(forceinline=True)
def _prefetch_queue(table: FlowTable, slot: Any) -> None:
    """Prepare for the next snapshots of this connection's queue. Each step reads what the last loaded."""
    flows = table.flows.rows
    second = flows[slot].newer
    third = flows[second].newer
    prefetch(flows, first_in_bucket(table.flows, flows[second].key))
    prefetch_bucket(table.flows, flows[third].key)
    if flows[third].inspected:
        prefetch_whole(table.sessions, third)
    prefetch_whole(flows, flows[third].newer)


@helper(forceinline=True)
def _due_flow(table: FlowTable, finishing: bool) -> Any:
    status = table.status[0]
    slot = next_due(table)
    flow = table.flows.rows[slot]
    if slot == NONE or (status.next_due > status.now and not finishing):
        return np.uint32(NONE)
    if is_icmp(flow.protocol):
        detach(table, slot, EndReason.FINISHED.value)
    elif status.next_due > status.now:
        detach(table, slot, EndReason.END_OF_INPUT.value)
    elif flow.queue > ACTIVE:
        detach(table, slot, timeout_reason(flow))
    return slot


@helper(forceinline=True)
def _admit(table: FlowTable, packet: Any, arrival: Any, data: np.ndarray) -> Any:
    """Add a packet to its connection, or else return a connection that must first have its last snapshot."""
    status, flows = table.status[0], table.flows.rows
    key, slot, set_apart = _match(table, packet, arrival.key)
    from_originator = is_from_originator(flows[slot], packet)
    if slot != NONE and not is_icmp(packet.protocol):
        reason = _reason_to_end(flows[slot], packet, from_originator, status.now)
        if reason != EndReason.OPEN.value:
            detach(table, slot, reason)
            # A new connection keeps its place in the queue, since windows count in order of start.
            if flows[slot].queue != NEW:
                return slot
            slot = np.uint32(NONE)
    if slot == NONE or is_icmp(packet.protocol):
        if free_rows(table.flows) == 0:
            slot = least_needed(table)
            status.evictions += flows[slot].end_reason == EndReason.OPEN.value
            detach(table, slot, EndReason.EVICTED.value)
            return slot
        earlier, slot = slot, open_flow(table, packet, data, arrival.reading)
        from_originator = assign_roles(table.requests, flows[slot], packet, data)
        if not is_icmp(packet.protocol) or _relate_icmp(table, slot, earlier, packet, data):
            attach(table, slot, key, set_apart)
    wake(table, slot)
    flows[slot].last_clock = max(flows[slot].last_clock, arrival.reading)
    add_packet(table, slot, packet, data, from_originator)
    status.packets += packet.frames
    return np.uint32(NONE)


@helper(forceinline=True)
def _match(table: FlowTable, packet: Any, key: Any) -> tuple[Any, Any, bool]:
    """A packet's key and connection, and whether that key includes its VLANs and tunnels.

    The first connection between two endpoints has the plain key, and each of its directions is tied to the
    segment that it was first seen on. The same endpoints on another segment are another connection.
    """
    slot = find(table.flows, key)
    flow = table.flows.rows[slot]
    sender = flow.originator if is_from_originator(flow, packet) else flow.responder
    heard_before = slot != NONE and sender.packets > 0
    if heard_before and sender.segment == packet.segment:
        return key, slot, False
    if heard_before or table.status[0].set_apart > 0:
        own_key = mix(table.secret[0], key, packet.segment)
        own_slot = find(table.flows, own_key)
        if heard_before or own_slot != NONE:
            return own_key, own_slot, True
    return key, slot, False


@helper(forceinline=True)
def _reason_to_end(flow: Any, packet: Any, from_originator: bool, now: int) -> int:
    # Timers run from the last snapshot, up to 2 s after the last packet, so check the exact timeout here.
    silence = now - flow.last_clock
    if silence > WAITS[CLOSING] and silence > WAITS[idle_queue(flow)]:
        return timeout_reason(flow)
    is_syn = packet.protocol == TCP and packet.tcp_flags & (SYN | ACK) == SYN
    return (
        EndReason.REUSED.value
        if is_syn and starts_anew(flow, packet, from_originator)
        else EndReason.OPEN.value
    )


@helper
def _relate_icmp(table: FlowTable, slot: Any, request: Any, packet: Any, data: np.ndarray) -> bool:
    """Tell the connection that a message answers. Returns whether the message itself awaits an answer."""
    role, flows = role_of(packet.protocol, packet.src_port), table.flows.rows
    if role == REQUEST and request != NONE:
        detach(table, request, EndReason.FINISHED.value)
    if role in (REQUEST, NOTICE):
        return role == REQUEST
    is_error = role in (UNREACHABLE, IN_TRANSIT)
    cause = find(table.flows, quoted_key(table.secret[0], packet, data)) if is_error else request
    if cause != NONE:
        flows[slot].icmp_answered = True
        to_originator = (
            packet.dest_low == flows[cause].src_ip.low and packet.dest_high == flows[cause].src_ip.high
        )
        told = flows[cause].originator if to_originator else flows[cause].responder
        told.icmp_refused |= role == UNREACHABLE and not asks_for_smaller_packets(packet)
        flows[cause].icmp_answered |= role != UNREACHABLE
        flows[cause].icmp_expired |= role == IN_TRANSIT
        wake(table, cause)
    elif not is_error:
        # Asked now, while requests still come: by its snapshot a flood may be over, and the allowance spent.
        flows[slot].request_missed = claim_lost_request(table.requests, flows[slot], True)
    return False
