"""Rows that last while their key keeps coming up. The least recently used makes way for a new one."""

from typing import Any, NamedTuple

import numpy as np

from featurize.jit import helper
from featurize.jit.intrinsics import prefetch
from featurize.jit.pool import (
    KEY_FIELDS,
    NONE,
    QUEUE,
    QUEUE_FIELDS,
    Pool,
    dequeue,
    enqueue,
    find,
    free_rows,
    give_back,
    link,
    new_pool,
    take,
    unlink,
)

_ROW = np.dtype([*KEY_FIELDS, *QUEUE_FIELDS, ("clock", "i8")], align=True)


class Recency(NamedTuple):
    pool: Pool
    by_age: np.ndarray
    lifetime: int


def new_recency(capacity: int, lifetime: int) -> Recency:
    return Recency(new_pool(_ROW, capacity), np.zeros(1, QUEUE), lifetime)


@helper(forceinline=True)
def touch(recency: Recency, key: Any, clock: int) -> tuple[Any, bool, bool]:
    """The key's slot, whether the key is new or had expired, and whether a live key was dropped for it."""
    pool, by_age = recency.pool, recency.by_age[0]
    slot = find(pool, key)
    is_new, dropped = slot == NONE or clock - pool.rows[slot].clock >= recency.lifetime, False
    if slot != NONE:
        dequeue(by_age, pool.rows, slot)
    else:
        oldest = by_age.oldest
        expired = clock - pool.rows[oldest].clock >= recency.lifetime
        if oldest != NONE and (expired or free_rows(pool) == 0):
            dropped = not expired
            dequeue(by_age, pool.rows, oldest)
            unlink(pool, oldest)
            give_back(pool, oldest)
            prefetch(pool.rows, pool.rows[by_age.oldest].newer)
        slot = take(pool)
        link(pool, slot, key)
    pool.rows[slot].clock = clock
    enqueue(by_age, pool.rows, slot)
    return slot, is_new, dropped
