"""Puts the frames of several interfaces in time order, as a tap with one port for each direction needs."""

import numpy as np

from featurize.packets import FrameBatch


class TimeMerge:
    """Holds frames back until no interface can still deliver an earlier one."""

    def __init__(self) -> None:
        self._held: list[FrameBatch] = []

    def add(self, batch: FrameBatch) -> None:
        self._held.append(batch)

    def release(self, until: int, now: int) -> FrameBatch | None:
        """Frames up to `until`, preceded by any from after `now`, which predate a step back of the clock."""
        due, kept = [], []
        for frames, data in self._held:
            is_due = (frames["time"] <= until) | (frames["time"] > now)
            if is_due.any():
                due.append(FrameBatch(frames[is_due], data))
            if not is_due.all():
                kept.append(FrameBatch(frames[~is_due], data))
        self._held = kept
        if not due:
            return None
        frames, data = _joined(due)
        return FrameBatch(frames[np.lexsort((frames["time"], frames["time"] <= now))], data)


def _joined(batches: list[FrameBatch]) -> FrameBatch:
    start = 0
    for batch in batches:
        batch.frames["offset"] += start
        start += len(batch.data)
    data = np.concatenate([batch.data for batch in batches])
    data.flags.writeable = False
    # Left to itself, NumPy would drop the padding from the type.
    frames = np.concatenate([batch.frames for batch in batches], dtype=batches[0].frames.dtype)
    return FrameBatch(frames, data)
