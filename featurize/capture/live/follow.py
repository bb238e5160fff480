"""The files that another program rotates into a folder, as a single stream of frames."""

import logging
import time
from collections import deque
from contextlib import suppress

from featurize.capture.chunks import CHUNK_BYTES
from featurize.capture.live.folder import Folder, Found, first_packet
from featurize.capture.live.growing_file import GrowingFile, Version
from featurize.capture.live.progress import Mark, Progress
from featurize.capture.quiet import QUIET_SPELL
from featurize.errors import CaptureError
from featurize.packets import NO_TIME, FrameBatch, number_file
from featurize.schema import SECOND

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 3.0
"""After this long with no new packet, those already read are judged without waiting for more."""

_SCAN_SECONDS = 0.2
_REST_PER_SCAN = 20  # so that listing a huge folder takes a twentieth of the time at most


class FollowedFolder:
    """Reads each capture to its end, oldest first, and stays on the newest while it grows."""

    def __init__(self, folder: Folder, progress: Progress) -> None:
        self.folder = folder
        self.progress = progress
        self.waiting: deque[Found] = deque()
        self.file_names: dict[int, str] = {}
        """By the frames' `interface`."""
        self._files_opened = 0
        self.last_frame_time = NO_TIME
        self.quiet_until: int | None = None
        self._current: tuple[Found, GrowingFile] | None = None
        self._next_scan = self._last_busy = 0.0

    @property
    def behind(self) -> bool:
        return bool(self.waiting or (self._current and not self._current[1].read_whole))

    def read(self) -> FrameBatch | None:
        # The scan comes first: a file that is at its end after its successor was seen is complete.
        if not self.behind and time.monotonic() >= self._next_scan:
            self._scan()
        if self._current is None and self.waiting:
            self._open_next()
        batch = self._read_from(*self._current) if self._current else None
        self.quiet_until = self._next_quiet_time()
        return batch

    def close(self) -> None:
        if self._current:
            self._current[1].close()
            self._current = None

    def _next_quiet_time(self) -> int | None:
        """In steps too small to be taken for a jump of the clock."""
        is_idle = not self.behind and time.monotonic() - self._last_busy > PATIENCE_SECONDS
        if not is_idle or self.last_frame_time == NO_TIME:
            return None
        return min((self.quiet_until or self.last_frame_time) + SECOND, self.last_frame_time + QUIET_SPELL)

    def _scan(self) -> None:
        started = time.monotonic()
        captures = self.folder.captures()
        self.progress.recognise(captures)
        present = {found.first for found in captures}
        for lost in (found for found in self.waiting if found.first not in present):
            self.folder.report(CaptureError(f"{lost.path}: gone before it was read"))
        self.waiting.clear()
        for found in captures:
            if self._current and found.is_same_file(self._current[0]):
                self._current = found, self._current[1]  # perhaps under a new name
            elif not self.progress.has_read(found):
                self.waiting.append(found)
        self._next_scan = started + max(_SCAN_SECONDS, _REST_PER_SCAN * (time.monotonic() - started))

    def _open_next(self) -> None:
        found = self.waiting[0]
        with suppress(CaptureError):  # the scan below reports it
            if first_packet(found.path) == found.first:
                self._current = found, GrowingFile(found.path, CHUNK_BYTES, self.progress.position(found))
                self.waiting.popleft()
                self._files_opened += 1
                return
        self.folder.distrust(found.path)
        self._scan()  # renamed or compressed, it still comes first

    def _read_from(self, found: Found, file: GrowingFile) -> FrameBatch | None:
        try:
            batch = file.read()
        except CaptureError as error:
            self.folder.report(error)
            self._mark(found, file, found.version)
            self.close()
            return None
        if batch:
            number_file(self.file_names, self._files_opened - 1, found.path, batch)
            self.last_frame_time = int(batch.frames["time"][-1])
            self._last_busy = time.monotonic()
        self._mark(found, file, file.read_whole)
        if file.read_whole and (self.waiting or file.is_spent):
            self._finish(file)
        return batch

    def _finish(self, file: GrowingFile) -> None:
        try:
            for warning in file.finish():
                log.warning("%s", warning)
        except CaptureError as error:
            self.folder.report(error)
        self.close()

    def _mark(self, found: Found, file: GrowingFile, read_whole: Version | None) -> None:
        mark = Mark(file.position, found.version.inode, read_whole)
        self.progress.record(found.key, mark, self.last_frame_time)
