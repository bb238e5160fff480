"""Each connection waits in one queue. All in a queue wait equally long, so each stays sorted by due time."""

from typing import Any

import numpy as np

from featurize.flows.tcp import INACTIVE, SYN_SENT, is_finished
from featurize.jit import helper
from featurize.jit.pool import NONE, dequeue, enqueue
from featurize.packets import ACK, TCP
from featurize.schema import SECOND, SERVICES, SNAPSHOT_INTERVAL

NEW, ACTIVE, CLOSING, IDLE_UDP, IDLE_TCP, IDLE_SESSION = range(6)
"""NEW and ACTIVE connections await a snapshot. The others fell silent, and await their end."""

WAITS = np.array([SNAPSHOT_INTERVAL, SNAPSHOT_INTERVAL, 5 * SECOND, 60 * SECOND, 300 * SECOND, 3600 * SECOND])
NEVER = np.iinfo(np.int64).max

_SESSION_SERVICES = tuple(SERVICES.index(name) for name in ("ssh", "ftp", "telnet"))


@helper(forceinline=True)
def idle_queue(flow: Any) -> int:
    """The queue whose wait is this connection's timeout."""
    if flow.protocol != TCP:
        return IDLE_UDP
    originator, responder = flow.originator, flow.responder
    unanswered = (
        originator.state == SYN_SENT and responder.state == INACTIVE and not originator.flags_seen & ACK
    )
    if unanswered or is_finished(originator, responder):
        return CLOSING
    return IDLE_SESSION if flow.service in _SESSION_SERVICES else IDLE_TCP


@helper(forceinline=True)
def start_timer(table: Any, slot: Any, queue: int, now: int) -> None:
    flow, status = table.flows.rows[slot], table.status[0]
    flow.queue = queue
    flow.due = now + WAITS[queue]
    enqueue(table.queues[queue], table.flows.rows, slot)
    status.next_due = min(status.next_due, flow.due)


@helper(forceinline=True)
def stop_timer(table: Any, slot: Any) -> None:
    flows = table.flows.rows
    dequeue(table.queues[flows[slot].queue], flows, slot)


@helper(forceinline=True)
def next_due(table: Any) -> Any:
    """The connection whose timer fires first, if there is any."""
    flows = table.flows.rows
    first, due = np.uint32(NONE), NEVER
    for queue in table.queues:
        if queue.oldest != NONE and flows[queue.oldest].due < due:
            first, due = queue.oldest, flows[queue.oldest].due
    table.status[0].next_due = due
    return first


@helper
def least_needed(table: Any) -> Any:
    """The oldest of the longest queue, so that a flood displaces itself and not the settled connections."""
    longest = table.queues[0]
    for queue in table.queues:
        if queue.length > longest.length:
            longest = queue
    return longest.oldest
