"""Where things go on the page's time axis, as percentages of its width."""

from dataclasses import dataclass
from typing import NamedTuple

from agent.report.digest import BIN_SECONDS, Digest
from featurize.schema import SECOND
from models.classes import ATTACKS
from models.tables.times import moment

_MOST_TICKS, _MOST_COLUMNS = 8, 120
_MINUTE, _DAY, _YEAR = 60, 86_400, 365 * 86_400
_TICK_SECONDS = sorted({*BIN_SECONDS, 2, 15, 120, 900, 7200, 43_200, _DAY << 12, _DAY << 13, _DAY << 14})


class TimeBin(NamedTuple):
    start: int
    end: int
    counts: dict[str, int]

    @property
    def total(self) -> int:
        return sum(self.counts.values())


@dataclass(frozen=True)
class Axis:
    start: int
    end: int

    def place(self, time: int) -> float:
        return round(100 * min(max((time - self.start) / max(self.end - self.start, 1), 0), 1), 3)

    def ticks(self) -> list[tuple[float, str]]:
        span = (self.end - self.start) / SECOND
        step = next(seconds for seconds in _TICK_SECONDS if span <= seconds * _MOST_TICKS)
        if step >= _DAY:
            spelling = "%Y-%m-%d" if span > _YEAR / 2 else "%d %b"
        else:
            spelling = "%d %b %H:%M" if span > _DAY else "%H:%M" if step > 2 * _MINUTE else "%H:%M:%S"
        step *= SECOND
        times = range(self.start + -self.start % step, self.end + 1, step)
        return [(self.place(time), moment(time).strftime(spelling)) for time in times]


def columns(digest: Digest, axis: Axis) -> list[TimeBin]:
    """How many incidents of each class started in each stretch of time."""
    least = max((axis.end - axis.start) / SECOND / _MOST_COLUMNS, digest.bin_seconds)
    seconds = next((seconds for seconds in BIN_SECONDS if seconds >= least), BIN_SECONDS[-1])
    counts = digest.starts_in_bins(seconds)
    return [
        TimeBin(
            first * SECOND,
            (first + seconds) * SECOND,
            {attack: counts[first, attack] for attack in ATTACKS if counts[first, attack]},
        )
        for first in sorted({first for first, _ in counts})
    ]
