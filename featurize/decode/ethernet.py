"""Ethernet, and the tags and labels between it and IP."""

from typing import Any

import numpy as np

from featurize.decode.cursor import (
    BAD_LINK_HEADER,
    ETHERNET,
    ETHERTYPE,
    LINK_CONTROL,
    LLC,
    MPLS,
    NOT_IP,
    PPP,
    RAW_IP,
    TRUNCATED,
    enter_segment,
    enter_vlan,
)
from featurize.decode.headers import layout, read
from featurize.jit import helper

_ETHERNET = layout(destination_start=4, _addresses=8, ethertype=2)
_BROADCAST_START = 0xFFFF_FFFF
_LONGEST_802_3_PAYLOAD = 1500

_VLAN = layout(tag=2, ethertype=2)
_VLAN_ID = 0x0FFF

_VN_TAG = layout(_interfaces=4, ethertype=2)
_CISCO_METADATA = layout(_version=1, _length=1, _option=2, _security_group=2, ethertype=2)
_FABRIC_PATH = layout(_tree_and_ttl=2)
_BACKBONE = layout(tag=4)
_BACKBONE_SERVICE = 0xFFFFFF

_SNAP = layout(access_points=2, _control=1, _organisation=3, ethertype=2)
_SNAP_ACCESS_POINTS, _SPANNING_TREE_ACCESS_POINTS = 0xAAAA, 0x4242

_MPLS = layout(entry=4, first_byte=1)
_LABEL_BYTES = 4
_BOTTOM_OF_STACK = 0x100
_PSEUDOWIRE = layout(_label=4, _addresses=12, bare_ethertype=2, _address_end=2, ethertype=2)
_CONTROL_WORD_BYTES = 4
_COMMON_ETHERTYPES = (0x0800, 0x0806, 0x8100, 0x86DD)

_PPPOE = layout(version_and_code=2, _session=2, _length=2)
_PPPOE_SESSION_DATA = 0x1100


@helper
def _after_ethertype(value: int) -> int:
    return ETHERTYPE + value if value > _LONGEST_802_3_PAYLOAD else LLC


@helper
def ethernet(data: np.ndarray, cursor: Any, packet: Any) -> int:
    if len(data) < _ETHERNET.size:
        return TRUNCATED
    cursor.at += _ETHERNET.size
    packet.link_broadcast = read(data, _ETHERNET.destination_start) == _BROADCAST_START
    return _after_ethertype(read(data, _ETHERNET.ethertype))


@helper
def vlan(data: np.ndarray, cursor: Any, packet: Any) -> int:
    if len(data) < _VLAN.size:
        return TRUNCATED
    enter_vlan(cursor, read(data, _VLAN.tag) & _VLAN_ID)
    cursor.at += _VLAN.size
    return _after_ethertype(read(data, _VLAN.ethertype))


@helper
def vn_tag(data: np.ndarray, cursor: Any, packet: Any) -> int:
    if len(data) < _VN_TAG.size:
        return TRUNCATED
    cursor.at += _VN_TAG.size
    return _after_ethertype(read(data, _VN_TAG.ethertype))


@helper
def cisco_metadata(data: np.ndarray, cursor: Any, packet: Any) -> int:
    if len(data) < _CISCO_METADATA.size:
        return TRUNCATED
    cursor.at += _CISCO_METADATA.size
    return _after_ethertype(read(data, _CISCO_METADATA.ethertype))


@helper
def fabric_path(data: np.ndarray, cursor: Any, packet: Any) -> int:
    cursor.at += _FABRIC_PATH.size
    return ETHERNET


@helper
def backbone_bridge(data: np.ndarray, cursor: Any, packet: Any) -> int:
    if len(data) < _BACKBONE.size:
        return TRUNCATED
    enter_segment(cursor, read(data, _BACKBONE.tag) & _BACKBONE_SERVICE)
    cursor.at += _BACKBONE.size
    return ETHERNET


@helper
def llc(data: np.ndarray, cursor: Any, packet: Any) -> int:
    if len(data) < _SNAP.size:
        return NOT_IP  # only SNAP carries IP, and other LLC headers are shorter
    access_points = read(data, _SNAP.access_points)
    if access_points != _SNAP_ACCESS_POINTS:
        return LINK_CONTROL if access_points == _SPANNING_TREE_ACCESS_POINTS else NOT_IP
    cursor.at += _SNAP.size
    return ETHERTYPE + read(data, _SNAP.ethertype)


@helper
def mpls(data: np.ndarray, cursor: Any, packet: Any) -> int:
    """One label. Nothing names what follows the last, so the next four bits decide, as in routers."""
    if len(data) < _MPLS.size:
        return TRUNCATED
    cursor.at += _LABEL_BYTES
    if not read(data, _MPLS.entry) & _BOTTOM_OF_STACK:
        return MPLS
    version = read(data, _MPLS.first_byte) >> 4
    if version == 4 or version == 6:
        return RAW_IP
    if len(data) < _PSEUDOWIRE.size:
        return TRUNCATED
    # A control word starts with four zero bits, and so do many Ethernet addresses.
    if version == 0 and (
        read(data, _PSEUDOWIRE.ethertype) in _COMMON_ETHERTYPES
        or read(data, _PSEUDOWIRE.bare_ethertype) not in _COMMON_ETHERTYPES
    ):
        cursor.at += _CONTROL_WORD_BYTES
    return ETHERNET


@helper
def pppoe(data: np.ndarray, cursor: Any, packet: Any) -> int:
    if len(data) < _PPPOE.size:
        return TRUNCATED
    if read(data, _PPPOE.version_and_code) != _PPPOE_SESSION_DATA:
        return BAD_LINK_HEADER
    cursor.at += _PPPOE.size
    return PPP
