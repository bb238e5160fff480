"""Addresses as records hold them: 128 bits in two halves, with IPv4 as ::ffff:a.b.c.d."""

from ipaddress import IPv4Address, IPv6Address

_IPV4_MAPPED = 0xFFFF << 32


def address_number(address: IPv4Address | IPv6Address) -> int:
    return int(address) | _IPV4_MAPPED if address.version == 4 else int(address)


def address_halves(address: IPv4Address | IPv6Address) -> tuple[int, int]:
    return divmod(address_number(address), 1 << 64)
