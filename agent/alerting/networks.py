"""Record addresses as text, and against networks."""

from collections.abc import Iterable
from ipaddress import IPv6Address

import numpy as np

from agent.cli.setting_values import Network
from models.tables.addresses import address_halves


def address_text(high: int, low: int) -> str:
    address = IPv6Address(high << 64 | low)
    return str(address.ipv4_mapped or address)


def in_networks(addresses: np.ndarray, networks: Iterable[Network]) -> np.ndarray:
    """Which of these addresses lie in any of the networks."""
    high, low = addresses["high"], addresses["low"]
    inside = np.zeros(len(addresses), bool)
    for network in networks:
        first_high, first_low = address_halves(network.network_address)
        last_high, last_low = address_halves(network.broadcast_address)
        inside |= (first_high <= high) & (high <= last_high) & (first_low <= low) & (low <= last_low)
    return inside
