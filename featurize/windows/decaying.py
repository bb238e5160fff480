"""Runs the declared windows over snapshots.

A snapshot's events are counted as it arrives, and its columns are read a second later. The first connections
of a fast attack therefore already show what followed them.
"""

from typing import Any, NamedTuple

import numpy as np

from featurize.jit import compiled, helper
from featurize.jit.intrinsics import prefetch, prefetch_whole, trailing_zeros
from featurize.jit.pool import NONE, find, make_room, new_secret, prefetch_bucket, prefetch_row
from featurize.schema import DECAYING_COLUMNS, EARLY_OUTCOMES, SECOND, SNAPSHOT, SNAPSHOT_INTERVAL
from featurize.windows.declarations import FORGED_SOURCES, ONE_WAY_STREAMS, WINDOWS
from featurize.windows.events import COUNTED, EVENTS, NEED_KNOWN_TARGET, NEED_NEW_TARGET, RARE, measure
from featurize.windows.keys import KEYS, sender_of, write_keys
from featurize.windows.memory import (
    HELD_SNAPSHOTS,
    NOTABLE,
    REPEATED,
    TICK,
    Memory,
    fetch,
    glimpse_place,
    new_memory,
    stands_out,
)
from featurize.windows.plan import (
    KEYS_OF_EVENT,
    READING_STARTS,
    READINGS,
    UPDATE_STARTS,
    UPDATES,
    place_of,
)
from featurize.windows.reducers import PRIOR_EVENTS, read, update
from featurize.windows.terms import Event, Key

MAX_ROWS = 1 << 20
LOOKAHEAD = SECOND

_FORGERY_RATE = 256  # in FORGED_SOURCES
_FORGED_CELL, _FORGED_KEY = place_of(FORGED_SOURCES), int(FORGED_SOURCES.key)
_SOURCES_KEYS = (1 << Key.SERVICE) - 1
_LIMIT = np.iinfo(np.uint16).max
_HALF, _LARGEST = np.float32(0.5), np.float32(_LIMIT)
_UNSOLICITED = EARLY_OUTCOMES.index("unsolicited")

# These columns lie side by side in a snapshot, so they are kept and restored as a run of 16-bit words.
_WORDS = len(DECAYING_COLUMNS)
_FIELDS: Any = SNAPSHOT.fields
_FIRST_WORD = _FIELDS[DECAYING_COLUMNS[0].name][1] // 2
_EARLY_DURATION, _EARLY_SRC_BYTES, _EARLY_DST_BYTES, _EARLY_PACKETS = range(len(WINDOWS), _WORDS)

_KEPT = np.dtype(
    [("words", "u2", (_WORDS,)), ("events", "u4"), ("own_evidence", "u4"), ("early_outcome", "u1")],
    align=True,
)
_HELD = np.dtype(
    [
        ("keys", "u8", (KEYS,)),
        ("slots", "u4", (KEYS,)),
        ("amounts", "f4", (EVENTS,)),
        ("events", "u4"),
        ("kinds", "u4"),  # a bit for each key that the events need
        ("turned", "?"),
    ],
    align=True,
)
_CURSOR = np.dtype(
    [(name, "i8") for name in ("counted", "read", "tick_offset", "clock", "epoch", "tap_slot")]
)
_SNAPSHOT_LEAD, _BUCKET_LEAD, _ROW_LEAD = 32, 20, 10
_RING = 2 * HELD_SNAPSHOTS


class _State(NamedTuple):
    memory: Memory
    counted: np.ndarray  # by the table's slot, as is the next
    kept: np.ndarray
    held: np.ndarray  # a ring, by serial number
    totals: np.ndarray  # by event: the snapshots that brought it
    cursor: np.ndarray
    secret: np.ndarray


