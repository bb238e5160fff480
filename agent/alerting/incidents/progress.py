"""What a snapshot adds to the earlier ones of its connection, so that nothing is counted twice."""

from typing import Any, NamedTuple

import numpy as np

from agent.alerting.incidents.thresholds import PACKETS_PER_TRY
from featurize.jit import helper
from featurize.schema import SNAPSHOT_INTERVAL
from models.classes import DOS

PROGRESS = np.dtype(
    [
        ("flow_id", "i8"),
        ("start", "i8"),
        ("end", "i8"),
        ("interval_end", "i8"),
        ("doubt", "f8"),  # its probability of being normal when it last counted
        ("wire_bytes", "i8"),
        ("packets", "u4"),
        ("refusals", "u4"),
        ("login_failures", "u2"),
        ("new_users", "u2"),
        ("suspected_of", "u1"),  # a bit for each class
        ("credibly_of", "u1"),
        ("logged_in", "?"),
    ],
    align=True,
)
"""How much of the connection in one slot has been counted."""


class Step(NamedTuple):
    counts: bool
    """It is new, has sent more, or has become clearly more suspicious."""
    joins: bool
    """It is credible for the first time."""
    tries: int
    login_failures: int
    new_users: int
    packets: int
    wire_bytes: int
    recent_share: float
    """Of those packets, the share that falls in one snapshot interval."""
    interval_end: int
    """A whole interval after the connection's last, even if this snapshot came early, as a final one does."""


@helper
def follow(progress: Any, snapshot: Any) -> None:
    """Start afresh if the slot has passed to another connection."""
    if progress.flow_id != snapshot.flow_id or progress.start != snapshot.start or snapshot.first:
        progress.flow_id, progress.start = snapshot.flow_id, snapshot.start
        progress.suspected_of = progress.credibly_of = 0
        progress.logged_in = False


@helper
def take_step(progress: Any, snapshot: Any, observation: Any) -> Step:
    bit = 1 << observation.attack
    is_new = progress.suspected_of & bit == 0
    joins = observation.credible and progress.credibly_of & bit == 0
    if is_new or joins:  # an incident counts the whole of each of its connections
        progress.end, progress.interval_end, progress.doubt = snapshot.start, snapshot.start_clock, np.inf
        progress.wire_bytes = progress.packets = progress.refusals = 0
        progress.login_failures = progress.new_users = 0
    packets = _rise(progress.packets, snapshot.src_packets)
    failures = _rise(progress.login_failures, snapshot.login_failures)
    tries = max(1 if is_new or joins else 0, failures, _rise(progress.refusals, snapshot.refusals))
    if observation.attack == DOS:
        tries = max(
            tries, _rise(progress.packets // PACKETS_PER_TRY, snapshot.src_packets // PACKETS_PER_TRY)
        )
    doubt = 1 - observation.probability
    step = Step(
        packets > 0 or tries > 0 or doubt < progress.doubt / 2,
        joins,
        tries,
        failures,
        _rise(progress.new_users, snapshot.login_new_users),
        packets,
        _rise(progress.wire_bytes, snapshot.src_wire_bytes),
        SNAPSHOT_INTERVAL / max(snapshot.end - progress.end, SNAPSHOT_INTERVAL),
        max(observation.clock, progress.interval_end + SNAPSHOT_INTERVAL),
    )
    if step.counts:
        progress.end, progress.interval_end, progress.doubt = snapshot.end, step.interval_end, doubt
        progress.packets, progress.wire_bytes = snapshot.src_packets, snapshot.src_wire_bytes
        progress.login_failures, progress.new_users = snapshot.login_failures, snapshot.login_new_users
        progress.refusals = snapshot.refusals
        progress.suspected_of |= bit
        progress.credibly_of |= bit * joins
    return step


@helper
def _rise(before: Any, now: Any) -> Any:
    return max(np.int64(now) - np.int64(before), 0)
