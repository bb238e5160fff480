"""The decaying windows as plain arrays. Cells go by name, so the arrays outlive a change of declarations."""

from collections.abc import Mapping

import numpy as np

from featurize.jit.pool import make_room
from featurize.windows.decaying import DecayingWindows
from featurize.windows.memory import NOTABLE, REPEATED, link_all
from featurize.windows.plan import CELLS_BY_KEY, ROW_CELLS
from featurize.windows.terms import Distinct, Span, Sum

_ROW_FIELDS = ("key", "tick", "born", "kind", "merit", "cells")


def _name(cell: Sum) -> str:
    member = cell.member.name if isinstance(cell, Distinct) else ""
    return f"{type(cell).__name__} {cell.event.name} {cell.span.name} {member}".strip().lower()


def export_memory(windows: DecayingWindows) -> dict[str, np.ndarray]:
    """Keys are hashes, so the arrays hold no address."""
    pool = windows.memory.pool
    rows = pool.rows[1 : 1 + int(pool.usage["touched"][0])]
    names = [[*map(_name, cells), *[""] * (ROW_CELLS - len(cells))] for cells in CELLS_BY_KEY]
    return {field: rows[field].copy() for field in _ROW_FIELDS} | {
        "cell_names": np.array(names),
        "secret": windows.secret.view(np.uint64).copy(),
        "now": np.array([windows.memory.status["tick"][0], windows.time], np.int64),
    }


def import_memory(windows: DecayingWindows, arrays: Mapping[str, np.ndarray]) -> None:
    pool = windows.memory.pool
    count = _check(arrays, pool.rows)
    if not count:
        return
    make_room(pool, count)
    rows = pool.rows[1 : 1 + count]
    for field in _ROW_FIELDS[:-1]:
        rows[field] = arrays[field]
    for kind, (cells, stored_names) in enumerate(
        zip(CELLS_BY_KEY, arrays["cell_names"].tolist(), strict=False)
    ):
        of_kind = np.flatnonzero(rows["kind"] == kind)
        for place, cell in enumerate(cells):
            # No connection that was open outlives the run.
            if cell.span != Span.NOW and _name(cell) in stored_names:
                rows["cells"][of_kind, place] = arrays["cells"][of_kind, stored_names.index(_name(cell))]
    pool.usage["touched"] = pool.usage["taken"] = count
    link_all(pool)
    windows.secret.view(np.uint64)[:] = arrays["secret"]
    tick, time = arrays["now"].tolist()
    windows.memory.status["tick"] = tick % (1 << 32)
    windows.resume_from(time)


def _check(arrays: Mapping[str, np.ndarray], rows: np.ndarray) -> int:
    """Returns the number of rows."""
    if missing := [name for name in (*_ROW_FIELDS, "cell_names", "secret", "now") if name not in arrays]:
        raise ValueError(f"it lacks {missing[0]}")
    count, names = arrays["key"].size, arrays["cell_names"]
    if names.ndim != 2 or names.dtype.kind != "U":
        raise ValueError("its cell_names are not a table of names")
    forms: dict[str, tuple] = {field: (rows[field].dtype, (count,)) for field in _ROW_FIELDS}
    forms |= {
        "cells": (np.dtype(np.float32), (count, names.shape[1])),
        "secret": (np.dtype(np.uint64), (2,)),
        "now": (np.dtype(np.int64), (2,)),
    }
    for name, form in forms.items():
        if (arrays[name].dtype, arrays[name].shape) != form:
            raise ValueError(f"its {name} has the wrong type or shape")
    if count >= len(rows):
        raise ValueError(f"it has {count:,} rows, and there is room for {len(rows) - 1:,}")
    known = (arrays["kind"] < len(CELLS_BY_KEY)).all() and (arrays["merit"] <= REPEATED | NOTABLE).all()
    if not known or not (np.isfinite(arrays["cells"]) & (arrays["cells"] >= 0)).all():
        raise ValueError("it holds a value that is out of range")
    return count
