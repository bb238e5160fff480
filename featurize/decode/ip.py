"""IPv4, IPv6 and their extension headers."""

from typing import Any

import numpy as np

from featurize.addresses import is_ipv4
from featurize.decode.cursor import (
    BAD_IP_HEADER,
    FRAGMENT,
    IP_PROTOCOL,
    IPV4,
    IPV6,
    OTHER_IP_PROTOCOL,
    TRUNCATED,
)
from featurize.decode.headers import BIG_ENDIAN, layout, read, read_at
from featurize.jit import helper
from featurize.packets import ICMPV6, IPV4_MAPPED, TCP, UDP

_LONGEST_DATAGRAM = 0xFFFF

_IPV4 = layout(
    version_and_words=1,
    _service=1,
    length=2,
    id=2,
    fragment=2,
    _ttl=1,
    protocol=1,
    checksum=2,
    src=4,
    dest=4,
)
_IPV4_MORE_FRAGMENTS, _IPV4_OFFSET = 0x2000, 0x1FFF
_CHECKSUM_WORD = layout(value=2)

IPV6_HEADER = layout(
    version=1, _flow=3, length=2, protocol=1, _hops=1, src_high=8, src_low=8, dest_high=8, dest_low=8
)
NO_NEXT_HEADER = 59

_EXTENSION = layout(protocol=1, length=1, routing_type=1, segments_left=1, _rest=4)
_AUTHENTICATION = layout(protocol=1, length=1, reserved=2, _association=4)
_ADDRESS = layout(high=8, low=8)
_SOURCE_ROUTE, _MOBILE_ROUTE, _SEGMENT_ROUTE = 0, 2, 4

_IPV6_FRAGMENT = layout(protocol=1, _reserved=1, fragment=2, id=4)
_IPV6_MORE_FRAGMENTS, _IPV6_OFFSET = 0x0001, 0xFFF8


@helper
def raw_ip(data: np.ndarray, cursor: Any, packet: Any) -> int:
    if len(data) == 0:
        return TRUNCATED
    return IPV6 if read(data, IPV6_HEADER.version) >> 4 == 6 else IPV4


@helper(forceinline=True)
def _enter_datagram(cursor: Any, packet: Any, header_bytes: int, length: int) -> None:
    """Move on to the payload, which leaves out padding and FCS."""
    cursor.end = cursor.at + length
    cursor.at += header_bytes
    cursor.maybe_udp, cursor.checksum = False, 0
    packet.segment = cursor.segment
    packet.outer_vlan = cursor.outer_vlan
    packet.inner_vlan = cursor.inner_vlan


@helper(forceinline=True)
def _overruns(cursor: Any, length: int) -> bool:
    """Mirrors and slicing taps cut packets without saying so. An otherwise sound header is believed."""
    return length > cursor.end - cursor.at and not cursor.end_unknown


@helper
def _is_corrupt(data: np.ndarray, header_bytes: int) -> bool:
    """Whether an IPv4 header's checksum is wrong. One that is left to the network card is 0."""
    if len(data) < header_bytes or read(data, _IPV4.checksum) == 0:
        return False
    total = 0
    for at in range(0, header_bytes, _CHECKSUM_WORD.size):
        total += read_at(data, at, _CHECKSUM_WORD.value, BIG_ENDIAN)
    return total % 0xFFFF != 0


@helper
def ipv4(data: np.ndarray, cursor: Any, packet: Any) -> int:
    if len(data) < _IPV4.size:
        return TRUNCATED
    version_and_words = read(data, _IPV4.version_and_words)
    header_bytes = (version_and_words & 0xF) * 4
    if version_and_words >> 4 != 4 or header_bytes < _IPV4.size:
        return BAD_IP_HEADER
    length = read(data, _IPV4.length)
    if length == 0:  # left for the network card to fill in
        length = cursor.end - cursor.at
    if length < header_bytes or (_overruns(cursor, length) and _is_corrupt(data, header_bytes)):
        return BAD_IP_HEADER
    _enter_datagram(cursor, packet, header_bytes, length)
    cursor.ipv4_id = read(data, _IPV4.id)
    packet.src_high = packet.dest_high = 0
    packet.src_low = IPV4_MAPPED | np.uint64(read(data, _IPV4.src))
    packet.dest_low = IPV4_MAPPED | np.uint64(read(data, _IPV4.dest))
    packet.protocol = read(data, _IPV4.protocol)
    fragment = read(data, _IPV4.fragment)
    if fragment & (_IPV4_MORE_FRAGMENTS | _IPV4_OFFSET) == 0:
        return IP_PROTOCOL + packet.protocol
    cursor.fragment_id = cursor.ipv4_id << 8 | packet.protocol  # IPv4 ids are counted by protocol
    if _is_corrupt(data, header_bytes):
        cursor.fragment_id = ~cursor.fragment_id
    cursor.fragment_offset = (fragment & _IPV4_OFFSET) * 8
    cursor.more_fragments = fragment & _IPV4_MORE_FRAGMENTS != 0
    cursor.fragment_room = _LONGEST_DATAGRAM - header_bytes
    return FRAGMENT


