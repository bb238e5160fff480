"""Decompression of bytes that arrive in pieces, which holds nothing back for lack of more."""

import bz2
import lzma
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

MAGIC_BYTES = 4

_OUTPUT_BYTES = 1 << 20
_GZIP_TRAILER, _ZSTD_TRAILER = 8, 4
_ZSTD_WINDOW_BITS = 31  # as `zstd --long=31` writes


def _gzip() -> Any:
    from isal import igzip_lib

    return igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP)


def _zstd() -> Any:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    return zstd.ZstdDecompressor(options={zstd.DecompressionParameter.window_log_max: _ZSTD_WINDOW_BITS})


_FORMATS: dict[bytes, Callable[[], Any]] = {
    rb"\x1f\x8b": _gzip,
    rb"BZh": bz2.BZ2Decompressor,
    rb"\xfd7zX": lzma.LZMADecompressor,
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": _zstd,  # a frame, or a skippable one as pzstd writes
}


def format_of(start: bytes) -> Callable[[], Any] | None:
    """What makes a decompressor for a stream with these first bytes, if it is compressed."""
    return next((make for magic, make in _FORMATS.items() if re.match(magic, start)), None)


class Decompression:
    """One compressed stream, or several end to end. Each format raises exceptions of its own at damage."""

    def __init__(self) -> None:
        self._decompressor: Any = None
        self._next_start = b""

    @property
    def is_unfinished(self) -> bool:
        return bool(self._decompressor or self._next_start)

    def feed(self, data: bytes) -> Iterator[bytes]:
        # A call that meets a wrong checksum gives up its output too, so the end goes in by itself.
        for part in (data[:-_GZIP_TRAILER], data[-_GZIP_TRAILER:-_ZSTD_TRAILER], data[-_ZSTD_TRAILER:]):
            yield from self._expand(part)

    def _expand(self, data: bytes) -> Iterator[bytes]:
        while data:
            if self._decompressor is None and not (data := self._begin(data)):
                return
            while not self._decompressor.eof and (
                output := self._decompressor.decompress(data, _OUTPUT_BYTES)
            ):
                data = b""
                yield output
            if not self._decompressor.eof:
                return
            data, self._decompressor = self._decompressor.unused_data, None

    def _begin(self, data: bytes) -> bytes:
        """The start of the next stream, once there is enough of it to know its format."""
        data, self._next_start = (self._next_start + data).lstrip(b"\0"), b""  # tapes and xz pad with zeros
        if len(data) < MAGIC_BYTES:
            self._next_start = data
            return b""
        if (make := format_of(data)) is None:
            raise ValueError("other bytes follow the compressed data")
        self._decompressor = make()
        return data