class DecayingWindows:
    def __init__(self, slots: int, max_rows: int = MAX_ROWS) -> None:
        self.memory, self.secret = new_memory(max_rows), new_secret()
        by_slot = np.zeros(slots + 1, COUNTED), np.zeros(slots, _KEPT)
        self._state = _State(
            self.memory,
            *by_slot,
            np.zeros(_RING, _HELD),
            np.zeros(EVENTS, np.int64),
            np.zeros(1, _CURSOR),
            self.secret,
        )
        self._cursor = self._state.cursor[0]
        self._paused_at: int | None = None

    @property
    def forgotten(self) -> int:
        return int(self.memory.status["forgotten"][0])

    @property
    def time(self) -> int:
        """Of the latest snapshot, in epoch nanoseconds."""
        return int(self._cursor["clock"] + self._cursor["epoch"])

    @property
    def one_way_share(self) -> float:
        """Of recent TCP streams, those of which the tap shows one direction only."""
        cells = self.memory.pool.rows[self._cursor["tap_slot"]]["cells"]
        one_way, streams = cells[place_of(ONE_WAY_STREAMS.part)], cells[place_of(ONE_WAY_STREAMS.whole)]
        return float(one_way / (streams + PRIOR_EVENTS))

    def total(self, event: Event) -> int:
        return int(self._state.totals[event])

    def resume_from(self, time: int) -> None:
        """Let the rows age by the time between this and the first snapshot."""
        self._paused_at = self._cursor["epoch"] = time

    def fill(self, snapshots: np.ndarray, clock: int | None) -> int:
        """Returns how many of the snapshots are complete. The rest must lead those of the next call.

        No later snapshot may have a clock before `clock`. None completes them all.
        """
        if self._paused_at is not None and len(snapshots):
            pause = max(int(snapshots["snapshot_time"][0]) - self._paused_at, 0)
            tick = int(self.memory.status["tick"][0]) + pause // TICK
            self._cursor["tick_offset"] = tick - int(snapshots["snapshot_clock"][0]) // TICK
            self._paused_at = None
        make_room(self.memory.pool, 2 * len(snapshots))
        words = snapshots.view(np.uint16).reshape(len(snapshots), SNAPSHOT.itemsize // 2)
        return int(_fill(self._state, snapshots, words, np.iinfo(np.int64).max if clock is None else clock))


@compiled
def _fill(state: _State, snapshots: np.ndarray, words: np.ndarray, clock: int) -> int:
    cursor, total = state.cursor[0], len(snapshots)
    base = cursor.read  # the serial number of the first snapshot
    measured = cursor.counted
    while True:
        position = cursor.counted - base
        now = snapshots[position].snapshot_clock if position < total else clock
        oldest = cursor.read - base
        is_full = position < total and position - oldest == HELD_SNAPSHOTS
        if oldest < position and (is_full or snapshots[oldest].snapshot_clock <= now - LOOKAHEAD):
            if oldest + _SNAPSHOT_LEAD < total:
                prefetch_whole(snapshots, oldest + _SNAPSHOT_LEAD)
                prefetch_whole(state.kept, snapshots[oldest + _BUCKET_LEAD].slot)
            _complete(state, snapshots[oldest], words[oldest], state.held[cursor.read % _RING])
            cursor.read += 1
        elif position == total:
            return oldest
        else:
            while measured - base < min(position + _BUCKET_LEAD, total):
                if measured - base + _BUCKET_LEAD < total:
                    prefetch_whole(snapshots, measured - base + _BUCKET_LEAD)
                    prefetch_whole(state.counted, snapshots[measured - base + _ROW_LEAD].slot)
                _measure(state, snapshots[measured - base], state.held[measured % _RING])
                measured += 1
            if cursor.counted + _ROW_LEAD < measured:
                _prefetch_rows(state, state.held[(cursor.counted + _ROW_LEAD) % _RING])
            _count(state, snapshots[position], state.held[cursor.counted % _RING])
            cursor.counted += 1


@helper(forceinline=True)
def _measure(state: _State, snapshot: Any, held: Any) -> None:
    if snapshot.first:
        state.counted[snapshot.slot] = state.counted[len(state.counted) - 1]  # which stays blank
    counted = state.counted[snapshot.slot]
    # Most later snapshots are only a timeout, which can end nothing but a connection that was open.
    is_news = snapshot.first or snapshot.changed or counted.open or snapshot.involves_login
    held.events = measure(snapshot, counted, held.amounts) if is_news else 0
    held.kinds, held.turned = _kinds_of(held.events), counted.turned
    if held.events:
        write_keys(state.secret[0], snapshot, counted.turned, held.keys)
    if held.events >> Event.NEWCOMER.value & 1:
        prefetch(state.memory.glimpses, glimpse_place(sender_of(snapshot, counted.turned))[0])
    kinds = np.int64(held.kinds)
    while kinds:
        prefetch_bucket(state.memory.pool, held.keys[trailing_zeros(kinds)])
        kinds &= kinds - 1


@helper(forceinline=True)
def _kinds_of(events: Any) -> int:
    kinds, rest = 0, np.int64(events)
    while rest:
        kinds |= KEYS_OF_EVENT[trailing_zeros(rest)]
        rest &= rest - 1
    return kinds


@helper(forceinline=True)
def _prefetch_rows(state: _State, held: Any) -> None:
    kinds = np.int64(held.kinds)
    while kinds:
        prefetch_row(state.memory.pool, held.keys[trailing_zeros(kinds)])
        kinds &= kinds - 1


@helper
def _count(state: _State, snapshot: Any, held: Any) -> None:
    memory, cursor = state.memory, state.cursor[0]
    status, rows = memory.status[0], memory.pool.rows
    status.serial += 1
    # A first snapshot that the end of the input brings forward counts as taken on time.
    clock = snapshot.start_clock + SNAPSHOT_INTERVAL if snapshot.first else snapshot.snapshot_clock
    cursor.clock, cursor.epoch = max(cursor.clock, clock), snapshot.snapshot_time - snapshot.snapshot_clock
    status.tick = cursor.clock // TICK + cursor.tick_offset
    kinds = np.int64(held.kinds)
    if not kinds:
        return
    for kind in range(KEYS):
        held.slots[kind] = NONE
    target_is_new = held.events >> Event.NEWCOMER.value & 1 != 0 and _seems_forged(memory, snapshot, held)
    if target_is_new:
        kinds &= ~_SOURCES_KEYS
    merit = NOTABLE if held.events & RARE else 0
    while kinds:
        kind = trailing_zeros(kinds)
        kinds &= kinds - 1
        held.slots[kind], is_new = fetch(memory, held.keys[kind], kind)
        rows[held.slots[kind]].merit |= merit | (REPEATED if snapshot.first and not is_new else 0)
        target_is_new |= is_new and kind == Key.TARGET.value
    if held.slots[Key.TAP.value] != NONE:
        cursor.tap_slot = held.slots[Key.TAP.value]
    held.events &= ~(NEED_KNOWN_TARGET if target_is_new else NEED_NEW_TARGET)
    events = np.int64(held.events)
    while events:
        event = trailing_zeros(events)
        events &= events - 1
        state.totals[event] += 1
        amount, slots = held.amounts[event], held.slots
        for step in range(UPDATE_STARTS[event], UPDATE_STARTS[event + 1]):
            update(rows, status, UPDATES[step], slots, amount)
        if amount < 0:
            held.events &= ~(1 << event)  # what is taken back is no occasion to read


@helper(forceinline=True)
def _seems_forged(memory: Memory, snapshot: Any, held: Any) -> bool:
    """Whether this is one more stranger amid a flood of them, whose rows would only push out others."""
    flooded = memory.pool.rows[find(memory.pool, held.keys[_FORGED_KEY])]
    if flooded.cells[_FORGED_CELL] < _FORGERY_RATE or find(memory.pool, held.keys[Key.SOURCE.value]) != NONE:
        return False
    return not stands_out(memory, sender_of(snapshot, held.turned), sender_of(snapshot, not held.turned))


@helper
def _complete(state: _State, snapshot: Any, words: np.ndarray, held: Any) -> None:
    kept, memory = state.kept[snapshot.slot], state.memory
    if snapshot.first:
        _keep_opening(snapshot, kept)
    own_evidence = _own_evidence(snapshot)
    grew = snapshot.first or own_evidence != kept.own_evidence
    rows, status, slots, highest = memory.pool.rows, memory.status[0], held.slots, kept.words
    earlier, present = kept.events, held.events
    events = np.int64(present)
    while events:
        event = trailing_zeros(events)
        events &= events - 1
        for position in range(READING_STARTS[event], READING_STARTS[event + 1]):
            step = READINGS[position]
            if not (step.spent_after & earlier) | (step.taken_with & present):
                value = np.uint16(min(read(rows, status, step, slots, present) + _HALF, _LARGEST))
                grew |= value > highest[step.column]
                highest[step.column] = max(value, highest[step.column])
    kept.events |= held.events
    kept.own_evidence = own_evidence
    for word in range(_WORDS):
        words[_FIRST_WORD + word] = kept.words[word]
    snapshot.early_outcome, snapshot.evidence_grew = kept.early_outcome, grew


@helper(forceinline=True)
def _keep_opening(snapshot: Any, kept: Any) -> None:
    for word in range(_WORDS):
        kept.words[word] = 0
    kept.events = 0
    kept.early_outcome = _UNSOLICITED if snapshot.unsolicited else snapshot.outcome
    kept.words[_EARLY_DURATION] = min(snapshot.duration * 1000 + 0.5, _LIMIT)
    kept.words[_EARLY_SRC_BYTES] = min(snapshot.src_bytes, np.uint64(_LIMIT))
    kept.words[_EARLY_DST_BYTES] = min(snapshot.dst_bytes, np.uint64(_LIMIT))
    kept.words[_EARLY_PACKETS] = min(np.int64(snapshot.src_packets) + snapshot.dst_packets, _LIMIT)


@helper(forceinline=True)
def _own_evidence(snapshot: Any) -> Any:
    """The sum of the schema's GROWING_COLUMNS, which changes when any of them does."""
    packets = snapshot.peak_packets + snapshot.peak_replies + snapshot.peak_repeats + snapshot.wrong_fragment
    logins = snapshot.login_attempts + snapshot.login_guesses + snapshot.authenticated + snapshot.brief_login
    shell = snapshot.root_shell + snapshot.num_compromised
    return np.uint32(packets + logins + shell + snapshot.trickles + snapshot.dns_label_length)
