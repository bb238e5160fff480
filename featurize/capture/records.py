"""What the parsers of pcap and pcapng share."""

from typing import Any, Protocol

import numpy as np

from featurize.jit import helper
from featurize.jit.intrinsics import CACHE_LINE, prefetch

MAX_FRAME_BYTES = 1 << 20
NANOSECONDS = 10**9

_READ_AHEAD = 4096


class DamageError(Exception):
    """The next record cannot be right, so there is no telling where the one after it starts."""


class Container(Protocol):
    link_types: set[int]
    """Those declared so far."""

    def parse(self, data: np.ndarray, at: int, frames: np.ndarray) -> tuple[int, int]:
        """Read some whole records from `data[at]` into `frames`.

        Returns the position reached, which is `at` if more bytes are needed, and the number of frames.
        """


@helper
def fill_frame(
    frame: Any, offset: int, captured: int, wire_bytes: int, link_type: int, fcs_bytes: int
) -> None:
    frame.offset = offset
    frame.captured = captured  # whole, since some files declare an FCS that their frames lack
    frame.wire_bytes = max(max(wire_bytes, captured) - fcs_bytes, 0)
    frame.link_type = link_type
    frame.interface = frame.vlan = 0


@helper
def read_ahead(data: np.ndarray, at: int, size: int) -> None:
    """Each record's length gives the place of the next, so without this each would wait for memory."""
    for ahead in range(at + _READ_AHEAD, at + _READ_AHEAD + size, CACHE_LINE):
        prefetch(data, ahead)
