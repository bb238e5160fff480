"""Record addresses as text, and the networks around them."""

from ipaddress import IPv6Address, ip_network
from typing import Any

import numpy as np

from featurize.addresses import is_ipv4
from featurize.jit import helper
from models.prefixes import Network

PRIVATE_NETWORKS = tuple(
    map(
        ip_network,
        ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "169.254.0.0/16", "fc00::/7", "fe80::/10"),
    )
)

_SITE_HOST_BITS = np.uint64(0xFFFF)


def address_text(high: int, low: int) -> str:
    address = IPv6Address(high << 64 | low)
    return str(address.ipv4_mapped or address)


def enclosing_network(high: int, low: int, varying_bits: int) -> Network | None:
    """The narrowest network around addresses that differ from this one in those bits, if of one family."""
    address = IPv6Address(high << 64 | low)
    own_form = address.ipv4_mapped or address
    length = own_form.max_prefixlen - varying_bits.bit_length()
    return ip_network((own_form, length), strict=False) if length > 0 else None


@helper
def site_of(address: Any) -> tuple[Any, Any]:
    """The two halves of an address's /16, or for IPv6 its /48."""
    if is_ipv4(address["high"], address["low"]):
        return address["high"], address["low"] & ~_SITE_HOST_BITS
    return address["high"] & ~_SITE_HOST_BITS, np.uint64(0)
