"""The rows that hold each key's decaying cells, and which row a full table gives up."""

from typing import Any, NamedTuple

import numpy as np

from featurize.jit import compiled, helper
from featurize.jit.intrinsics import fold_multiply
from featurize.jit.pool import KEY_FIELDS, NONE, Pool, find, free_rows, link, new_pool, take, unlink
from featurize.schema import SECOND
from featurize.windows.plan import CELL_COUNTS, CELL_SPANS, ROW_CELLS
from featurize.windows.terms import SPAN_SECONDS, Key

TICKS_PER_SECOND = 16
TICK = SECOND // TICKS_PER_SECOND
"""Coarse enough that a day's decay over one tick still shows in a float32."""

HELD_SNAPSHOTS = 2048
"""The most that are counted but not yet read. Their rows must stay."""

ROW = np.dtype(
    [
        *KEY_FIELDS,
        ("tick", "u4"),  # up to which the cells have decayed; ticks wrap round
        ("born", "u4"),
        ("used_by", "u4"),  # the latest snapshot's serial number
        ("kind", "u1"),  # a Key
        ("merit", "u1"),  # an index into _PATIENCE
        ("cells", "f4", (ROW_CELLS,)),
    ],
    align=True,
)
_STATUS = np.dtype(
    [
        ("tick", "u4"),
        ("serial", "u4"),
        ("hand", "u4"),  # where the search for a row to give up goes on
        ("forgotten", "i8"),
        ("factors", "f4", (len(SPAN_SECONDS),)),  # working space
    ],
    align=True,
)

REPEATED, NOTABLE = 1, 2
"""A row's merits: it has seen a second connection, and it has seen a rare event."""
_PATIENCE = np.array([0, 3600, 600, 86_400]) * TICKS_PER_SECOND
"""By merit, how long an idle row counts as still wanted."""
_CANDIDATES = 16
_GLIMPSE = np.dtype([("source", "u2"), ("host", "u1"), ("tries", "u1")], align=True)
_GLIMPSES, _FREQUENT_TRIES = 1 << 20, 32
_GLIMPSE_FACTOR = np.uint64(0x9E3779B97F4A7C15)

_DECAY_PER_TICK = -1 / (np.array(SPAN_SECONDS) * TICKS_PER_SECOND)
_SHORT_DECAYS = np.exp(np.arange(1024)[:, None] * _DECAY_PER_TICK).astype(np.float32)
_NEGLIGIBLE = np.float32(1e-4)  # also keeps clear of subnormal numbers, which are slow


class Memory(NamedTuple):
    pool: Pool
    glimpses: np.ndarray
    """Fingerprints of the strangers in a flood, which have no rows."""
    status: np.ndarray


def new_memory(capacity: int) -> Memory:
    if capacity <= (HELD_SNAPSHOTS + 1) * len(Key):
        raise ValueError(f"{capacity} rows cannot hold those of {HELD_SNAPSHOTS} snapshots")
    return Memory(new_pool(ROW, capacity), np.zeros(_GLIMPSES, _GLIMPSE), np.zeros(1, _STATUS))


@helper(forceinline=True)
def ticks_since(status: Any, tick: Any) -> Any:
    return np.int64(np.uint32(status.tick - tick))


@helper(forceinline=True)
def fetch(memory: Memory, key: Any, kind: int) -> tuple[Any, bool]:
    """The key's row, brought up to date, and whether it had to be made."""
    pool, status = memory.pool, memory.status[0]
    slot = find(pool, key)
    is_new = slot == NONE
    if is_new:
        slot = take(pool) if free_rows(pool) > 0 else _evict(memory)
        link(pool, slot, key)
    row = pool.rows[slot]
    if is_new:
        row.kind, row.born = kind, status.tick
    elif row.tick != status.tick:
        _decay(row, ticks_since(status, row.tick), status.factors)
    row.tick, row.used_by = status.tick, status.serial
    return slot, is_new


@helper
def _decay(row: Any, ticks: int, working_space: np.ndarray) -> None:
    if ticks < len(_SHORT_DECAYS):
        _scale_cells(row, _SHORT_DECAYS[ticks])
        return
    for span in range(len(_DECAY_PER_TICK)):
        working_space[span] = np.exp(ticks * _DECAY_PER_TICK[span])
    _scale_cells(row, working_space)


@helper(forceinline=True)
def _scale_cells(row: Any, factors: np.ndarray) -> None:
    cells, spans = row.cells, CELL_SPANS[row.kind]
    for cell in range(CELL_COUNTS[row.kind]):
        value = cells[cell] * factors[spans[cell]]
        cells[cell] = value if value > _NEGLIGIBLE else np.float32(0)


@helper
def _evict(memory: Memory) -> Any:
    """A blank row: the next that is no longer wanted, or else the least wanted of the next few.

    Rows are visited in the order in which they were first taken, so the choice does not depend on the secret.
    """
    rows, status = memory.pool.rows, memory.status[0]
    chosen, least_wanted, candidates = np.uint32(NONE), np.iinfo(np.int64).max, 0
    while candidates < _CANDIDATES and least_wanted > 0:
        status.hand = status.hand + 1 if status.hand + 1 < len(rows) else 1
        row = rows[status.hand]
        if np.uint32(status.serial - row.used_by) > HELD_SNAPSHOTS:
            candidates += 1
            wanted = _PATIENCE[row.merit] - ticks_since(status, row.tick)
            if wanted < least_wanted:
                chosen, least_wanted = status.hand, wanted
    status.forgotten += rows[chosen].kind == Key.TARGET.value and least_wanted > 0
    unlink(memory.pool, chosen)
    rows[chosen] = rows[NONE]
    return chosen


@helper(forceinline=True)
def glimpse_place(source: Any) -> tuple[Any, Any]:
    """Where a source is noted, and its fingerprint. It has that one place, so the hash needs no secret."""
    digest = _digest(source)
    return digest % np.uint64(_GLIMPSES), np.uint16(digest >> np.uint64(48))


@helper(forceinline=True)
def stands_out(memory: Memory, source: Any, host: Any) -> bool:
    """Note one more try by a stranger. True once it has tried a second host, or one host often."""
    place, fingerprint = glimpse_place(source)
    glimpse, host_print = memory.glimpses[place], np.uint8(_digest(host))
    if glimpse.tries == 0 or glimpse.source != fingerprint:
        glimpse.source, glimpse.host, glimpse.tries = fingerprint, host_print, 0
    glimpse.tries = min(glimpse.tries + 1, _FREQUENT_TRIES)
    return glimpse.host != host_print or glimpse.tries == _FREQUENT_TRIES


@helper(forceinline=True)
def _digest(address: Any) -> Any:
    return fold_multiply(fold_multiply(address.low, _GLIMPSE_FACTOR) ^ address.high, _GLIMPSE_FACTOR)


@compiled
def link_all(pool: Pool) -> None:
    """Make rows that were copied in findable."""
    for slot in range(1, pool.usage[0].touched + 1):
        link(pool, slot, pool.rows[slot].key)
