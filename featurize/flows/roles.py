"""Which end opened a connection whose first packet we may have missed."""

from typing import Any

import numpy as np

from featurize.addresses import is_group
from featurize.decode.headers import layout, read
from featurize.flows.services import FIRST_EPHEMERAL_PORT, IS_SERVER_PORT
from featurize.flows.tcp import ACK, RST, SYN
from featurize.jit import helper
from featurize.packets import TCP, UDP

_DNS = layout(_identifier=2, flags=2, questions=2, answers=2, _other_counts=4)
_DNS_PORT, _DNS_IS_RESPONSE, _DNS_OPERATION = 53, 0x8000, 0x7800
_MOST_ANSWERS = 255


@helper
def comes_from_responder(packet: Any, data: np.ndarray) -> bool:
    """Whether the first packet that we see of a connection was sent by its server."""
    if packet.protocol == TCP:
        flags = packet.tcp_flags
        if not flags & (ACK | RST):
            return False
        if flags & SYN or (flags & (RST | ACK) == RST | ACK and packet.sequence == 0):
            return True  # the two answers to a SYN
    elif packet.protocol != UDP or packet.payload_bytes == 0 or is_group(packet.dest_high, packet.dest_low):
        return False
    elif packet.src_port == _DNS_PORT and packet.payload_captured >= _DNS.size:
        # Scanners like this source port, so it is believed only of a DNS response.
        return _is_dns_response(data[packet.payload_offset :])
    if IS_SERVER_PORT[packet.dest_port]:
        return False
    if IS_SERVER_PORT[packet.src_port]:
        return True
    carries_data = packet.protocol == TCP and packet.payload_bytes > 0
    return carries_data and packet.src_port < FIRST_EPHEMERAL_PORT <= packet.dest_port


@helper(forceinline=True)
def _is_dns_response(header: np.ndarray) -> bool:
    """The flag alone would be set in every second datagram of random bytes."""
    plausible = read(header, _DNS.questions) <= 1 and read(header, _DNS.answers) <= _MOST_ANSWERS
    return plausible and read(header, _DNS.flags) & _DNS_IS_RESPONSE != 0


@helper(forceinline=True)
def is_dns_query(packet: Any, data: np.ndarray) -> bool:
    if packet.protocol != UDP or packet.dest_port != _DNS_PORT or packet.payload_captured < _DNS.size:
        return False
    header = data[packet.payload_offset :]
    asks = read(header, _DNS.flags) & (_DNS_IS_RESPONSE | _DNS_OPERATION) == 0
    return asks and read(header, _DNS.questions) == 1 and read(header, _DNS.answers) == 0
