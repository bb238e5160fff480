"""Counts and ratios as records give them."""

import numpy as np

from featurize.jit import helper

_COUNT_LIMIT = np.iinfo(np.uint16).max
_HUNDREDTHS = np.arange(101, dtype=np.float32) / np.float32(100)


@helper(forceinline=True)
def capped(count: int) -> int:
    return min(count, _COUNT_LIMIT)


@helper(forceinline=True)
def share(part: int, whole: int) -> float:
    """Rounded to two decimals, halves upwards."""
    return _HUNDREDTHS[np.uint32(200 * part + whole) // np.uint32(2 * whole)]


@helper(forceinline=True)
def diversity(distinct: int, whole: int) -> float:
    return share(distinct if distinct > 1 else 0, whole)
