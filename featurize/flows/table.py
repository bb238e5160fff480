"""The table's state, and the life of a connection in it."""

from typing import Any, NamedTuple

import numpy as np

from featurize.flows.clock import CLOCK, UNTIMED_GAP
from featurize.flows.describe import MICROSECOND, describe
from featurize.flows.flow import COUNT_LIMIT, FLOW, EndReason
from featurize.flows.packet import name_flow
from featurize.flows.requests import Requests, new_requests, remember_roles
from featurize.flows.roles import review_roles
from featurize.flows.tcp import is_open
from featurize.flows.timers import (
    ACTIVE,
    CLOSING,
    NEVER,
    NEW,
    WAITS,
    idle_queue,
    start_timer,
    stop_timer,
)
from featurize.jit import helper
from featurize.jit.intrinsics import clear_record, prefetch_whole
from featurize.jit.pool import QUEUE, Pool, give_back, link, new_pool, new_secret, take, unlink
from featurize.packets import TCP
from featurize.protocols import SESSION, new_memory
from featurize.schema import SNAPSHOT_INTERVAL

_LONGEST_TRICKLE = 512  # bytes
_SNAPSHOT_LEAD = 3

_STATUS = np.dtype(
    [
        ("clock", CLOCK),
        ("now", "i8"),
        ("next_due", "i8"),  # no timer fires before this
        ("snapshots", "i8"),  # how many are waiting in the output
        ("packets", "i8"),
        ("evictions", "i8"),
        ("set_apart", "i8"),  # connections whose key includes their segment
        ("last_start", "i8"),  # in microseconds
        ("twins", "i8"),
    ],
    align=True,
)


class FlowTable(NamedTuple):
    flows: Pool
    sessions: np.ndarray
    memory: np.ndarray
    queues: np.ndarray
    secret: np.ndarray
    status: np.ndarray
    requests: Requests


def new_table(capacity: int) -> FlowTable:
    status = np.zeros(1, _STATUS)
    status["next_due"] = NEVER
    status["clock"]["newest"] = -UNTIMED_GAP  # so that a capture whose times count from 0 reads true
    sessions = np.zeros(capacity + 1, SESSION)
    queues = np.zeros(len(WAITS), QUEUE)
    return FlowTable(
        new_pool(FLOW, capacity), sessions, new_memory(), queues, new_secret(), status, new_requests()
    )


@helper(forceinline=True)
def open_flow(table: FlowTable, packet: Any, data: np.ndarray, reading: int) -> Any:
    status = table.status[0]
    slot = take(table.flows)
    flow = table.flows.rows[slot]
    name_flow(flow, packet, data)
    flow.first_clock = flow.last_clock = reading
    status.twins = status.twins + 1 if packet.time // MICROSECOND == status.last_start else 0
    status.last_start = packet.time // MICROSECOND
    flow.twin = status.twins
    start_timer(table, slot, NEW, status.now)
    return slot


@helper(forceinline=True)
def attach(table: FlowTable, slot: Any, key: Any, set_apart: bool) -> None:
    """Let later packets find a connection."""
    flow = table.flows.rows[slot]
    link(table.flows, slot, key)
    flow.linked, flow.set_apart = True, set_apart
    table.status[0].set_apart += set_apart


@helper(forceinline=True)
def detach(table: FlowTable, slot: Any, reason: int) -> None:
    """End a connection: no packet finds it any more, and its next snapshot is its last."""
    flow = table.flows.rows[slot]
    if flow.linked:
        unlink(table.flows, slot)
        flow.linked = False
        table.status[0].set_apart -= flow.set_apart
    if flow.end_reason == EndReason.OPEN.value:
        flow.end_reason = reason


@helper(forceinline=True)
def wake(table: FlowTable, slot: Any) -> None:
    """Schedule a snapshot of a connection that has changed, unless one is coming."""
    if table.flows.rows[slot].queue > ACTIVE:
        stop_timer(table, slot)
        start_timer(table, slot, ACTIVE, table.status[0].now)


@helper(forceinline=True)
def timeout_reason(flow: Any) -> int:
    closed = idle_queue(flow) == CLOSING and flow.responder.packets > 0
    return EndReason.FINISHED.value if closed else EndReason.TIMEOUT.value


@helper(forceinline=True)
def _close_interval(flow: Any) -> None:
    """Sum up what happened since the last snapshot."""
    originator, responder = flow.originator, flow.responder
    if flow.protocol == TCP and flow.queue != NEW and is_open(originator, responder):
        more = np.uint32(np.uint32(originator.sent) - originator.sent_by_snapshot)
        if 0 < more <= _LONGEST_TRICKLE and np.uint32(responder.sent) == responder.sent_by_snapshot:
            flow.trickles = min(flow.trickles + 1, COUNT_LIMIT)
    for end, peer in ((originator, responder), (responder, originator)):
        end.sent_by_snapshot = end.sent
        if end.recent_packets > end.peak_packets:
            end.peak_packets, end.peak_repeats = end.recent_packets, end.recent_repeats
            end.peak_replies = peer.recent_packets
    originator.recent_packets = originator.recent_repeats = 0
    responder.recent_packets = responder.recent_repeats = 0


@helper
def take_snapshot(table: FlowTable, slot: Any, snapshots: np.ndarray) -> None:
    """Describe a connection, then free it if it has ended, or else leave it to wait for its timeout."""
    flow, status = table.flows.rows[slot], table.status[0]
    _close_interval(flow)
    if flow.queue == NEW:
        review_roles(table.requests, flow)
    if flow.end_reason in (EndReason.TIMEOUT.value, EndReason.EVICTED.value):
        remember_roles(table.requests, flow)
    snapshot = snapshots[status.snapshots]
    status.snapshots += 1
    prefetch_whole(snapshots, status.snapshots + _SNAPSHOT_LEAD)
    clear_record(snapshot)
    snapshot.slot, snapshot.end_reason = slot, flow.end_reason
    snapshot.first, snapshot.final = flow.queue == NEW, flow.end_reason != EndReason.OPEN.value
    snapshot.changed = flow.queue <= ACTIVE
    describe(flow, table.sessions[slot], table.memory[0], snapshot)
    snapshot.snapshot_clock = min(flow.due, status.now)
    snapshot.snapshot_time = flow.start + snapshot.snapshot_clock - flow.first_clock
    snapshot.start_clock = flow.due - SNAPSHOT_INTERVAL if snapshot.first else flow.first_clock
    stop_timer(table, slot)
    if snapshot.final:
        give_back(table.flows, slot)
    else:
        start_timer(table, slot, idle_queue(flow), snapshot.snapshot_clock)
