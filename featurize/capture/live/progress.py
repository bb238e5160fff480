"""How far each capture in a followed folder has been read, and how much of that is safe to skip next time."""

import json
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from featurize.capture.live.folder import Found
from featurize.capture.live.growing_file import Version

_REMEMBERED_AFTER_REMOVAL = 1000  # a listing can miss a file that is being renamed


class Mark(NamedTuple):
    position: int
    inode: int
    read_whole: Version | None


class ReadingStep(NamedTuple):
    time: int  # of the last packet read
    key: str
    mark: Mark


class Progress:
    """Reading adds steps. They count for a restart only once the caller has settled them."""

    def __init__(self, saved: str = "{}") -> None:
        """Raises ValueError unless `saved` came from `to_json`."""
        try:
            self._settled = {key: _parse_mark(*mark) for key, mark in json.loads(saved).items()}
        except (AttributeError, TypeError) as error:
            raise ValueError(error) from None
        self._marks = dict(self._settled)
        self.unsettled: deque[ReadingStep] = deque()
        self.settled_steps = 0

    @property
    def steps(self) -> int:
        return self.settled_steps + len(self.unsettled)

    def to_json(self) -> str:
        return json.dumps(self._settled)

    def position(self, found: Found) -> int:
        return self._marks[found.key].position if found.key in self._marks else 0

    def has_read(self, found: Found) -> bool:
        whole = self._marks[found.key].read_whole if found.key in self._marks else None
        # Compressors give their output the original's modification time.
        is_copy = whole and whole.modified == found.version.modified and whole.inode != found.version.inode
        return whole == found.version or bool(is_copy and found.is_compressed)

    def record(self, key: str, mark: Mark, time: int) -> None:
        if self._marks.get(key) != mark:
            self._marks[key] = mark
            self.unsettled.append(ReadingStep(time, key, mark))

    def settle(self, steps: int) -> None:
        self.settled_steps += steps
        for _ in range(steps):
            _, key, mark = self.unsettled.popleft()
            if key in self._marks:
                self._settled[key] = mark

    def recognise(self, captures: Sequence[Found]) -> None:
        """Carry marks over to files that were renamed, and forget those of files that are long gone."""
        present = {found.key for found in captures}
        gone = [key for key in self._marks if key not in present]
        former_keys = {(key.split()[0], self._marks[key].inode): key for key in gone}
        for found in captures:
            former = former_keys.get((found.first.digest, found.version.inode))
            if former and found.key not in self._marks:
                self._rename(former, found.key)
        for key in gone[:-_REMEMBERED_AFTER_REMOVAL] if captures else ():
            self._marks.pop(key, None)
            self._settled.pop(key, None)

    def _rename(self, former: str, key: str) -> None:
        for marks in (self._marks, self._settled):
            if former in marks:
                marks[key] = marks.pop(former)
        self.unsettled = deque(
            step._replace(key=key) if step.key == former else step for step in self.unsettled
        )


def _parse_mark(position: int, inode: int, read_whole: list[int] | None) -> Mark:
    return Mark(int(position), int(inode), Version(*read_whole) if read_whole else None)
