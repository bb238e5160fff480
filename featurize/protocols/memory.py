"""What sources have lately tried or asked for, held as keyed hashes in memory and never written anywhere."""

from typing import Any

import numpy as np

from featurize.jit import helper
from featurize.jit.pool import (
    KEY_FIELDS,
    NONE,
    QUEUE,
    QUEUE_FIELDS,
    dequeue,
    enqueue,
    find,
    link,
    new_pool,
    new_secret,
    unlink,
)
from featurize.schema import SECOND

Memory = Any
"""The one MEMORY record, as compiled code sees it."""

LOGINS, NAMES, EXCHANGES = range(3)
"""Each kind has its own share of the rows, so that a flood of names cannot push out the passwords."""

ROWS_PER_KIND = 1 << 16
RECENT = 24 * 3600 * SECOND

_KINDS = EXCHANGES + 1
_ENTRY = np.dtype([*KEY_FIELDS, *QUEUE_FIELDS, ("value", "i8"), ("last_clock", "i8")], align=True)

# A pool laid out as one record, which compiled code passes as a single pointer.
_POOL = new_pool(_ENTRY, _KINDS * ROWS_PER_KIND)
MEMORY = np.dtype(
    [
        ("secret", new_secret().dtype),
        ("now", "i8"),
        ("age", "i8"),  # of the value that `swap` returned last
        ("queues", QUEUE, (_KINDS,)),
        *((name, part.dtype, part.shape) for name, part in _POOL._asdict().items()),
    ],
    align=True,
)


def new_memory() -> np.ndarray:
    memory = np.zeros(1, MEMORY)
    memory["secret"] = new_secret()
    memory["usage"]["mask"] = len(_POOL.buckets) - 1
    return memory


@helper
def swap(memory: Memory, kind: int, name: int, value: int) -> int:
    """Store a value, or with 0 forget one. Returns the one that was recently stored under this name, or 0.

    The least recently used entry makes way, so what is forgotten does not depend on the secret.
    """
    rows, queue = memory.rows, memory.queues[kind]
    key = np.uint64(name) ^ np.uint64(kind)
    slot, previous = find(memory, key), 0
    if slot != NONE:
        dequeue(queue, rows, slot)
        memory.age = memory.now - rows[slot].last_clock
        previous = rows[slot].value if memory.age <= RECENT else 0
    elif value == 0:
        return 0
    else:
        slot = np.uint32(kind * ROWS_PER_KIND + queue.length + 1)
        if queue.length == ROWS_PER_KIND:
            slot = queue.oldest
            dequeue(queue, rows, slot)
            unlink(memory, slot)
        link(memory, slot, key)
    enqueue(queue, rows, slot)
    rows[slot].value, rows[slot].last_clock = value, memory.now
    return previous
