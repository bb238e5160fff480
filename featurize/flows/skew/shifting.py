"""The loops that run only on a tap with two clocks."""

from typing import Any

import numpy as np

from featurize.flows.icmp import REQUEST, is_icmp, role_of
from featurize.flows.services import IS_SERVER_PORT
from featurize.flows.skew.offsets import LONGEST_SKEW, Offsets, as_client, as_server, host_shift, shift_of
from featurize.jit import compiled, helper
from featurize.packets import ACK, NO_TIME, SYN


@compiled
def shift_replies(offsets: Offsets, packets: np.ndarray, horizon: int) -> int:
    """Correct the times, but not to before packets that have gone on. Returns how far back any may move."""
    tap_shift = shift_of(offsets.status[0].tap)
    for index in range(len(packets)):
        packet = packets[index]
        source, destination = (packet.src_high, packet.src_low), (packet.dest_high, packet.dest_low)
        shift = host_shift(offsets, as_server(*source), as_client(*destination))
        reverse_shift = host_shift(offsets, as_server(*destination), as_client(*source))
        if (shift == 0) == (reverse_shift == 0):  # each host both asks and answers, or neither is known
            shift = (shift or tap_shift) if _looks_like_reply(packet) else 0
        if packet.time != NO_TIME and shift != 0:
            behind = horizon - (packet.time + shift)
            packet.time += shift + (behind if 0 < behind <= LONGEST_SKEW else 0)
    least_shift = min(tap_shift, 0)
    for offset in offsets.hosts:
        least_shift = min(least_shift, shift_of(offset))
    return -least_shift


@helper
def _looks_like_reply(packet: Any) -> bool:
    if is_icmp(packet.protocol):
        return role_of(packet.protocol, packet.src_port) != REQUEST
    if packet.tcp_flags & SYN:
        return packet.tcp_flags & ACK != 0
    if IS_SERVER_PORT[packet.src_port] != IS_SERVER_PORT[packet.dest_port]:
        return IS_SERVER_PORT[packet.src_port]
    return packet.src_port < packet.dest_port


@compiled
def copy_payloads(packets: np.ndarray, data: np.ndarray, into: np.ndarray) -> None:
    """Move the payloads to a buffer of their own, so that waiting packets hold no whole batch in memory."""
    size = 0
    for index in range(len(packets)):
        packet = packets[index]
        payload, target = data[packet.payload_offset :], into[size:]
        for at in range(packet.payload_captured):
            target[at] = payload[at]
        packet.payload_offset = size
        size += packet.payload_captured
