"""A fixed pool of rows that can be found by key, and queues threaded through it.

A key is a 64-bit hash, under a secret drawn for each run, of whatever names the row. Nobody who sends
packets can aim at a bucket, and two of a million live names share a key about once in 10^13 insertions.
Row 0 is never handed out: it stands for "none", and stays blank so that it can be copied over a used row.
"""

import secrets
from typing import Any, NamedTuple

import numpy as np

from featurize.jit import compiled, helper
from featurize.jit.intrinsics import clear_record, fold_multiply, prefetch, prefetch_whole

NONE = 0
KEY_FIELDS = [("key", "u8"), ("chain", "u4")]
QUEUE_FIELDS = [("older", "u4"), ("newer", "u4")]
QUEUE = np.dtype([("oldest", "u4"), ("newest", "u4"), ("length", "u4")], align=True)

_USAGE = np.dtype([("free", "u4"), ("touched", "u4"), ("taken", "u4"), ("mask", "u4")], align=True)
_FIRST_BUCKETS = 1 << 10
_PREFETCH_LEAD = 32
_SECRET = np.dtype([("left", "u8"), ("right", "u8")], align=True)


class Pool(NamedTuple):
    rows: np.ndarray
    buckets: np.ndarray
    usage: np.ndarray


def new_pool(dtype: np.dtype, capacity: int) -> Pool:
    """Rows and buckets come into use as they are needed, so a light load stays in the processor's cache."""
    buckets, usage = np.zeros(1 << capacity.bit_length(), np.uint32), np.zeros(1, _USAGE)
    usage["mask"] = min(len(buckets), _FIRST_BUCKETS) - 1
    return Pool(np.zeros(capacity + 1, dtype), buckets, usage)


@compiled
def make_room(pool: Pool, more: int) -> None:
    """Keep chains short for this many further rows."""
    wanted = min(2 * (pool.usage[0].taken + more), len(pool.buckets))
    while pool.usage[0].mask + 1 < wanted:
        _double_buckets(pool)


@helper
def _double_buckets(pool: Pool) -> None:
    rows, buckets, usage = pool
    count = usage[0].mask + 1
    usage[0].mask = 2 * count - 1
    for bucket in range(count):
        prefetch(rows, buckets[bucket + _PREFETCH_LEAD])
        slot, buckets[bucket] = buckets[bucket], NONE
        while slot != NONE:
            row = rows[slot]
            home = row.key & np.uint64(usage[0].mask)
            slot, row.chain, buckets[home] = row.chain, buckets[home], slot


def new_secret() -> np.ndarray:
    return np.array([(secrets.randbits(64), secrets.randbits(64))], _SECRET)


@helper(forceinline=True)
def mix(secret: Any, left: Any, right: Any) -> Any:
    return fold_multiply(np.uint64(left) ^ secret.left, np.uint64(right) ^ secret.right)


@helper(forceinline=True)
def _bucket(pool: Pool, key: Any) -> Any:
    return key & np.uint64(pool.usage[0].mask)


@helper(forceinline=True)
def prefetch_bucket(pool: Pool, key: Any) -> None:
    prefetch(pool.buckets, _bucket(pool, key))


@helper(forceinline=True)
def first_in_bucket(pool: Pool, key: Any) -> Any:
    return pool.buckets[_bucket(pool, key)]


@helper(forceinline=True)
def prefetch_row(pool: Pool, key: Any) -> None:
    prefetch_whole(pool.rows, first_in_bucket(pool, key))


@helper(forceinline=True)
def find(pool: Pool, key: Any) -> Any:
    slot = first_in_bucket(pool, key)
    while slot != NONE and pool.rows[slot].key != key:
        slot = pool.rows[slot].chain
    return slot


@helper(forceinline=True)
def free_rows(pool: Pool) -> int:
    return len(pool.rows) - 1 - pool.usage[0].taken


@helper(forceinline=True)
def take(pool: Pool) -> Any:
    """A blank row. The pool must not be full."""
    usage = pool.usage[0]
    usage.taken += 1
    slot = usage.free
    if slot == NONE:
        usage.touched += 1
        slot = usage.touched
        prefetch_whole(pool.rows, slot + 2)
    else:
        usage.free = pool.rows[slot].chain
        prefetch_whole(pool.rows, usage.free)
    clear_record(pool.rows[slot])
    return slot


@helper(forceinline=True)
def give_back(pool: Pool, slot: Any) -> None:
    usage = pool.usage[0]
    usage.taken -= 1
    pool.rows[slot].chain = usage.free
    usage.free = slot


@helper(forceinline=True)
def link(pool: Pool, slot: Any, key: Any) -> None:
    """Make a row findable."""
    row = pool.rows[slot]
    row.key = key
    row.chain = pool.buckets[_bucket(pool, key)]
    pool.buckets[_bucket(pool, key)] = slot


@helper(forceinline=True)
def unlink(pool: Pool, slot: Any) -> None:
    row = pool.rows[slot]
    before = pool.buckets[_bucket(pool, row.key)]
    if before == slot:
        pool.buckets[_bucket(pool, row.key)] = row.chain
        return
    while pool.rows[before].chain != slot:
        before = pool.rows[before].chain
    pool.rows[before].chain = row.chain


@helper(forceinline=True)
def enqueue(queue: Any, rows: np.ndarray, slot: Any) -> None:
    rows[slot].older = queue.newest
    rows[slot].newer = NONE
    if queue.newest == NONE:
        queue.oldest = slot
    else:
        rows[queue.newest].newer = slot
    queue.newest = slot
    queue.length += 1


@helper(forceinline=True)
def dequeue(queue: Any, rows: np.ndarray, slot: Any) -> None:
    older, newer = rows[slot].older, rows[slot].newer
    if older == NONE:
        queue.oldest = newer
    else:
        rows[older].newer = newer
    if newer == NONE:
        queue.newest = older
    else:
        rows[newer].older = older
    queue.length -= 1
