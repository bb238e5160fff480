"""The captures in a folder, recognised by their first packet, since names are reused and files compressed."""

import hashlib
import logging
import os
import stat
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from featurize.capture.live.growing_file import GrowingFile, Version
from featurize.errors import CaptureError

log = logging.getLogger(__name__)

_PROBE_BYTES = 1 << 14
_COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")


class FirstPacket(NamedTuple):
    time: int
    digest: str


class Found(NamedTuple):
    """A capture with at least one packet. These sort into reading order."""

    first: FirstPacket
    path: Path
    version: Version

    @property
    def key(self) -> str:
        """Stays the same while the file grows, and when it is compressed."""
        return f"{self.first.digest} {self.path.stem if self.is_compressed else self.path.name}"

    @property
    def is_compressed(self) -> bool:
        return self.path.suffix in _COMPRESSED_SUFFIXES

    def is_same_file(self, other: "Found") -> bool:
        return self.first == other.first and self.version.inode == other.version.inode


def first_packet(path: Path) -> FirstPacket | None:
    """None while the file has none. Raises CaptureError."""
    with closing(GrowingFile(path, _PROBE_BYTES)) as file:
        while (batch := file.read()) is None:
            if file.read_whole:
                return None
    frame = batch.frames[0]
    content = frame["time"].tobytes() + batch.data[frame["offset"] :][: frame["captured"]].tobytes()
    return FirstPacket(int(frame["time"]), hashlib.sha256(content).hexdigest()[:16])


class Folder:
    """Only ever reads. Opens a file again only if it has changed."""

    def __init__(self, path: Path) -> None:
        try:
            os.scandir(path).close()
        except OSError as error:
            raise CaptureError(f"{path}: cannot follow: {error.strerror}") from None
        self.path = path.absolute()
        self.unreadable = 0
        """Files that could not be read, or not to their end."""
        self._probed: dict[str, tuple[int, Version, Found | None]] = {}
        self._reported: set[str] = set()

    def captures(self) -> list[Found]:
        before, self._probed = self._probed, {}
        for path, status in self._files():
            state = (status.st_ctime_ns, Version.of(status))
            is_known = path in before and before[path][:2] == state
            self._probed[path] = before[path] if is_known else (*state, self._probe(path, state[1]))
        self._reported &= self._probed.keys()
        found = [found for _, _, found in self._probed.values() if found]
        # While a file is being compressed, only the original is whole.
        originals = {each.key for each in found if not each.is_compressed}
        return sorted(each for each in found if not (each.is_compressed and each.key in originals))

    def distrust(self, path: Path) -> None:
        """Have the next listing open this file again, changed or not."""
        self._probed.pop(str(path), None)

    def report(self, error: CaptureError) -> None:
        self.unreadable += 1
        log.warning("%s", error)

    def _files(self) -> Iterator[tuple[str, os.stat_result]]:
        for folder, _, names in os.walk(self.path):
            for name in names:
                path = f"{folder}/{name}"
                with suppress(OSError):  # rotated away just now
                    status = os.stat(path)  # noqa: PTH116 (a Path for each file would triple the cost)
                    if stat.S_ISREG(status.st_mode):
                        yield path, status

    def _probe(self, name: str, version: Version) -> Found | None:
        path = Path(name)
        try:
            first = first_packet(path)
        except CaptureError as error:
            if name not in self._reported and path.exists():
                self._reported.add(name)
                self.report(error)
            return None
        return Found(first, path, version) if first else None
