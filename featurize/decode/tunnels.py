"""Tunnels over IP and over UDP.

A port does not prove that a datagram is a tunnel. Until a valid inner header is found, any failure here or
further in leaves it an ordinary UDP packet.
"""

from typing import Any

import numpy as np

from featurize.decode.cursor import (
    BAD_TUNNEL_HEADER,
    ETHERNET,
    ETHERTYPE,
    IPV6,
    RAW_IP,
    TOO_MANY_LAYERS,
    TRUNCATED,
    WIFI,
    enter_segment,
)
from featurize.decode.headers import BIG_ENDIAN, layout, read, read_at
from featurize.decode.ip import IPV6_HEADER
from featurize.jit import helper

_GRE = layout(flags=2, ethertype=2)
_GRE_FIELD = layout(value=4)
_GRE_CHECKSUM, _GRE_ROUTING, _GRE_KEY, _GRE_SEQUENCE, _GRE_ACKNOWLEDGEMENT = (
    0x8000,
    0x4000,
    0x2000,
    0x1000,
    0x80,
)
_GRE_VERSION, _PPTP_VERSION = 0x7, 1
BRIDGED_ETHERNET, ERSPAN_II, ERSPAN_III = ETHERTYPE + 0x6558, ETHERTYPE + 0x88BE, ETHERTYPE + 0x22EB
_ERSPAN_II = layout(version_and_vlan=2, _session=2, _index=4)
_ERSPAN_III = layout(version_and_vlan=2, _session=2, _time=4, _group=2, flags=2)
_ERSPAN_FRAME_TYPE, _ERSPAN_IP_FRAME, _ERSPAN_HAS_SUBHEADER = 0x7C00, 0x0800, 0x1
_ERSPAN_SUBHEADER_BYTES = 8

_VXLAN = layout(flags=1, _policy=2, protocol=1, network=4)
_VXLAN_HAS_NETWORK, _VXLAN_HAS_PROTOCOL = 0x08, 0x04
_VXLAN_IPV4, _VXLAN_IPV6 = 1, 2

_GENEVE = layout(version_and_words=1, _flags=1, ethertype=2, network=4)
_GENEVE_OPTION_WORDS = 0x3F

_GTP = layout(flags=1, message=1, _length=2, _endpoint=4)
_GTP_VERSION, _GTP_V1, _GTP_HAS_OPTIONS, _GTP_HAS_EXTENSION = 0xF0, 0x30, 0x07, 0x04
_GTP_USER_DATA = 0xFF
_GTP_OPTIONS_BYTES = 4
_GTP_LINK = layout(next_kind=1, words=1)  # the last byte of one header, and the first of the next
_MAX_GTP_EXTENSIONS = 8

_TEREDO = layout(indicator=2, id_length=1, secret_length=1)
_TEREDO_ORIGIN, _TEREDO_AUTHENTICATION = 0, 1
_TEREDO_ORIGIN_BYTES, _TEREDO_AUTHENTICATION_BYTES = 8, 13
TEREDO_PREFIX = 0x20010000

_TZSP = layout(version=1, kind=1, encapsulation=2)
_TZSP_TAG = layout(kind=1, length=1)
_TZSP_VERSION, _TZSP_TRANSMITTED, _TZSP_ETHERNET, _TZSP_WIFI = 1, 1, 1, 18
_TZSP_PADDING, _TZSP_END, _MAX_TZSP_TAGS = 0, 1, 32

_ODD_MULTIPLIER = np.uint64(0xD6E8FEB86659FD93)


@helper
def _enter_tunnel(cursor: Any, packet: Any, network: int) -> None:
    """A tunnel is known by its two ends, in either order, and by its own number if it has one."""
    src = packet.src_high * _ODD_MULTIPLIER + packet.src_low
    dest = packet.dest_high * _ODD_MULTIPLIER + packet.dest_low
    enter_segment(cursor, np.int64(min(src, dest)))
    enter_segment(cursor, np.int64(max(src, dest)))
    enter_segment(cursor, network)


