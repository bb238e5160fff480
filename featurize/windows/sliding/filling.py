"""Gives each snapshot its window columns: counted at a connection's first, and repeated in later ones."""

from typing import Any, NamedTuple

import numpy as np

from featurize.addresses import subnet_low
from featurize.jit import compiled, helper
from featurize.jit.intrinsics import prefetch, prefetch_whole
from featurize.jit.pool import (
    NONE,
    find,
    link,
    make_room,
    mix,
    new_secret,
    prefetch_bucket,
    prefetch_row,
    take,
)
from featurize.schema import FLAGS, OUTCOMES, SECOND, SNAPSHOT, SNAPSHOT_INTERVAL, WINDOW_COLUMNS, row_dtype
from featurize.windows.events import stays_open
from featurize.windows.keys import target_port
from featurize.windows.sliding.columns import write_login_columns, write_source_columns, write_traffic_columns
from featurize.windows.sliding.counters import (
    HOST,
    HOST_SERVICE,
    KINDS,
    PAIR,
    SERVICE,
    SOURCE,
    SUBNET,
    SWEEP,
    TARGET,
    VICTIM,
    ConnectionLog,
    count_long,
    count_short,
    entry_at,
    free_if_unused,
    is_full,
    new_log,
    slide,
)
from featurize.windows.sliding.history import Histories, new_histories, remember
from featurize.windows.sliding.overflow import WEIGHTS, forget_half
from featurize.windows.sliding.recency import Recency, new_recency, touch

LOG_LENGTH = 1 << 19
MAX_HOSTS = 1 << 16
MAX_KNOWN_TARGETS = 1 << 20
TARGET_MEMORY = 3600 * SECOND
"""Monitoring visits the same hosts and ports over and over. A scan visits new ones."""

# S1 is left out: at its first snapshot an established connection is merely still open.
_IS_SYN_ERROR = np.isin(FLAGS, ("S0", "S2", "S3", "SH"))
_IS_REJECTION = np.isin(FLAGS, ("REJ", "RSTO", "RSTR", "RSTOS0"))
_REPLY, _ABANDONED = OUTCOMES.index("reply"), OUTCOMES.index("abandoned")

