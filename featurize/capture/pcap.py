"""The classic pcap format."""

from typing import NamedTuple

import numpy as np

from featurize.capture.records import MAX_FRAME_BYTES, NANOSECONDS, DamageError, fill_frame, read_ahead
from featurize.decode.headers import layout, read_at
from featurize.jit import compiled

_FILE = layout(magic=4, _version=4, _unused=8, _snap_length=4, link=4)
_HAS_FCS, _FCS_WORDS_SHIFT, _LINK_TYPE = 1 << 26, 28, 0xFFFF
_RECORD = layout(seconds=4, fraction=4, captured=4, wire_bytes=4)


class _Dialect(NamedTuple):
    big_endian: bool
    tick: int  # nanoseconds
    record_bytes: int


DIALECTS = {
    magic.to_bytes(4, order): _Dialect(order == "big", tick, record_bytes)
    for order in ("little", "big")
    for magic, tick, record_bytes in [
        (0xA1B2C3D4, 1000, _RECORD.size),
        (0xA1B23C4D, 1, _RECORD.size),
        (0xA1B2CD34, 1000, _RECORD.size + 8),  # Kuznetzov's modified format
    ]
}


class Pcap:
    def __init__(self, magic: bytes) -> None:
        self._dialect = DIALECTS[magic]
        self._link_type: int | None = None
        self._fcs_bytes = 0

    def parse(self, data: np.ndarray, at: int, frames: np.ndarray) -> tuple[int, int]:
        if self._link_type is not None:
            end, count, stuck = _read_records(
                data, at, frames, *self._dialect, self._link_type, self._fcs_bytes
            )
            if count or not stuck:
                return end, count
        header = data[at : at + _FILE.size]
        # A file header after the first comes from `cat one.pcap two.pcap`.
        dialect = DIALECTS.get(header[: len(_FILE.magic)].tobytes())
        if dialect is None:
            if header[: _RECORD.size].any():
                raise DamageError(f"a packet claims more than the limit of {MAX_FRAME_BYTES:,} bytes")
            raise DamageError("zeros in place of a packet")
        if len(header) < _FILE.size:
            return at, 0
        link = int.from_bytes(header[list(_FILE.link)].tobytes(), "big" if dialect.big_endian else "little")
        self._dialect = dialect
        self._link_type = link & _LINK_TYPE
        self._fcs_bytes = 2 * (link >> _FCS_WORDS_SHIFT) if link & _HAS_FCS else 0
        return at + _FILE.size, 0


_MAGICS = tuple(int.from_bytes(magic) for magic in DIALECTS)


@compiled
def _read_records(
    data: np.ndarray,
    at: int,
    frames: np.ndarray,
    big_endian: bool,
    tick: int,
    record_bytes: int,
    link_type: int,
    fcs_bytes: int,
) -> tuple[int, int, bool]:
    """Returns the position reached, the number of frames, and whether what follows is not a packet."""
    count = 0
    while count < len(frames) and at + record_bytes <= len(data):
        seconds = read_at(data, at, _RECORD.seconds, big_endian)
        fraction = read_at(data, at, _RECORD.fraction, big_endian)
        captured = read_at(data, at, _RECORD.captured, big_endian)
        wire_bytes = read_at(data, at, _RECORD.wire_bytes, big_endian)
        if captured > MAX_FRAME_BYTES:
            return at, count, True
        if wire_bytes == 0 and (seconds | fraction | captured == 0 or seconds in _MAGICS):
            return at, count, True
        size = record_bytes + captured
        if at + size > len(data):
            break
        read_ahead(data, at, size)
        frames[count].time = seconds * NANOSECONDS + fraction * tick
        fill_frame(frames[count], at + record_bytes, captured, wire_bytes, link_type, fcs_bytes)
        count += 1
        at += size
    return at, count, False
