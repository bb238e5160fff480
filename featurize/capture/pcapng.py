"""The pcapng format. Compiled code reads packet blocks, and stops for the rare blocks that describe them."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from featurize.capture.records import MAX_FRAME_BYTES, NANOSECONDS, DamageError, fill_frame, read_ahead
from featurize.decode.headers import BIG_ENDIAN, layout, read_at
from featurize.jit import compiled, helper
from featurize.packets import NO_TIME

MAGIC = b"\n\r\r\n"
MAX_BLOCK_BYTES = 1 << 24
MAX_INTERFACES = 4096

_SECTION_BLOCK = int.from_bytes(MAGIC)
_INTERFACE_BLOCK, _OBSOLETE_PACKET_BLOCK, _SIMPLE_PACKET_BLOCK, _ENHANCED_PACKET_BLOCK = 1, 2, 3, 6
_STATISTICS_BLOCK = 5
_DROP_OPTIONS = (5, 7)  # by the interface, and by the operating system
_UNKNOWN_COUNT = (1 << 64) - 1
_BYTE_ORDER_MAGIC = 0x1A2B3C4D
_END_OF_OPTIONS, _RESOLUTION_OPTION, _FCS_OPTION, _TIME_OFFSET_OPTION = 0, 9, 13, 14
_MICROSECONDS, _BINARY_RESOLUTION = b"\x06", 0x80
_LAST_SECOND = 1 << 32  # in 2106, where classic pcap also ends

_BLOCK = layout(kind=4, length=4, byte_order=4)  # only a section has the third, but no block is shorter
_TRAILER = layout(length=4)
_INTERFACE_START = layout(_block=8, _link_type=2, _reserved=2, _snap_length=4)
_STATISTICS_START = layout(_block=8, _interface=4, _time=8)
_ENHANCED = layout(_block=8, interface=4, time_high=4, time_low=4, captured=4, wire_bytes=4)
_OBSOLETE = layout(_block=8, interface=2)  # and then a drop count, and the same fields
_SIMPLE = layout(_block=8, wire_bytes=4)

_INTERFACE = np.dtype(
    [
        ("link_type", "i8"),
        ("snap_length", "i8"),
        ("fcs_bytes", "i8"),
        ("ticks_per_second", "u8"),
        ("offset_seconds", "i8"),
    ]
)

# Why compiled code stopped.
_PAUSED, _AT_SECTION, _AT_INTERFACE, _AT_STATISTICS = range(4)
_BAD_BLOCK, _LARGE_BLOCK, _BAD_PACKET, _LARGE_PACKET, _NO_INTERFACE = range(4, 9)
_DAMAGE = {
    _BAD_BLOCK: "a block has an impossible length",
    _LARGE_BLOCK: f"a block claims more than the limit of {MAX_BLOCK_BYTES:,} bytes",
    _BAD_PACKET: "a packet is longer than its block",
    _LARGE_PACKET: f"a packet claims more than the limit of {MAX_FRAME_BYTES:,} bytes",
    _NO_INTERFACE: "a packet names an interface that the file does not describe",
}


class Pcapng:
    def __init__(self) -> None:
        self.link_types: set[int] = set()
        self.dropped = 0
        self._dropped_so_far: dict[tuple[int, int], int] = {}
        self._big_endian = False
        self._interfaces = np.empty(MAX_INTERFACES, _INTERFACE)
        self._interface_count = 0

    def parse(self, data: np.ndarray, at: int, frames: np.ndarray) -> tuple[int, int]:
        interfaces = self._interfaces[: self._interface_count]
        end, count, stop, length, self._big_endian = _read_blocks(
            data, at, frames, self._big_endian, interfaces
        )
        if stop == _PAUSED or end > at:
            return end, count
        if stop == _AT_SECTION:
            self._interface_count = 0
            self._dropped_so_far.clear()
        elif stop == _AT_STATISTICS:
            with suppress(struct.error):  # no packet depends on this block
                self._count_drops(data[at : at + length - _TRAILER.size].tobytes())
        elif stop == _AT_INTERFACE:
            self._add_interface(data[at : at + length - _TRAILER.size].tobytes())
        else:
            raise DamageError(_DAMAGE[stop])
        return at + length, 0

    def _add_interface(self, block: bytes) -> None:
        if self._interface_count == MAX_INTERFACES:
            raise DamageError(f"a section has more than the limit of {MAX_INTERFACES:,} interfaces")
        order = ">" if self._big_endian else "<"
        try:
            link_type, snap_length = struct.unpack_from(order + "8xH2xI", block)
            options = dict(_options(block, _INTERFACE_START.size, order))
            (resolution,) = struct.unpack_from("B", options.get(_RESOLUTION_OPTION, _MICROSECONDS))
            (fcs,) = struct.unpack_from("B", options.get(_FCS_OPTION, bytes(1)))
            (offset,) = struct.unpack(order + "q", options.get(_TIME_OFFSET_OPTION, bytes(8)))
        except struct.error:
            raise DamageError("an interface's description is cut short") from None
        ticks = 2 ** (resolution - _BINARY_RESOLUTION) if resolution & _BINARY_RESOLUTION else 10**resolution
        if ticks >= 1 << 64:
            raise DamageError("an interface has an impossible time resolution")
        fcs_bytes = fcs if fcs < 8 else fcs // 8  # the standard says bits, but its example gives bytes
        self._interfaces[self._interface_count] = (link_type, snap_length, fcs_bytes, ticks, offset)
        self._interface_count += 1
        self.link_types.add(link_type)

    def _count_drops(self, block: bytes) -> None:
        """Each block gives an interface's totals since the capture began."""
        order = ">" if self._big_endian else "<"
        (interface,) = struct.unpack_from(order + "8xI", block)
        for code, value in _options(block, _STATISTICS_START.size, order):
            if code in _DROP_OPTIONS and interface < self._interface_count:
                (total,) = struct.unpack(order + "Q", value)
                before = self._dropped_so_far.get((interface, code), 0)
                if before < total < _UNKNOWN_COUNT:
                    self.dropped += total - before
                    self._dropped_so_far[interface, code] = total