@helper
def _note_carrier(cursor: Any, packet: Any) -> None:
    carrier = cursor.carrier
    carrier.src_high, carrier.src_low = packet.src_high, packet.src_low
    carrier.dest_high, carrier.dest_low = packet.dest_high, packet.dest_low
    carrier.protocol, carrier.segment = packet.protocol, packet.segment
    carrier.payload_bytes = cursor.end - cursor.at


@helper
def ip_in_ip(data: np.ndarray, cursor: Any, packet: Any) -> int:
    _note_carrier(cursor, packet)
    _enter_tunnel(cursor, packet, 0)
    return RAW_IP


@helper
def gre(data: np.ndarray, cursor: Any, packet: Any) -> int:
    if len(data) < _GRE.size:
        return TRUNCATED
    flags = read(data, _GRE.flags)
    version = flags & _GRE_VERSION
    if flags & _GRE_ROUTING or version > _PPTP_VERSION:
        return BAD_TUNNEL_HEADER
    size = _GRE.size + (_GRE_FIELD.size if flags & _GRE_CHECKSUM else 0)
    key = 0
    if flags & _GRE_KEY:
        if len(data) < size + _GRE_FIELD.size:
            return TRUNCATED
        if version != _PPTP_VERSION:  # whose key holds a length, and a call id for each direction
            key = read_at(data, size, _GRE_FIELD.value, BIG_ENDIAN)
        size += _GRE_FIELD.size
    if flags & _GRE_SEQUENCE:
        size += _GRE_FIELD.size
    if flags & _GRE_ACKNOWLEDGEMENT and version == _PPTP_VERSION:
        size += _GRE_FIELD.size
    layer = ETHERTYPE + read(data, _GRE.ethertype)
    if layer not in (ERSPAN_II, ERSPAN_III):
        _note_carrier(cursor, packet)
    _enter_tunnel(cursor, packet, key)
    cursor.at += size
    cursor.bridged = layer in (BRIDGED_ETHERNET, ERSPAN_II, ERSPAN_III)
    if layer == ERSPAN_II and not flags & _GRE_SEQUENCE:  # type I, which has no header of its own
        cursor.end_unknown = True
        return ETHERNET
    return layer


@helper
def erspan_ii(data: np.ndarray, cursor: Any, packet: Any) -> int:
    if len(data) < _ERSPAN_II.size:
        return TRUNCATED
    enter_segment(cursor, read(data, _ERSPAN_II.version_and_vlan))
    cursor.at += _ERSPAN_II.size
    cursor.end_unknown = True  # switches cut mirrored frames to fit
    return ETHERNET


@helper
def erspan_iii(data: np.ndarray, cursor: Any, packet: Any) -> int:
    if len(data) < _ERSPAN_III.size:
        return TRUNCATED
    enter_segment(cursor, read(data, _ERSPAN_III.version_and_vlan))
    flags = read(data, _ERSPAN_III.flags)
    cursor.at += _ERSPAN_III.size + (_ERSPAN_SUBHEADER_BYTES if flags & _ERSPAN_HAS_SUBHEADER else 0)
    cursor.end_unknown = True
    return RAW_IP if flags & _ERSPAN_FRAME_TYPE == _ERSPAN_IP_FRAME else ETHERNET


@helper
def vxlan(data: np.ndarray, cursor: Any, packet: Any) -> int:
    """VXLAN, also with its group policy and generic protocol extensions."""
    if len(data) < _VXLAN.size:
        return TRUNCATED
    flags, protocol = read(data, _VXLAN.flags), read(data, _VXLAN.protocol)
    if not flags & _VXLAN_HAS_NETWORK:
        return BAD_TUNNEL_HEADER
    _enter_tunnel(cursor, packet, read(data, _VXLAN.network) >> 8)
    cursor.at += _VXLAN.size
    return RAW_IP if flags & _VXLAN_HAS_PROTOCOL and _VXLAN_IPV4 <= protocol <= _VXLAN_IPV6 else ETHERNET


@helper
def geneve(data: np.ndarray, cursor: Any, packet: Any) -> int:
    if len(data) < _GENEVE.size:
        return TRUNCATED
    words = read(data, _GENEVE.version_and_words)
    if words > _GENEVE_OPTION_WORDS:
        return BAD_TUNNEL_HEADER
    _enter_tunnel(cursor, packet, read(data, _GENEVE.network) >> 8)
    cursor.at += _GENEVE.size + words * 4
    return ETHERTYPE + read(data, _GENEVE.ethertype)


