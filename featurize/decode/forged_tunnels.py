"""Recognises a GRE or IP-in-IP flood that carries well-formed packets between random addresses.

Mirai's does. Records of the inner packets would name neither the flood's source nor its victim, and bridged
frames that are not IP would give no record at all.
"""

from typing import Any, NamedTuple

import numpy as np

from featurize.addresses import address_digest
from featurize.decode.transport import without_ports
from featurize.jit import helper

_ADDRESSES, _ENDPOINTS = 1 << 14, 1 << 8
_FORGED, _MOST_STRANGERS, _FAMILIAR_WEIGHT = 64, 128, 4


class TunnelHistory(NamedTuple):
    inner_addresses: np.ndarray  # digests of the recent ones
    strangers: np.ndarray  # by tunnel endpoint: rises while no inner address comes twice


def new_tunnel_history() -> TunnelHistory:
    return TunnelHistory(np.zeros(_ADDRESSES, np.uint64), np.zeros(_ENDPOINTS, np.int64))


@helper
def rewrap_if_forged(history: TunnelHistory, carrier: Any, packet: Any, holds_ip: bool) -> bool:
    """Turn a packet back into the tunnel packet that carried it, if the tunnel has no regular users."""
    familiar = False
    if holds_ip:
        familiar = _is_familiar(history.inner_addresses, packet.src_high, packet.src_low)
        familiar |= _is_familiar(history.inner_addresses, packet.dest_high, packet.dest_low)
    endpoint = address_digest(carrier.dest_high, carrier.dest_low, np.uint64(0)) % np.uint64(_ENDPOINTS)
    strangers = history.strangers[endpoint] + (-_FAMILIAR_WEIGHT if familiar else 1)
    history.strangers[endpoint] = min(max(strangers, 0), _MOST_STRANGERS)
    is_forged = strangers > _FORGED and not familiar
    if is_forged:
        packet.src_high, packet.src_low = carrier.src_high, carrier.src_low
        packet.dest_high, packet.dest_low = carrier.dest_high, carrier.dest_low
        packet.segment = carrier.segment
        without_ports(packet, np.int64(carrier.protocol), carrier.payload_bytes)
    return is_forged


@helper
def _is_familiar(recent: np.ndarray, high: Any, low: Any) -> bool:
    digest = address_digest(high, low, np.uint64(0))
    row = digest % np.uint64(_ADDRESSES)
    familiar, recent[row] = recent[row] == digest, digest
    return familiar
