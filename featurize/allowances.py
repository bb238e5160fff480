"""Tells what a tap lost from what was never sent.

A tap loses a share of the packets, so each one seen makes a missing one believable. Keys share a
small table in which the newest wins: a key that is pushed out only loses its allowance.
"""

from typing import Any

import numpy as np

from featurize.jit import helper

_ROWS = 1 << 13
_ALLOWANCE = np.dtype([("tag", "u4"), ("seen", "u4")])
_MOST_SEEN = 16


def new_allowances() -> np.ndarray:
    return np.zeros(_ROWS, _ALLOWANCE)


@helper
def note_seen(allowances: np.ndarray, key: Any) -> None:
    row, tag = allowances[key % np.uint64(_ROWS)], np.uint32(key >> np.uint64(32))
    row.seen = min(row.seen + 1, _MOST_SEEN) if row.tag == tag else 1
    row.tag = tag


@helper
def claim_loss(allowances: np.ndarray, key: Any) -> bool:
    """Whether one more packet of this kind may have been lost. If so, it is charged for."""
    row = allowances[key % np.uint64(_ROWS)]
    if row.tag != np.uint32(key >> np.uint64(32)) or row.seen == 0:
        return False
    row.seen -= 1
    return True
