"""Recognises the second copy of a UDP or ICMP packet, as a mirror port shows it.

TCP needs none of this, since its bytes are counted by sequence number.
"""

from typing import Any

import numpy as np

from featurize.decode.headers import layout, read
from featurize.jit import helper
from featurize.jit.intrinsics import fold_multiply
from featurize.packets import TCP

_WINDOW = 5 * 10**6  # nanoseconds
_FIRST_TELLING_ID = 2
"""Senders that do not number their packets use 0, and packet crafting tools 1."""

_OBSERVATIONS = 1 << 10
_OBSERVATION = np.dtype([("digest", "u8"), ("time", "i8"), ("copies", "i8")])
_PAYLOAD = layout(head=8)
_FACTOR = np.uint64(0x9E3779B97F4A7C15)


def new_observations() -> np.ndarray:
    return np.zeros(_OBSERVATIONS, _OBSERVATION)


@helper(forceinline=True)
def is_second_copy(observations: np.ndarray, data: np.ndarray, ipv4_id: int, packet: Any) -> bool:
    """A third copy and later ones are not the mirror's doing but a flood, and so they stand."""
    if packet.protocol == TCP or ipv4_id < _FIRST_TELLING_ID:
        return False
    digest = _digest(data, ipv4_id, packet)
    observation = observations[np.int64(digest) % _OBSERVATIONS]
    repeats = observation.digest == digest and abs(packet.time - observation.time) <= _WINDOW
    observation.copies = observation.copies + 1 if repeats else 1
    observation.digest, observation.time = digest, packet.time
    return observation.copies == 2


@helper(forceinline=True)
def _digest(data: np.ndarray, ipv4_id: int, packet: Any) -> Any:
    head = 0
    if packet.payload_captured >= _PAYLOAD.size:
        head = read(data[packet.payload_offset :], _PAYLOAD.head)
    digest = _FACTOR
    for word in (
        packet.src_low << np.uint64(32) | np.uint32(packet.dest_low),
        np.uint64(ipv4_id << 40 | packet.protocol << 32 | packet.src_port << 16 | packet.dest_port),
        np.uint64(packet.segment) << np.uint64(32) | packet.sequence,
        np.uint64(head + packet.payload_bytes),
    ):
        digest = fold_multiply(digest ^ word, _FACTOR)
    return digest
