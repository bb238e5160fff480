"""Fragments that wait for the rest of their datagram.

Datagrams, their pieces and the pieces' bytes each lie in a ring, and are known by serial numbers that only
rise. The oldest datagram is given up whenever a ring is nearly full, so nothing is ever freed or unlinked:
a serial number below `oldest` ends a hash chain.
"""

import os
from typing import Any, NamedTuple

import numpy as np

from featurize.addresses import address_digest
from featurize.allowances import claim_loss, new_allowances, note_seen
from featurize.decode.cursor import MAX_LAYERS
from featurize.decode.transport import SHORTEST_TCP_HEADER
from featurize.jit import helper
from featurize.jit.intrinsics import fold_multiply
from featurize.packets import PACKET, TCP

MAX_DATAGRAMS = 1 << 13
MAX_PIECES = 1 << 16
MAX_BYTES = 1 << 25
MAX_FRAMES_PER_DATAGRAM = 512

PATIENCE = 2 * 10**9
"""After this many nanoseconds, a datagram goes on without its missing parts."""
TIMEOUT = 30 * 10**9
"""How long a TCP header is waited for, as on Linux."""

LONGEST_PIECE = 1 << 16
LONGEST_ASSEMBLY = 2 * LONGEST_PIECE
NONE = -1

_BUCKETS = 2 * MAX_DATAGRAMS
_UNKNOWN_LENGTH = 1 << 40

_DATAGRAM = np.dtype(
    [
        ("id", "i8"),
        ("older", "i8"),  # the next datagram in its hash chain
        ("started", "i8"),
        ("pieces_before", "i8"),  # where the other two rings stood when it started
        ("bytes_before", "i8"),
        ("lowest", "i8"),  # the ends of its list of pieces, which is in order of offset
        ("highest", "i8"),
        ("received", "i8"),
        ("reach", "i8"),  # the furthest end of a piece
        ("length", "i8"),  # known from the last fragment
        ("frames", "i8"),
        ("wire_bytes", "i8"),
        ("wrong", "i8"),
        ("has_start", "?"),
        ("broken", "?"),  # no further fragment can make it whole
        ("waiting", "?"),
        ("echo", "?"),  # so far, only copies of the pieces of a datagram that has gone on
    ],
    align=True,
)
_PIECE = np.dtype(
    [("offset", "i4"), ("end", "i4"), ("captured", "i4"), ("stored_at", "i4"), ("higher", "i8")], align=True
)
_RINGS = np.dtype(
    [
        ("oldest", "i8"),
        ("oldest_patient", "i8"),  # the first datagram that has not yet waited for PATIENCE
        ("datagrams", "i8"),  # the next serial number in each ring
        ("pieces", "i8"),
        ("bytes", "i8"),
        ("key", "u8", 3),
    ]
)


class Fragments(NamedTuple):
    rings: np.ndarray
    buckets: np.ndarray
    datagrams: np.ndarray
    headers: np.ndarray  # what each datagram's packet held after its IP header
    pieces: np.ndarray
    stored: np.ndarray
    starts: np.ndarray  # allowances for lost first fragments, by pair of hosts


def new_fragments() -> Fragments:
    rings = np.zeros(1, _RINGS)
    rings["key"] = np.frombuffer(os.urandom(_RINGS["key"].itemsize), np.uint64)
    return Fragments(
        rings,
        np.full(_BUCKETS, NONE),
        np.empty(MAX_DATAGRAMS, _DATAGRAM),
        np.empty(MAX_DATAGRAMS, PACKET),
        np.empty(MAX_PIECES, _PIECE),
        np.empty(MAX_BYTES + LONGEST_PIECE, np.uint8),  # so that no piece has to wrap around
        new_allowances(),
    )