# Window columns come first in a snapshot, so they can be kept and restored as a run of words.
_WINDOW_WORDS = -(-row_dtype(WINDOW_COLUMNS).itemsize // 8)
_KEPT = np.dtype(
    [
        ("columns", "u8", (_WINDOW_WORDS,)),
        ("open_target", "u4"),
        ("login_failures", "u2"),
        ("brief_login", "?"),
        ("stalled", "?"),
    ],
    align=True,
)
_BUCKET_LEAD, _ROW_LEAD = 8, 4
_MOST_FUTILE_PACKETS = 4096  # from one connection, so that a full log cannot overflow the sum


class _State(NamedTuple):
    log: ConnectionLog
    histories: Histories
    known_targets: Recency
    kept: np.ndarray  # by slot
    census: np.ndarray
    secret: np.ndarray


class SlidingWindows:
    def __init__(self, slots: int, log_length: int = LOG_LENGTH, max_hosts: int = MAX_HOSTS) -> None:
        census = np.zeros(WEIGHTS, np.int64)
        log, histories = new_log(log_length, slots), new_histories(max_hosts)
        self._state = _State(
            log,
            histories,
            new_recency(MAX_KNOWN_TARGETS, TARGET_MEMORY),
            np.zeros(slots, _KEPT),
            census,
            new_secret(),
        )

    @property
    def forgotten(self) -> int:
        return int(self._state.log.positions["forgotten"][0])

    def fill(self, snapshots: np.ndarray) -> None:
        """Write the window columns of snapshots, which come in the order that the table took them."""
        make_room(self._state.log.counters, KINDS * len(snapshots))
        make_room(self._state.histories.known_hosts.pool, len(snapshots))
        make_room(self._state.known_targets.pool, len(snapshots))
        words = snapshots.view(np.uint64).reshape(len(snapshots), SNAPSHOT.itemsize // 8)
        _fill(self._state, snapshots, words, np.empty((len(snapshots), KINDS), np.uint64))


@compiled
def _fill(state: _State, snapshots: np.ndarray, words: np.ndarray, keys: np.ndarray) -> None:
    for index in range(len(snapshots)):
        _write_keys(state.secret[0], snapshots[index], keys[index])
    for index in range(len(snapshots)):
        if index + _BUCKET_LEAD < len(snapshots):
            _prefetch_ahead(state, snapshots, keys, index)
        snapshot, kept = snapshots[index], state.kept[snapshots[index].slot]
        if snapshot.first:
            kept.login_failures, kept.brief_login = 0, False
        else:
            for word in range(_WINDOW_WORDS):
                words[index, word] = kept.columns[word]
        if kept.open_target != NONE:
            _review_open(state.log, kept, snapshot)
        if (
            snapshot.first
            or snapshot.login_failures > kept.login_failures
            or snapshot.brief_login > kept.brief_login
        ):
            _enter(state, kept, snapshot, keys[index])
            for word in range(_WINDOW_WORDS):
                kept.columns[word] = words[index, word]
        snapshot.fleeting = snapshot.slight and (snapshot.new_target or snapshot.source_failed_rate_60s > 0.5)


@helper(forceinline=True)
def _write_keys(secret: Any, snapshot: Any, keys: np.ndarray) -> None:
    if not snapshot.first and not snapshot.involves_login:
        return
    source = mix(secret, snapshot.src_ip.high, snapshot.src_ip.low)
    host = mix(secret, snapshot.dest_ip.high, snapshot.dest_ip.low)
    subnet = mix(secret, snapshot.dest_ip.high, subnet_low(snapshot.dest_ip))
    port = target_port(snapshot, False)
    keys[TARGET], keys[PAIR], keys[SWEEP], keys[SUBNET] = (
        mix(secret, mix(secret, source, host), port),
        mix(secret, source, host),
        mix(secret, source, port),
        mix(secret, source, subnet),
    )
    keys[SOURCE], keys[VICTIM], keys[HOST] = source, host, host
    keys[HOST_SERVICE], keys[SERVICE] = mix(secret, host, snapshot.service), snapshot.service
    for kind in range(KINDS):
        keys[kind] = mix(secret, keys[kind], kind)


@helper(forceinline=True)
def _prefetch_ahead(state: _State, snapshots: np.ndarray, keys: np.ndarray, index: int) -> None:
    far, near = index + _BUCKET_LEAD, index + _ROW_LEAD
    prefetch_whole(state.kept, snapshots[far].slot)
    if snapshots[far].first:
        prefetch_bucket(state.histories.known_hosts.pool, keys[far, HOST])
        prefetch_bucket(state.known_targets.pool, keys[far, TARGET])
        for kind in range(SERVICE):
            prefetch_bucket(state.log.counters, keys[far, kind])
    if snapshots[near].first:
        prefetch_row(state.histories.known_hosts.pool, keys[near, HOST])
        prefetch_row(state.known_targets.pool, keys[near, TARGET])
        for kind in range(SERVICE):
            prefetch_row(state.log.counters, keys[near, kind])
    else:
        prefetch(state.log.counters.rows, state.kept[snapshots[near].slot].open_target)


@helper(forceinline=True)
def _enter(state: _State, kept: Any, snapshot: Any, keys: np.ndarray) -> None:
    """ConnectionLog a new connection, or how a known one's logins have gone since its last snapshot."""
    log, at, counters = state.log, state.log.positions[0], state.log.counters
    slide(log, snapshot.start_clock if snapshot.first else snapshot.snapshot_clock - SNAPSHOT_INTERVAL)
    while is_full(log):
        forget_half(log, state.census)
    entry = entry_at(log, at.next)
    at.next += 1
    entry.clock, entry.is_connection, entry.failed = at.clock, snapshot.first, snapshot.failed
    entry.futile_packets = min(1 + snapshot.peak_repeats, _MOST_FUTILE_PACKETS) if snapshot.failed else 0
    tried = snapshot.first and snapshot.src_packets > 0 and snapshot.outcome != _REPLY
    entry.substantial, entry.unrewarded = tried and not snapshot.slight, snapshot.unrewarded
    entry.new_target = tried and touch(state.known_targets, keys[TARGET], at.clock)[1]
    entry.closed_target = entry.new_target and snapshot.failed and snapshot.outcome != _ABANDONED
    entry.syn_error, entry.rejected = _IS_SYN_ERROR[snapshot.flag], _IS_REJECTION[snapshot.flag]
    entry.login_failures = max(np.int32(snapshot.login_failures) - np.int32(kept.login_failures), 0)
    entry.brief_login = snapshot.brief_login > kept.brief_login
    kept.login_failures += entry.login_failures
    kept.brief_login |= entry.brief_login
    for kind in range(KINDS if snapshot.first else HOST_SERVICE):
        slot = find(counters, keys[kind])
        if slot == NONE:
            slot = take(counters)
            link(counters, slot, keys[kind])
        entry.counters[kind] = slot
    count_short(counters.rows, entry, 1)
    count_long(counters.rows, entry, 1)
    write_login_columns(counters.rows, entry, snapshot)
    if not snapshot.first:
        return
    if snapshot.still_open:
        kept.open_target, kept.stalled = entry.counters[TARGET], False
        counters.rows[kept.open_target].open += 1
        _note_stall(counters.rows[kept.open_target], kept, snapshot.stalled)
    write_traffic_columns(counters.rows, entry, snapshot)
    write_source_columns(counters.rows, entry, snapshot)
    at.forgotten += remember(state.histories, keys[HOST], entry, snapshot)
    if snapshot.still_open:
        _review_open(log, kept, snapshot)


@helper
def _review_open(log: ConnectionLog, kept: Any, snapshot: Any) -> None:
    target, is_open = log.counters.rows[kept.open_target], stays_open(snapshot)
    _note_stall(target, kept, is_open and snapshot.stalled)
    if not is_open:
        target.open -= 1
        free_if_unused(log.counters, kept.open_target)
        kept.open_target = NONE


@helper(forceinline=True)
def _note_stall(target: Any, kept: Any, stalled: bool) -> None:
    target.stalled += np.int32(stalled) - np.int32(kept.stalled)
    kept.stalled = stalled
