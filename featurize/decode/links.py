"""Link types other than Ethernet and Wi-Fi, as tcpdump.org's list of link-layer headers gives them."""

from typing import Any

import numpy as np

from featurize.decode.cursor import (
    BAD_LINK_HEADER,
    ETHERTYPE,
    IPV4,
    IPV6,
    LINK_CONTROL,
    LINK_TYPE,
    MPLS,
    NOT_IP,
    RAW_IP,
    TRUNCATED,
)
from featurize.decode.headers import LITTLE_ENDIAN, layout, read, read_at
from featurize.jit import helper

_COOKED_V1 = layout(direction=2, _device_type=2, _address=10, protocol=2)
_COOKED_V2 = layout(protocol=2, _reserved=2, _interface=4, _device_type=2, direction=1, _address=9)
_COOKED_BROADCAST = 1

_LOOPBACK = layout(family=4)
_INET = 2
_INET6 = (10, 23, 24, 28, 30)  # Linux, Windows, NetBSD and OpenBSD, FreeBSD, macOS

_PPP = layout(protocol=2)
_PPP_ADDRESS_AND_CONTROL = 0xFF03
_PPP_IPV4, _PPP_IPV6, _PPP_MPLS = 0x21, 0x57, 0x0281
_PPP_FIRST_CONTROL_PROTOCOL = 0x8000
_CISCO_HDLC = layout(address_and_control=2, ethertype=2)
_CISCO_UNICAST, _CISCO_BROADCAST = 0x0F00, 0x8F00

_NFLOG = layout(_family=1, _version=1, _group=2)
_NFLOG_ATTRIBUTE = layout(length=2, kind=2)
_NFLOG_PAYLOAD = 9
_MAX_NFLOG_ATTRIBUTES = 32

_PFLOG = layout(length=1)
_PKTAP = layout(length=4, _record_type=4, link_type=4)


@helper
def cooked_v1(data: np.ndarray, cursor: Any, packet: Any) -> int:
    if len(data) < _COOKED_V1.size:
        return TRUNCATED
    cursor.at += _COOKED_V1.size
    packet.link_broadcast = read(data, _COOKED_V1.direction) == _COOKED_BROADCAST
    return ETHERTYPE + read(data, _COOKED_V1.protocol)


@helper
def cooked_v2(data: np.ndarray, cursor: Any, packet: Any) -> int:
    if len(data) < _COOKED_V2.size:
        return TRUNCATED
    cursor.at += _COOKED_V2.size
    packet.link_broadcast = read(data, _COOKED_V2.direction) == _COOKED_BROADCAST
    return ETHERTYPE + read(data, _COOKED_V2.protocol)


@helper
def loopback(data: np.ndarray, cursor: Any, packet: Any) -> int:
    if len(data) < _LOOPBACK.size:
        return TRUNCATED
    cursor.at += _LOOPBACK.size
    family = min(read(data, _LOOPBACK.family), read_at(data, 0, _LOOPBACK.family, LITTLE_ENDIAN))
    return RAW_IP if family == _INET or family in _INET6 else NOT_IP


@helper
def ppp(data: np.ndarray, cursor: Any, packet: Any) -> int:
    """PPP with or without HDLC framing, and Cisco's HDLC, which shares link types with it."""
    if len(data) < _CISCO_HDLC.size:
        return TRUNCATED
    protocol = read(data, _PPP.protocol)
    if protocol in (_CISCO_UNICAST, _CISCO_BROADCAST):
        cursor.at += _CISCO_HDLC.size
        return ETHERTYPE + read(data, _CISCO_HDLC.ethertype)
    if protocol == _PPP_ADDRESS_AND_CONTROL:
        cursor.at += _PPP.size
        protocol = read(data, _CISCO_HDLC.ethertype)
    cursor.at += _PPP.size
    if protocol >> 8 & 1:  # an odd first byte is the whole of a compressed protocol number
        protocol >>= 8
        cursor.at -= 1
    if protocol == _PPP_IPV4:
        return IPV4
    if protocol == _PPP_IPV6:
        return IPV6
    if protocol == _PPP_MPLS:
        return MPLS
    return LINK_CONTROL if protocol >= _PPP_FIRST_CONTROL_PROTOCOL else NOT_IP


@helper
def nflog(data: np.ndarray, cursor: Any, packet: Any) -> int:
    at = _NFLOG.size
    for _ in range(_MAX_NFLOG_ATTRIBUTES):
        if len(data) < at + _NFLOG_ATTRIBUTE.size:
            return TRUNCATED
        # Attributes are in the byte order of the host that logged them. Their kinds are all below 256.
        big_endian = read_at(data, at, _NFLOG_ATTRIBUTE.kind, LITTLE_ENDIAN) > 0xFF
        length = read_at(data, at, _NFLOG_ATTRIBUTE.length, big_endian)
        if read_at(data, at, _NFLOG_ATTRIBUTE.kind, big_endian) == _NFLOG_PAYLOAD:
            cursor.at += at + _NFLOG_ATTRIBUTE.size
            cursor.end_unknown = True  # a rule may log only the start of each packet
            return RAW_IP
        if length < _NFLOG_ATTRIBUTE.size:
            break
        at += length + 3 & ~3
    return BAD_LINK_HEADER


@helper
def pflog(data: np.ndarray, cursor: Any, packet: Any) -> int:
    if len(data) < _PFLOG.size:
        return TRUNCATED
    cursor.at += read(data, _PFLOG.length) + 3 & ~3
    return RAW_IP


@helper
def pktap(data: np.ndarray, cursor: Any, packet: Any) -> int:
    if len(data) < _PKTAP.size:
        return TRUNCATED
    cursor.at += read_at(data, 0, _PKTAP.length, LITTLE_ENDIAN)
    return LINK_TYPE + (read_at(data, 0, _PKTAP.link_type, LITTLE_ENDIAN) & 0xFFFF)
