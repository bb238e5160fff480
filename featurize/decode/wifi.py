"""802.11 data frames, and the radio headers that monitor mode puts before them."""

from typing import Any

import numpy as np

from featurize.decode.cursor import (
    BAD_LINK_HEADER,
    ENCRYPTED_WIFI,
    LINK_CONTROL,
    LINK_TYPE,
    LLC,
    TRUNCATED,
    WIFI,
)
from featurize.decode.headers import BIG_ENDIAN, LITTLE_ENDIAN, layout, read, read_at
from featurize.jit import helper

_FRAME_CONTROL = layout(kind=1, flags=1)
_DATA_HEADER_BYTES, _FOURTH_ADDRESS_BYTES, _HT_CONTROL_BYTES = 24, 6, 4
_VERSION_TYPE_AND_NO_DATA, _DATA, _HAS_QOS = 0x4F, 0x08, 0x80
_BETWEEN_STATIONS, _PROTECTED, _HAS_HT_CONTROL = 0x03, 0x40, 0x80
_QOS = layout(flags=1, _limits=1)
_AGGREGATE, _SUBFRAME_HEADER_BYTES = 0x80, 14
_BODY = layout(start=2)
_SNAP_START = 0xAAAA

_RADIOTAP = layout(_version=2, length=2, _present=4)
_PRISM = layout(_magic=4, length=4)
_PPI = layout(_version=2, length=2, link_type=4)


@helper
def wifi(data: np.ndarray, cursor: Any, packet: Any) -> int:
    if len(data) < _FRAME_CONTROL.size:
        return TRUNCATED
    kind, flags = read(data, _FRAME_CONTROL.kind), read(data, _FRAME_CONTROL.flags)
    if kind & _VERSION_TYPE_AND_NO_DATA != _DATA:
        return LINK_CONTROL
    if flags & _PROTECTED:
        return ENCRYPTED_WIFI
    size = _DATA_HEADER_BYTES
    if flags & _BETWEEN_STATIONS == _BETWEEN_STATIONS:
        size += _FOURTH_ADDRESS_BYTES
    if kind & _HAS_QOS:
        if len(data) < size + _QOS.size:
            return TRUNCATED
        if read_at(data, size, _QOS.flags, BIG_ENDIAN) & _AGGREGATE:
            size += _SUBFRAME_HEADER_BYTES
        size += _QOS.size + (_HT_CONTROL_BYTES if flags & _HAS_HT_CONTROL else 0)
    if len(data) < size + _BODY.size:
        return TRUNCATED
    if read_at(data, size, _BODY.start, BIG_ENDIAN) != _SNAP_START:
        size += size & 2  # some drivers pad the header to a multiple of four bytes
    cursor.at += size
    return LLC


@helper
def radiotap(data: np.ndarray, cursor: Any, packet: Any) -> int:
    if len(data) < _RADIOTAP.size:
        return TRUNCATED
    length = read_at(data, 0, _RADIOTAP.length, LITTLE_ENDIAN)
    if length < _RADIOTAP.size:
        return BAD_LINK_HEADER
    cursor.at += length
    return WIFI


@helper
def prism(data: np.ndarray, cursor: Any, packet: Any) -> int:
    """A Prism or AVS header. Both give their length in the same place, in either byte order."""
    if len(data) < _PRISM.size:
        return TRUNCATED
    length = min(read(data, _PRISM.length), read_at(data, 0, _PRISM.length, LITTLE_ENDIAN))
    if length < _PRISM.size:
        return BAD_LINK_HEADER
    cursor.at += length
    return WIFI


@helper
def ppi(data: np.ndarray, cursor: Any, packet: Any) -> int:
    if len(data) < _PPI.size:
        return TRUNCATED
    length = read_at(data, 0, _PPI.length, LITTLE_ENDIAN)
    if length < _PPI.size:
        return BAD_LINK_HEADER
    cursor.at += length
    return LINK_TYPE + (read_at(data, 0, _PPI.link_type, LITTLE_ENDIAN) & 0xFFFF)
