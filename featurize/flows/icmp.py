"""ICMP messages, and the connections that they answer."""

from typing import Any

import numpy as np

from featurize.decode.headers import layout, read
from featurize.flows.keys import connection_key, endpoint_key
from featurize.jit import helper
from featurize.packets import ICMP, ICMPV6, IPV4_MAPPED, SCTP, TCP, UDP

NOTICE, REQUEST, REPLY, UNREACHABLE, IN_TRANSIT = range(5)
"""What a message is. The last two are errors, and quote the packet that caused them."""

_ICMP_ROLES = {8: REQUEST, 13: REQUEST, 15: REQUEST, 17: REQUEST, 0: REPLY, 14: REPLY, 16: REPLY, 18: REPLY}
_ICMP_ROLES |= {3: UNREACHABLE, 11: IN_TRANSIT}
_ICMPV6_ROLES = {128: REQUEST, 129: REPLY, 1: UNREACHABLE, 3: IN_TRANSIT, 4: UNREACHABLE}
_ROLES = np.array(
    [[roles.get(kind, NOTICE) for kind in range(256)] for roles in (_ICMP_ROLES, _ICMPV6_ROLES)], "u1"
)

_FRAGMENTATION_NEEDED = 4

_IPV4 = layout(version_and_words=1, _before=8, protocol=1, _checksum=2, source=4, destination=4)
_IPV6 = layout(_before=6, protocol=1, _hops=1, src_high=8, src_low=8, dest_high=8, dest_low=8)
_TRANSPORT = layout(src_port=2, dest_port=2, echo_number=4)


@helper(forceinline=True)
def is_icmp(protocol: int) -> bool:
    return protocol in (ICMP, ICMPV6)


@helper(forceinline=True)
def role_of(protocol: int, icmp_type: int) -> int:
    return _ROLES[1 if protocol == ICMPV6 else 0, icmp_type & 0xFF]


@helper(forceinline=True)
def asks_for_smaller_packets(packet: Any) -> bool:
    """IPv4 files this under "unreachable", though it refuses nothing."""
    return packet.protocol == ICMP and packet.dest_port == _FRAGMENTATION_NEEDED


@helper
def quoted_key(secret: Any, packet: Any, data: np.ndarray) -> Any:
    """The key of the connection that an error is about, or 0 if too little of it is quoted."""
    quote = data[packet.payload_offset : packet.payload_offset + packet.payload_captured]
    is_ipv6 = packet.protocol == ICMPV6
    if len(quote) < (_IPV6.size if is_ipv6 else _IPV4.size):
        return np.uint64(0)
    transport = quote[_IPV6.size if is_ipv6 else 4 * (read(quote, _IPV4.version_and_words) & 0x0F) :]
    protocol = read(quote, _IPV6.protocol) if is_ipv6 else read(quote, _IPV4.protocol)
    src_port = dest_port = 0
    if len(transport) >= _TRANSPORT.size:
        if is_icmp(protocol):
            src_port = dest_port = read(transport, _TRANSPORT.echo_number)
        elif protocol in (TCP, UDP, SCTP):
            src_port, dest_port = read(transport, _TRANSPORT.src_port), read(transport, _TRANSPORT.dest_port)
    if is_ipv6:
        source = endpoint_key(secret, read(quote, _IPV6.src_high), read(quote, _IPV6.src_low), src_port)
        target = endpoint_key(secret, read(quote, _IPV6.dest_high), read(quote, _IPV6.dest_low), dest_port)
    else:
        mapped = np.int64(IPV4_MAPPED)
        source = endpoint_key(secret, 0, mapped | read(quote, _IPV4.source), src_port)
        target = endpoint_key(secret, 0, mapped | read(quote, _IPV4.destination), dest_port)
    return connection_key(secret, source, target, protocol)
