"""Recognises the second copy of a packet, as a mirror port shows it."""

from typing import Any, NamedTuple

import numpy as np

from featurize.decode.headers import BIG_ENDIAN, layout, read_at
from featurize.jit import helper
from featurize.jit.intrinsics import fold_multiply
from featurize.packets import TCP

_WINDOW, _SHORT_WINDOW = 5 * 10**6, 10**6  # nanoseconds
_FIRST_TELLING_ID = 2
"""Senders that do not number their packets use 0, and packet crafting tools 1."""

_OBSERVATIONS = 1 << 10
_OBSERVATION = np.dtype([("time", "i8"), ("digest", "u4"), ("copies", "u4")])
_WORD = layout(value=8)
_DIGEST_BYTES = 32  # reaches past the connection id of QUIC, whose IP id is 0
_FACTOR = np.uint64(0x9E3779B97F4A7C15)
_DOUBLING, _MOST_DOUBLING = 8, 16


class Observations(NamedTuple):
    recent: np.ndarray
    doubling: np.ndarray  # rises while most packets come exactly twice


def new_observations() -> Observations:
    return Observations(np.zeros(_OBSERVATIONS, _OBSERVATION), np.zeros(1, np.int64))


@helper(forceinline=True)
def is_second_copy(observations: Observations, data: np.ndarray, cursor: Any, packet: Any) -> bool:
    """Further copies are a flood and stand, or every other one does if the tap doubles everything."""
    digest = _digest(data, cursor, packet)
    (recent, doubling), tag = observations, np.uint32(digest >> np.uint64(32))
    row = np.int64(digest % np.uint64(_OBSERVATIONS))
    # Two rows to choose from, so that a packet that comes between the copies does not hide them.
    first, second = recent[row], recent[row ^ 1]
    observation = recent[
        row ^ ((second.digest == tag) | ((first.digest != tag) & (second.time < first.time)))
    ]
    gap = abs(packet.time - observation.time)
    copies = observation.copies + 1 if observation.digest == tag and gap <= _WINDOW else 1
    observation.digest, observation.time, observation.copies = tag, packet.time, copies
    if copies <= 3:
        doubling[0] = min(max(doubling[0] + (2 if copies == 2 else -1), 0), _MOST_DOUBLING)
    if doubling[0] >= _DOUBLING:
        return copies % 2 == 0
    return copies == 2 and (gap <= _SHORT_WINDOW or cursor.ipv4_id >= _FIRST_TELLING_ID)


@helper(forceinline=True)
def _digest(data: np.ndarray, cursor: Any, packet: Any) -> Any:
    ports = packet.src_port << 16 | packet.dest_port
    digest = fold_multiply(
        (packet.src_low * _FACTOR + packet.dest_low) ^ np.uint64(packet.segment << 32 | packet.payload_bytes),
        np.uint64(cursor.ipv4_id << 48 | cursor.checksum << 32 | ports) ^ _FACTOR,
    )
    digest ^= np.uint64(packet.sequence << 32 | packet.acknowledgement)
    digest = fold_multiply(digest, _FACTOR + np.uint64(packet.protocol << 16 | packet.tcp_flags << 8))
    if packet.protocol != TCP:
        for at in range(0, min(packet.payload_captured, _DIGEST_BYTES) - _WORD.size + 1, _WORD.size):
            word = read_at(data, packet.payload_offset + at, _WORD.value, BIG_ENDIAN)
            digest = fold_multiply(digest ^ np.uint64(word), _FACTOR)
    return digest
