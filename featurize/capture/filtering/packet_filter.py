"""A filter for frames that have already been captured."""

from collections.abc import Callable

import numpy as np

from featurize.capture.filtering.libpcap import compile_for_file
from featurize.capture.filtering.machine import run_program
from featurize.capture.filtering.wrappers import WRAPPERS, unwrapped
from featurize.errors import FilterError
from featurize.packets import FrameBatch

_ETHERNET, _RADIOTAP, _COOKED_V2 = 1, 127, 276


class PacketFilter:
    """Accepts what `tcpdump -r FILE EXPRESSION` would. A wrong expression raises FilterError.

    A link type that it does not suit has its frames rejected, and a line in `errors` and `report`.
    """

    def __init__(self, expression: str, report: Callable[[str], None] | None = None) -> None:
        self.expression = expression
        self.rejected = 0
        self.errors: list[str] = []
        self._report = report
        self._programs: dict[int, np.ndarray | None] = {}
        causes = []
        for link_type in (_ETHERNET, _RADIOTAP, _COOKED_V2):
            try:
                self._programs[link_type] = compile_for_file(expression, link_type)
                return
            except (OSError, ValueError) as error:
                causes.append(error)
        raise FilterError(f"filter {expression!r} cannot be used: {causes[0]}")

    def apply(self, batch: FrameBatch) -> FrameBatch:
        """The accepted frames, which may be none. The others are counted."""
        frames = batch.frames.compress(self.accepts(batch))
        self.rejected += len(batch.frames) - len(frames)
        return FrameBatch(frames, batch.data)

    def accepts(self, batch: FrameBatch) -> np.ndarray:
        """A boolean for each frame."""
        frames, link_types = batch.frames, _link_types(batch.frames)
        if WRAPPERS.intersection(link_types):
            frames = unwrapped(frames, batch.data)
            link_types = _link_types(frames)
        accepted = np.zeros(len(frames), bool)
        for link_type in link_types:
            if (program := self._program(link_type)) is not None:
                run_program(program, link_type, frames, batch.data, accepted)
        return accepted

    def _program(self, link_type: int) -> np.ndarray | None:
        if link_type not in self._programs:
            try:
                self._programs[link_type] = compile_for_file(self.expression, link_type)
            except (OSError, ValueError) as error:
                self._programs[link_type] = None
                self.errors.append(
                    f"filter {self.expression!r} cannot be used on link type {link_type},"
                    f" so those packets are left out: {error}"
                )
                if self._report:
                    self._report(self.errors[-1])
        return self._programs[link_type]


def _link_types(frames: np.ndarray) -> list[int]:
    link_types = frames["link_type"]
    return (link_types[:1] if (link_types == link_types[:1]).all() else np.unique(link_types)).tolist()
