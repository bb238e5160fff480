"""Tells a sweep from a monitor's first round, by waiting to see whether the source comes back.

When most hosts answer, the two send the same packets. A connection in such a round is therefore watched: it
moves to a slot of its own, and gets one more snapshot when the wait is over, even if the table let it go.
"""

from typing import Any, NamedTuple

import numpy as np

from featurize.jit import compiled, helper
from featurize.jit.pool import (
    KEY_FIELDS,
    NONE,
    QUEUE,
    QUEUE_FIELDS,
    Pool,
    dequeue,
    enqueue,
    find,
    free_rows,
    give_back,
    link,
    make_room,
    new_pool,
    new_secret,
    take,
    unlink,
)
from featurize.schema import END_REASONS, SECOND, SNAPSHOT
from featurize.windows.targets import target_key

WAIT = 65 * SECOND  # a little over the interval of a monitor that runs every minute
ROUND_TARGETS = 5
REGULAR_VISITS, REGULAR_SPAN = 4, 8 * SECOND  # beyond a sweep's retries

_MOSTLY = 0.5
_OPEN = END_REASONS.index("open")
_WATCH = np.dtype(
    [
        *KEY_FIELDS,  # of the target; only its latest watched visit is linked, and carries the next three
        *QUEUE_FIELDS,
        ("visits", "u4"),
        ("first_visit", "i8"),
        ("regular", "?"),
        ("waiting", "?"),
        ("table_slot", "u4"),
        ("due", "i8"),
    ],
    align=True,
)
_VERDICT_STATE = np.dtype([("watch", "u4"), ("fleeting", "?")], align=True)


class _State(NamedTuple):
    watches: Pool
    latest_snapshots: np.ndarray  # by watch
    by_due: np.ndarray
    verdict_states: np.ndarray  # by the table's slot
    secret: np.ndarray


class Returns:
    def __init__(self, slots: int, max_watched: int) -> None:
        self._state = _State(
            new_pool(_WATCH, max_watched),
            np.zeros(max_watched + 1, SNAPSHOT),
            np.zeros(1, QUEUE),
            np.zeros(slots, _VERDICT_STATE),
            new_secret(),
        )

    def follow(self, snapshots: np.ndarray, clock: int, finishing: bool) -> np.ndarray:
        """A copy of the snapshots with `fleeting` written, and among them those that fall due by `clock`."""
        make_room(self._state.watches, len(snapshots))
        out = np.empty(2 * len(snapshots) + int(self._state.by_due["length"][0]), SNAPSHOT)
        return out[: _follow(self._state, snapshots, clock, finishing, out)]


@compiled
def _follow(state: _State, snapshots: np.ndarray, clock: int, finishing: bool, out: np.ndarray) -> int:
    count = 0
    for index in range(len(snapshots)):
        count = _end_waits(state, snapshots[index].snapshot_clock, False, out, count)
        out[count] = snapshots[index]
        _pass_on(state, out, count)
        count += 1
    return _end_waits(state, clock, finishing, out, count)


@helper(forceinline=True)
def _pass_on(state: _State, snapshots: np.ndarray, index: int) -> None:
    snapshot = snapshots[index]
    if snapshot.first and not snapshot.new_target and state.by_due[0].length > 0:
        _note_visit(state, snapshot)
    targets = snapshot.subnet_new_targets_60s
    if targets < ROUND_TARGETS or snapshot.subnet_closed_targets_60s > targets * _MOSTLY:
        # A known target is being retried by a sweep if the source mostly fails, and else checked again.
        snapshot.fleeting = snapshot.slight and (
            snapshot.new_target or snapshot.source_failed_rate_60s > _MOSTLY
        )
        return
    verdict_state = state.verdict_states[snapshot.slot]
    if snapshot.first:
        _consider(state, verdict_state, snapshot)
    snapshot.fleeting = snapshot.slight and verdict_state.fleeting
    slot = verdict_state.watch
    if slot == NONE:
        return
    snapshot.slot = len(state.verdict_states) + slot
    state.latest_snapshots[slot] = snapshot
    if state.watches.rows[slot].waiting:
        snapshot.final, snapshot.end_reason = False, _OPEN
    elif snapshot.final:
        give_back(state.watches, slot)


@helper(forceinline=True)
def _note_visit(state: _State, snapshot: Any) -> None:
    slot = find(state.watches, target_key(state.secret[0], snapshot))
    if slot != NONE:
        watch = state.watches.rows[slot]
        watch.visits += 1
        span = snapshot.start_clock - watch.first_visit
        watch.regular = watch.visits >= REGULAR_VISITS or span >= REGULAR_SPAN


@helper
def _consider(state: _State, verdict_state: Any, snapshot: Any) -> None:
    """Watch a connection of a round, unless its target is known to be a regular one."""
    watches, key = state.watches, target_key(state.secret[0], snapshot)
    earlier = find(watches, key)
    in_doubt = snapshot.slight and (
        snapshot.new_target if earlier == NONE else not watches.rows[earlier].regular
    )
    verdict_state.watch, verdict_state.fleeting = NONE, in_doubt and free_rows(watches) == 0
    if not in_doubt or verdict_state.fleeting:
        return
    slot = verdict_state.watch = take(watches)
    watch = watches.rows[slot]
    watch.visits, watch.first_visit = 1, snapshot.start_clock
    if earlier != NONE:
        watch.visits, watch.first_visit = watches.rows[earlier].visits, watches.rows[earlier].first_visit
        unlink(watches, earlier)
    link(watches, slot, key)
    watch.waiting, watch.table_slot, watch.due = True, snapshot.slot, snapshot.snapshot_clock + WAIT
    enqueue(state.by_due[0], watches.rows, slot)


@helper(forceinline=True)
def _end_waits(state: _State, clock: int, finishing: bool, out: np.ndarray, count: int) -> int:
    by_due, rows = state.by_due[0], state.watches.rows
    while by_due.length > 0 and (finishing or rows[by_due.oldest].due <= clock):
        _end_wait(state, by_due.oldest, min(rows[by_due.oldest].due, clock), out, count)
        count += 1
    return count


@helper
def _end_wait(state: _State, slot: Any, clock: int, out: np.ndarray, index: int) -> None:
    watches, watch = state.watches, state.watches.rows[slot]
    dequeue(state.by_due[0], watches.rows, slot)
    watch.waiting = False
    latest = find(watches, watch.key)
    if latest == slot:
        unlink(watches, slot)
    out[index] = state.latest_snapshots[slot]
    snapshot = out[index]
    regular = watches.rows[latest].regular or _keeps_polling(snapshot)
    snapshot.fleeting = snapshot.changed = snapshot.slight and not regular
    snapshot.first = False
    snapshot.snapshot_time += clock - snapshot.snapshot_clock
    snapshot.snapshot_clock = clock
    if snapshot.final:
        give_back(watches, slot)
    else:
        state.verdict_states[watch.table_slot].fleeting = not regular


@helper(forceinline=True)
def _keeps_polling(snapshot: Any) -> bool:
    """Polls from a fixed UDP port, or over a TCP connection that stays open, return inside one connection."""
    # Retransmitted SYN-ACKs, or a scanner's wait for a banner, make a connection last just as long.
    asks = snapshot.src_bytes > 0 and snapshot.src_packets > 1
    return asks and snapshot.duration * SECOND >= REGULAR_SPAN