@helper
def add_fragment(store: Fragments, data: np.ndarray, cursor: Any, packet: Any, now: int) -> int:
    """Keep the fragment at the cursor. Returns its datagram's slot if that should now go on, else NONE."""
    data = data[:LONGEST_PIECE]
    offset = cursor.fragment_offset
    end = offset + max(cursor.end - cursor.at, 0)
    bucket = _bucket(store.rings[0].key, cursor.fragment_id, packet)
    slot = _find(store, bucket, cursor.fragment_id, packet)
    below, is_copy, conflicts, echo = NONE, False, False, False
    if slot != NONE:
        datagram = store.datagrams[slot]
        below, is_copy, conflicts = _fit(store, datagram, data, offset, end, cursor.more_fragments)
        stale = datagram.echo or abs(now - datagram.started) > PATIENCE
        # Senders reuse ids, so a clash with leftovers is a new datagram and not an attack.
        if not datagram.waiting or (conflicts and stale) or datagram.frames >= MAX_FRAMES_PER_DATAGRAM:
            echo = is_copy and not datagram.waiting
            slot, below, is_copy, conflicts = NONE, NONE, False, False
    if slot == NONE:
        slot = _start(store, bucket, cursor.fragment_id, now)
        store.headers[slot] = packet
        store.datagrams[slot].echo = echo
    datagram = store.datagrams[slot]
    datagram.frames += cursor.frames
    datagram.wire_bytes += packet.wire_bytes
    datagram.wrong += packet.wrong_fragments
    store.headers[slot].time = packet.time
    if is_copy:
        return NONE
    _insert(store, datagram, below, data, offset, end)
    if offset == 0 and not datagram.has_start:
        datagram.has_start = True
        store.headers[slot].protocol = packet.protocol
        note_seen(store.starts, _pair_digest(packet))
    if not cursor.more_fragments:
        datagram.length = end
    illegal_size = end == offset or (cursor.more_fragments and end % 8 != 0)
    broken = conflicts or end > cursor.fragment_room
    datagram.wrong += (broken or illegal_size) and datagram.id >= 0  # no host reads a corrupted header
    datagram.broken |= broken
    return slot if datagram.has_start and (datagram.broken or datagram.received >= datagram.length) else NONE


@helper
def next_overdue(store: Fragments, now: int) -> int:
    """The slot of a datagram that has waited too long or whose room is needed, else NONE."""
    rings = store.rings[0]
    while rings.oldest_patient < rings.datagrams:
        slot = rings.oldest_patient % MAX_DATAGRAMS
        datagram = store.datagrams[slot]
        if abs(now - datagram.started) <= PATIENCE:
            break
        rings.oldest_patient += 1
        awaits_tcp_header = store.headers[slot].protocol == TCP and not (
            datagram.has_start and datagram.received >= SHORTEST_TCP_HEADER
        )
        if datagram.waiting and (datagram.wrong or not awaits_tcp_header):
            return slot
    while rings.oldest < rings.datagrams:
        slot = rings.oldest % MAX_DATAGRAMS
        datagram = store.datagrams[slot]
        # One frame can add a fragment at each of its layers.
        if (
            abs(now - datagram.started) <= TIMEOUT
            and rings.datagrams - rings.oldest <= MAX_DATAGRAMS - MAX_LAYERS
            and rings.pieces - datagram.pieces_before <= MAX_PIECES - MAX_LAYERS
            and rings.bytes - datagram.bytes_before <= MAX_BYTES - (MAX_LAYERS + 1) * LONGEST_PIECE
        ):
            break
        rings.oldest += 1
        rings.oldest_patient = max(rings.oldest_patient, rings.oldest)
        if datagram.waiting:
            return slot
    return NONE


@helper
def assemble(store: Fragments, slot: int, into: np.ndarray) -> int:
    """Copy a datagram's bytes up to the first that is missing or was not captured, and count them."""
    size = 0
    serial = store.datagrams[slot].lowest
    while serial != NONE:
        piece = store.pieces[serial % MAX_PIECES]
        if piece.offset > size:
            break
        fresh = store.stored[piece.stored_at + size - piece.offset : piece.stored_at + piece.captured]
        target = into[size:]
        for index in range(min(len(fresh), len(target))):
            target[index] = fresh[index]
        size += len(fresh)
        serial = piece.higher
    return size


@helper
def lost_its_start(store: Fragments, packet: Any) -> bool:
    """Whether the tap is to blame for a missing first fragment, since others pass between these hosts."""
    return claim_loss(store.starts, _pair_digest(packet))