def _options(block: bytes, at: int, order: str) -> Iterator[tuple[int, bytes]]:
    option = struct.Struct(order + "HH")
    while at + option.size <= len(block):
        code, length = option.unpack_from(block, at)
        if code == _END_OF_OPTIONS:
            return
        at += option.size
        yield code, block[at : at + length]
        at += length + 3 & ~3


@compiled
def _read_blocks(
    data: np.ndarray, at: int, frames: np.ndarray, big_endian: bool, interfaces: np.ndarray
) -> tuple[int, int, int, int, bool]:
    """Returns the position reached, the frame count, why it stopped, that block's length and byte order."""
    count, stop, length = 0, _PAUSED, 0
    while stop == _PAUSED and count < len(frames) and at + _BLOCK.size <= len(data):
        kind = read_at(data, at, _BLOCK.kind, big_endian)
        if kind == _SECTION_BLOCK:
            big_endian = read_at(data, at, _BLOCK.byte_order, BIG_ENDIAN) == _BYTE_ORDER_MAGIC
        length = read_at(data, at, _BLOCK.length, big_endian)
        if length > MAX_BLOCK_BYTES:
            stop = _LARGE_BLOCK
        elif length < _BLOCK.size or length % 4:
            stop = _BAD_BLOCK
        elif at + length > len(data):
            break
        elif read_at(data, at + length - _TRAILER.size, _TRAILER.length, big_endian) != length:
            stop = _BAD_BLOCK
        elif kind == _SECTION_BLOCK:
            stop = _AT_SECTION
        elif kind == _INTERFACE_BLOCK:
            stop = _AT_INTERFACE
        elif kind == _STATISTICS_BLOCK:
            stop = _AT_STATISTICS
        elif kind in (_ENHANCED_PACKET_BLOCK, _SIMPLE_PACKET_BLOCK, _OBSOLETE_PACKET_BLOCK):
            read_ahead(data, at, length)
            block = data[at : at + length - _TRAILER.size]
            stop = _read_packet(block, at, kind, big_endian, interfaces, frames[count])
            count += stop == _PAUSED
        if stop == _PAUSED:
            at += length
    return at, count, stop, length, big_endian


@helper
def _read_packet(
    block: np.ndarray, at: int, kind: int, big_endian: bool, interfaces: np.ndarray, frame: Any
) -> int:
    header_bytes = _SIMPLE.size if kind == _SIMPLE_PACKET_BLOCK else _ENHANCED.size
    if len(block) < header_bytes:
        return _BAD_BLOCK
    number = 0
    if kind == _ENHANCED_PACKET_BLOCK:
        number = read_at(block, 0, _ENHANCED.interface, big_endian)
    elif kind == _OBSOLETE_PACKET_BLOCK:
        number = read_at(block, 0, _OBSOLETE.interface, big_endian)
    if number >= len(interfaces):
        return _NO_INTERFACE
    interface = interfaces[number]
    if kind == _SIMPLE_PACKET_BLOCK:
        wire_bytes = read_at(block, 0, _SIMPLE.wire_bytes, big_endian)
        captured = min(wire_bytes, len(block) - header_bytes)
        if interface.snap_length:
            captured = min(captured, interface.snap_length)
        frame.time = NO_TIME
    else:
        wire_bytes = read_at(block, 0, _ENHANCED.wire_bytes, big_endian)
        captured = read_at(block, 0, _ENHANCED.captured, big_endian)
        high = read_at(block, 0, _ENHANCED.time_high, big_endian)
        frame.time = _time(
            np.uint64(high << 32 | read_at(block, 0, _ENHANCED.time_low, big_endian)), interface
        )
    if header_bytes + captured > len(block):
        return _BAD_PACKET
    if captured > MAX_FRAME_BYTES:
        return _LARGE_PACKET
    fill_frame(frame, at + header_bytes, captured, wire_bytes, interface.link_type, interface.fcs_bytes)
    return _PAUSED


@helper
def _time(ticks: np.uint64, interface: Any) -> int:
    """Whole nanoseconds, exactly, for any power of 2 or 10 as the rate."""
    rate, billion, word = interface.ticks_per_second, np.uint64(NANOSECONDS), np.uint64(32)
    seconds = np.int64(ticks // rate) + interface.offset_seconds
    if not 0 <= seconds < _LAST_SECOND:
        return NO_TIME
    rest = ticks % rate
    if rate >> word == 0:
        fraction = rest * billion // rate
    elif rate % billion == 0:
        fraction = rest // (rate // billion)
    else:  # the product would not fit in 64 bits, so each half of `rest` is scaled alone
        fraction = ((rest >> word) * billion + (np.uint32(rest) * billion >> word)) // (rate >> word)
    return seconds * NANOSECONDS + np.int64(fraction)
