"""Frames written as pcapng, which unlike pcap can hold several link types in one file."""

import struct
from typing import BinaryIO

import numpy as np

from featurize.jit import compiled
from featurize.packets import FrameBatch

_SECTION, _INTERFACE, _ENHANCED_PACKET = 0x0A0D0D0A, 1, 6
_BYTE_ORDER_MAGIC, _VERSION, _UNKNOWN_LENGTH = 0x1A2B3C4D, (1, 0), -1
_COMMENT, _TIME_RESOLUTION = 1, 9
_NANOSECOND_DIGITS = 9
_SNAP_LENGTH = 262_144  # libpcap's greatest; it refuses a file whose interfaces differ in this
_WORD = 4
_HEAD_WORDS = 7


class PcapngWriter:
    """Writes in this machine's byte order, which the section header declares."""

    def __init__(self, file: BinaryIO, comment: str) -> None:
        self.frames = 0
        self._file = file
        self._interface_of_link_type = np.full(1 << 16, -1)
        header = struct.pack("=IHHq", _BYTE_ORDER_MAGIC, *_VERSION, _UNKNOWN_LENGTH)
        self._write_block(_SECTION, header, _COMMENT, comment.encode())

    def write(self, batch: FrameBatch) -> None:
        link_types = batch.frames["link_type"]
        for link_type in np.unique(link_types[self._interface_of_link_type[link_types] < 0]):
            self._interface_of_link_type[link_type] = self._interface_of_link_type.max() + 1
            header = struct.pack("=HHI", link_type, 0, _SNAP_LENGTH)
            self._write_block(_INTERFACE, header, _TIME_RESOLUTION, bytes([_NANOSECOND_DIGITS]))
        sizes = _HEAD_WORDS + (batch.frames["captured"].astype(np.int64) + _WORD - 1) // _WORD + 1
        words = np.zeros(sizes.sum(), np.uint32)
        _fill_blocks(*batch, self._interface_of_link_type, sizes, words, words.view(np.uint8))
        self._file.write(words.data)
        self.frames += len(batch.frames)

    def _write_block(self, kind: int, header: bytes, option: int, value: bytes) -> None:
        padding, end_of_options = bytes(-len(value) % _WORD), bytes(_WORD)
        body = header + struct.pack("=HH", option, len(value)) + value + padding + end_of_options
        length = struct.pack("=I", len(body) + 3 * _WORD)
        self._file.write(struct.pack("=I", kind) + length + body + length)


@compiled
def _fill_blocks(
    frames: np.ndarray,
    data: np.ndarray,
    interfaces: np.ndarray,
    sizes: np.ndarray,
    words: np.ndarray,
    as_bytes: np.ndarray,
) -> None:
    at = 0
    for position in range(len(frames)):
        frame, length = frames[position], sizes[position] * _WORD
        interface, captured, wire_bytes = interfaces[frame.link_type], frame.captured, frame.wire_bytes
        high, low = frame.time >> 32, frame.time & 0xFFFFFFFF
        head = _ENHANCED_PACKET, length, interface, high, low, np.int64(captured), np.int64(wire_bytes)
        for word in range(_HEAD_WORDS):
            words[at + word] = head[word]
        source, target = data[frame.offset : frame.offset + captured], as_bytes[(at + _HEAD_WORDS) * _WORD :]
        for byte in range(len(source)):
            target[byte] = source[byte]
        at += sizes[position]
        words[at - 1] = length
