"""Questions about an address held as two 64-bit halves."""

from typing import Any

import numpy as np

from featurize.jit import helper
from featurize.jit.intrinsics import fold_multiply
from featurize.packets import IPV4_MAPPED

_IPV4_MULTICAST_NIBBLE, _IPV6_MULTICAST_BYTE, _EVERY_HOST = 0xE, 0xFF, 0xFFFF_FFFF
_DIGEST_FACTOR = np.uint64(0x9E3779B97F4A7C15)


@helper(forceinline=True)
def is_ipv4(high: Any, low: Any) -> bool:
    return high == 0 and low >> np.uint64(32) == IPV4_MAPPED >> np.uint64(32)


@helper
def is_to_group(packet: Any) -> bool:
    """Whether a packet is multicast or broadcast, so that nobody owes it an answer.

    In a network wider than a /24, an address that ends in .255 is a host like any other.
    """
    if not is_ipv4(packet.dest_high, packet.dest_low):
        return packet.dest_high >> np.uint64(56) == _IPV6_MULTICAST_BYTE
    address = np.uint32(packet.dest_low)
    if address & 0xFF != 0xFF or address >> 28 == _IPV4_MULTICAST_NIBBLE:
        return address >> 28 == _IPV4_MULTICAST_NIBBLE
    host_bits = 0xFFFF if address & 0xFFFF == 0xFFFF else 0xFF
    return packet.link_broadcast or address in (_EVERY_HOST, np.uint32(packet.src_low) | host_bits)


@helper(forceinline=True)
def address_digest(high: Any, low: Any, detail: Any) -> Any:
    """Stands for an address and one more word, the same on every run."""
    return fold_multiply(fold_multiply(high ^ ~_DIGEST_FACTOR, detail ^ _DIGEST_FACTOR) ^ low, _DIGEST_FACTOR)


@helper(forceinline=True)
def subnet_low(address: Any) -> Any:
    """The low half of an address's /24, or for IPv6 its /64."""
    return address.low & ~np.uint64(0xFF) if is_ipv4(address.high, address.low) else np.uint64(0)