@helper
def ipv6(data: np.ndarray, cursor: Any, packet: Any) -> int:
    if len(data) < IPV6_HEADER.size:
        return TRUNCATED
    if read(data, IPV6_HEADER.version) >> 4 != 6:
        return BAD_IP_HEADER
    protocol = read(data, IPV6_HEADER.protocol)
    length = IPV6_HEADER.size + read(data, IPV6_HEADER.length)
    if length == IPV6_HEADER.size and protocol != NO_NEXT_HEADER:  # a jumbogram, or offloaded
        length = cursor.end - cursor.at
    if length < IPV6_HEADER.size or (_overruns(cursor, length) and protocol not in (TCP, UDP, ICMPV6)):
        return BAD_IP_HEADER
    _enter_datagram(cursor, packet, IPV6_HEADER.size, length)
    cursor.ipv4_id = 0
    packet.src_high = read(data, IPV6_HEADER.src_high)
    packet.src_low = read(data, IPV6_HEADER.src_low)
    packet.dest_high = read(data, IPV6_HEADER.dest_high)
    packet.dest_low = read(data, IPV6_HEADER.dest_low)
    return IP_PROTOCOL + protocol


@helper
def options(data: np.ndarray, cursor: Any, packet: Any) -> int:
    if is_ipv4(packet.src_high, packet.src_low):
        return OTHER_IP_PROTOCOL
    if len(data) < _EXTENSION.size:
        return TRUNCATED
    cursor.at += (read(data, _EXTENSION.length) + 1) * 8
    return IP_PROTOCOL + read(data, _EXTENSION.protocol)


@helper
def routing(data: np.ndarray, cursor: Any, packet: Any) -> int:
    """A packet still on its route belongs to the connection with its last stop."""
    if is_ipv4(packet.src_high, packet.src_low):
        return OTHER_IP_PROTOCOL
    if len(data) < _EXTENSION.size:
        return TRUNCATED
    size = (read(data, _EXTENSION.length) + 1) * 8
    kind = read(data, _EXTENSION.routing_type)
    lists_addresses = kind in (_SOURCE_ROUTE, _MOBILE_ROUTE, _SEGMENT_ROUTE)
    if lists_addresses and read(data, _EXTENSION.segments_left) and _ADDRESS.size < size <= len(data):
        last_stop = _EXTENSION.size if kind == _SEGMENT_ROUTE else size - _ADDRESS.size
        packet.dest_high = read_at(data, last_stop, _ADDRESS.high, BIG_ENDIAN)
        packet.dest_low = read_at(data, last_stop, _ADDRESS.low, BIG_ENDIAN)
    cursor.at += size
    return IP_PROTOCOL + read(data, _EXTENSION.protocol)


@helper
def authentication(data: np.ndarray, cursor: Any, packet: Any) -> int:
    if len(data) < _AUTHENTICATION.size:
        return TRUNCATED
    if read(data, _AUTHENTICATION.reserved) or not read(data, _AUTHENTICATION.length):
        return OTHER_IP_PROTOCOL
    cursor.at += (read(data, _AUTHENTICATION.length) + 2) * 4
    return IP_PROTOCOL + read(data, _AUTHENTICATION.protocol)


@helper
def ipv6_fragment(data: np.ndarray, cursor: Any, packet: Any) -> int:
    if is_ipv4(packet.src_high, packet.src_low):
        return OTHER_IP_PROTOCOL
    if len(data) < _IPV6_FRAGMENT.size:
        return TRUNCATED
    cursor.at += _IPV6_FRAGMENT.size
    packet.protocol = read(data, _IPV6_FRAGMENT.protocol)
    fragment = read(data, _IPV6_FRAGMENT.fragment)
    if fragment & (_IPV6_MORE_FRAGMENTS | _IPV6_OFFSET) == 0:
        return IP_PROTOCOL + packet.protocol
    cursor.fragment_id = read(data, _IPV6_FRAGMENT.id)
    cursor.fragment_offset = fragment & _IPV6_OFFSET
    cursor.more_fragments = fragment & _IPV6_MORE_FRAGMENTS != 0
    cursor.fragment_room = _LONGEST_DATAGRAM
    return FRAGMENT