@helper
def _pair_digest(packet: Any) -> Any:
    return address_digest(packet.src_high, packet.src_low, packet.dest_low)


@helper
def _bucket(key: np.ndarray, fragment_id: int, packet: Any) -> np.int64:
    mixed = fold_multiply(packet.src_low ^ key[0], packet.dest_low ^ key[1])
    mixed = fold_multiply(packet.src_high ^ mixed, packet.dest_high ^ key[2])
    mixed = fold_multiply(np.uint64(fragment_id << 32 | packet.segment) ^ mixed, key[0])
    return np.int64(mixed) % _BUCKETS


@helper
def _find(store: Fragments, bucket: int, fragment_id: int, packet: Any) -> int:
    """The slot of the newest datagram with this identity."""
    serial = store.buckets[bucket]
    while serial >= store.rings[0].oldest:
        slot = serial % MAX_DATAGRAMS
        header = store.headers[slot]
        if (
            store.datagrams[slot].id == fragment_id
            and header.src_low == packet.src_low
            and header.dest_low == packet.dest_low
            and header.src_high == packet.src_high
            and header.dest_high == packet.dest_high
            and header.segment == packet.segment
        ):
            return slot
        serial = store.datagrams[slot].older
    return NONE


@helper
def _start(store: Fragments, bucket: int, fragment_id: int, now: int) -> int:
    rings = store.rings[0]
    slot = rings.datagrams % MAX_DATAGRAMS
    datagram = store.datagrams[slot]
    datagram.id = fragment_id
    datagram.older = store.buckets[bucket]
    datagram.started = now
    datagram.pieces_before = rings.pieces
    datagram.bytes_before = rings.bytes
    datagram.lowest = datagram.highest = NONE
    datagram.received = datagram.reach = datagram.frames = datagram.wire_bytes = datagram.wrong = 0
    datagram.length = _UNKNOWN_LENGTH
    datagram.has_start = datagram.broken = False
    datagram.waiting = True
    store.buckets[bucket] = rings.datagrams
    rings.datagrams += 1
    return slot


@helper
def _fit(
    store: Fragments, datagram: Any, data: np.ndarray, offset: int, end: int, more: bool
) -> tuple[int, bool, bool]:
    """The piece that a fragment goes after, whether it is an exact copy, and whether it conflicts."""
    conflicts = end > datagram.length or (not more and end < datagram.reach)
    if offset >= datagram.reach:
        return datagram.highest, False, conflicts
    below, serial = NONE, datagram.lowest
    while serial != NONE:
        piece = store.pieces[serial % MAX_PIECES]
        if piece.offset >= end:
            break
        if piece.offset == offset and piece.end == end:
            kept = store.stored[piece.stored_at : piece.stored_at + piece.captured]
            differences = 0
            for index in range(min(len(kept), len(data))):
                differences += kept[index] != data[index]
            return serial, differences == 0, differences != 0
        conflicts |= piece.end > offset
        if piece.offset <= offset:
            below = serial
        serial = piece.higher
    return below, False, conflicts


@helper
def _insert(store: Fragments, datagram: Any, below: int, data: np.ndarray, offset: int, end: int) -> None:
    rings = store.rings[0]
    piece = store.pieces[rings.pieces % MAX_PIECES]
    piece.offset = offset
    piece.end = min(end, LONGEST_ASSEMBLY)
    piece.captured = len(data)
    piece.stored_at = rings.bytes % MAX_BYTES
    target = store.stored[piece.stored_at :]
    for index in range(min(len(data), len(target))):
        target[index] = data[index]
    if below == NONE:
        piece.higher = datagram.lowest
        datagram.lowest = rings.pieces
    else:
        piece.higher = store.pieces[below % MAX_PIECES].higher
        store.pieces[below % MAX_PIECES].higher = rings.pieces
    if piece.higher == NONE:
        datagram.highest = rings.pieces
    datagram.received += end - offset
    datagram.reach = max(datagram.reach, end)
    rings.pieces += 1
    rings.bytes += len(data)
