"""Questions about an address held as two 64-bit halves."""

from typing import Any

import numpy as np

from featurize.jit import helper
from featurize.packets import IPV4_MAPPED

_IPV4_MULTICAST_NIBBLE, _IPV6_MULTICAST_BYTE, _IPV4_BROADCAST_BYTE = 0xE, 0xFF, 0xFF


@helper(forceinline=True)
def is_ipv4(high: Any, low: Any) -> bool:
    return high == 0 and low >> np.uint64(32) == IPV4_MAPPED >> np.uint64(32)


@helper(forceinline=True)
def is_group(high: Any, low: Any) -> bool:
    """Whether an address is multicast or looks like a broadcast, to which nobody owes an answer."""
    if not is_ipv4(high, low):
        return high >> np.uint64(56) == _IPV6_MULTICAST_BYTE
    address = np.uint32(low)
    return address >> 28 == _IPV4_MULTICAST_NIBBLE or address & 0xFF == _IPV4_BROADCAST_BYTE


@helper(forceinline=True)
def subnet_low(address: Any) -> Any:
    """The low half of an address's /24, or for IPv6 its /64."""
    return address.low & ~np.uint64(0xFF) if is_ipv4(address.high, address.low) else np.uint64(0)
