"""The classic pcap format."""

from typing import NamedTuple

import numpy as np

from featurize.capture.records import MAX_FRAME_BYTES, NANOSECONDS, DamageError, fill_frame, read_ahead
from featurize.decode.headers import layout, read_at
from featurize.jit import compiled

_FILE = layout(magic=4, _version=4, _unused=8, snap_length=4, link=4)
_HAS_FCS, _FCS_WORDS_SHIFT, _LINK_TYPE = 1 << 26, 28, 0xFFFF
_RECORD = layout(seconds=4, fraction=4, captured=4, wire_bytes=4)
_OLD_DIALECTS = "if this is an old dialect of pcap (Red Hat 6.1, version 2.2), `editcap -F pcap` converts it"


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
        self._snap_length = self._fcs_bytes = 0
        self.link_types: set[int] = set()

    def parse(self, data: np.ndarray, at: int, frames: np.ndarray) -> tuple[int, int]:
        if self._link_type is not None:
            end, count, stuck = _read_records(
                data, at, frames, *self._dialect, self._link_type, self._snap_length, self._fcs_bytes
            )
            if count or not stuck:
                return end, count
        header = data[at : at + _FILE.size]
        # A file header after the first comes from `cat one.pcap two.pcap`.
        dialect = DIALECTS.get(header[: len(_FILE.magic)].tobytes())
        if dialect is None:
            raise DamageError(self._describe_damage(header))
        if len(header) < _FILE.size:
            return at, 0
        self._dialect = dialect
        link, self._snap_length = self._read(header, _FILE.link), self._read(header, _FILE.snap_length)
        self._link_type = link & _LINK_TYPE
        self._fcs_bytes = 2 * (link >> _FCS_WORDS_SHIFT) if link & _HAS_FCS else 0
        self.link_types.add(self._link_type)
        return at + _FILE.size, 0

    def _read(self, header: np.ndarray, field: tuple[int, ...]) -> int:
        return int.from_bytes(header[list(field)].tobytes(), "big" if self._dialect.big_endian else "little")

    def _describe_damage(self, header: np.ndarray) -> str:
        if not header[: _RECORD.size].any():
            return "zeros in place of a packet"
        if self._read(header, _RECORD.captured) > MAX_FRAME_BYTES:
            return f"a packet claims more than the limit of {MAX_FRAME_BYTES:,} bytes; {_OLD_DIALECTS}"
        return f"a packet claims more bytes than were sent or captured; {_OLD_DIALECTS}"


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
    snap_length: int,
    fcs_bytes: int,
) -> tuple[int, int, bool]:
    """Returns the position reached, the number of frames, and whether what follows is not a packet."""
    count = 0
    while count < len(frames) and at + record_bytes <= len(data):
        seconds = read_at(data, at, _RECORD.seconds, big_endian)
        fraction = read_at(data, at, _RECORD.fraction, big_endian)
        captured = read_at(data, at, _RECORD.captured, big_endian)
        wire_bytes = read_at(data, at, _RECORD.wire_bytes, big_endian)
        if captured > MAX_FRAME_BYTES or (captured > wire_bytes and captured > snap_length > 0):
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
