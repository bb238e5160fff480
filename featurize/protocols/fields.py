"""Reads numbers from a payload that may be cut short."""

from typing import Any

import numpy as np

from featurize.jit import helper

MISSING = -1

as_integer: Any = np.int64
"""Widens a number, so that a helper is compiled for one type and unsigned arithmetic cannot wrap."""


@helper(boundscheck=True)
def number_at(payload: np.ndarray, position: int, size: int) -> int:
    """The big-endian number in `size` bytes (at most 7), or MISSING if they were not all captured."""
    if position < 0 or position + size > len(payload):
        return MISSING
    number = 0
    for index in range(position, position + size):
        number = number << 8 | payload[index]
    return number


def tag(text: bytes) -> int:
    """What `number_at` gives for these bytes."""
    return int.from_bytes(text)