@helper
def gtp(data: np.ndarray, cursor: Any, packet: Any) -> int:
    if len(data) < _GTP.size:
        return TRUNCATED
    flags = read(data, _GTP.flags)
    if flags & _GTP_VERSION != _GTP_V1 or read(data, _GTP.message) != _GTP_USER_DATA:
        return BAD_TUNNEL_HEADER
    size = _GTP.size + (_GTP_OPTIONS_BYTES if flags & _GTP_HAS_OPTIONS else 0)
    for _ in range(_MAX_GTP_EXTENSIONS + 1):
        if len(data) <= size:
            return TRUNCATED
        if not flags & _GTP_HAS_EXTENSION or read_at(data, size - 1, _GTP_LINK.next_kind, BIG_ENDIAN) == 0:
            _enter_tunnel(cursor, packet, 0)  # each direction has an endpoint id of its own
            cursor.at += size
            return RAW_IP
        size += read_at(data, size - 1, _GTP_LINK.words, BIG_ENDIAN) * 4
    return TOO_MANY_LAYERS


@helper
def tzsp(data: np.ndarray, cursor: Any, packet: Any) -> int:
    """The TaZmen Sniffer Protocol, in which MikroTik routers mirror frames."""
    if len(data) < _TZSP.size:
        return TRUNCATED
    encapsulation = read(data, _TZSP.encapsulation)
    holds_frame = read(data, _TZSP.version) == _TZSP_VERSION and read(data, _TZSP.kind) <= _TZSP_TRANSMITTED
    if not holds_frame or encapsulation not in (_TZSP_ETHERNET, _TZSP_WIFI):
        return BAD_TUNNEL_HEADER
    size = _TZSP.size
    for _ in range(_MAX_TZSP_TAGS):
        if len(data) < size + _TZSP_TAG.size:
            return TRUNCATED
        kind = read_at(data, size, _TZSP_TAG.kind, BIG_ENDIAN)
        if kind == _TZSP_END:
            _enter_tunnel(cursor, packet, 0)
            cursor.at += size + 1
            cursor.maybe_udp = False  # a mirror passes on frames of every kind
            return ETHERNET if encapsulation == _TZSP_ETHERNET else WIFI
        size += (
            1 if kind == _TZSP_PADDING else _TZSP_TAG.size + read_at(data, size, _TZSP_TAG.length, BIG_ENDIAN)
        )
    return TOO_MANY_LAYERS


@helper
def teredo(data: np.ndarray, cursor: Any, packet: Any) -> int:
    """The outer addresses stay out of the segment, since one connection passes servers and relays."""
    if len(data) < IPV6_HEADER.size:
        return TRUNCATED
    size = 0
    if read(data, _TEREDO.indicator) == _TEREDO_AUTHENTICATION:
        size = (
            _TEREDO_AUTHENTICATION_BYTES + read(data, _TEREDO.id_length) + read(data, _TEREDO.secret_length)
        )
    if (
        len(data) >= size + _TEREDO.size
        and read_at(data, size, _TEREDO.indicator, BIG_ENDIAN) == _TEREDO_ORIGIN
    ):
        size += _TEREDO_ORIGIN_BYTES
    if len(data) < size + IPV6_HEADER.size:
        return TRUNCATED
    cursor.at += size
    length = IPV6_HEADER.size + read_at(data, size, IPV6_HEADER.length, BIG_ENDIAN)
    return IPV6 if length == cursor.end - cursor.at else BAD_TUNNEL_HEADER


@helper
def has_teredo_address(data: np.ndarray, at: int) -> bool:
    """Teredo peers talk on any port, so they are known by the IPv6 addresses inside."""
    return (
        len(data) >= at + IPV6_HEADER.size
        and read_at(data, at, IPV6_HEADER.version, BIG_ENDIAN) >> 4 == 6
        and (
            read_at(data, at, IPV6_HEADER.src_high, BIG_ENDIAN) >> 32 == TEREDO_PREFIX
            or read_at(data, at, IPV6_HEADER.dest_high, BIG_ENDIAN) >> 32 == TEREDO_PREFIX
        )
    )
