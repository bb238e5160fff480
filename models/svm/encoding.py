"""Structured rows to the SVM's numbers. One compiled loop serves every layout, by reading fields as bytes."""

from typing import Any

import numpy as np

from featurize.jit import compiled, helper, intrinsic, types
from featurize.jit.elementary import log1p
from featurize.jit.intrinsics import CACHE_LINE, prefetch
from featurize.jit.lanes import LANES, at_least, at_most, empty_tiles, from_tiles, load, store
from featurize.schema import COLUMNS
from models.errors import DataError
from models.svm.inputs import Input, Log, OneOf, columns_of

_STORAGE = tuple(np.dtype(code) for code in ("u1", "u2", "u4", "u8", "i8", "f4", "f8"))
_U1, _U2, _U4, _U8, _I8, _F4, _F8 = range(len(_STORAGE))
_LINEAR, _LOG, _ONE_OF = range(3)
_CATEGORY_CODES = 256
_NO_SWITCH = -1

_STEP = np.dtype(
    [
        ("offset", "i8"),
        ("storage", "i8"),
        ("transform", "i8"),
        ("switch_offset", "i8"),
        ("starts_line", "i8"),  # the first step to read its half of a cache line, as rows are not aligned
        ("low", "f4"),
        ("high", "f4"),
        ("origin", "f4"),
        ("scale", "f4"),
        ("by_category", "f4", _CATEGORY_CODES),
    ]
)


def encode(inputs: tuple[Input, ...], rows: np.ndarray) -> np.ndarray:
    """A float32 matrix, (rows, inputs), from any structured array that has the inputs' columns."""
    return Encoder(inputs).matrix(rows)


class Encoder:
    """Encodes batch after batch, working out only once where each layout keeps the columns."""

    def __init__(self, inputs: tuple[Input, ...]) -> None:
        self._inputs = inputs
        self._steps: dict[np.dtype, np.ndarray] = {}

    def matrix(self, rows: np.ndarray) -> np.ndarray:
        return from_tiles(self.tiles(self.readable(rows), np.arange(len(rows))), len(rows))

    def readable(self, rows: np.ndarray) -> np.ndarray:
        """The rows as they are, or a copy if the compiled loop cannot read them."""
        if rows.dtype not in self._steps:
            rows = _in_known_types(rows, columns_of(self._inputs))
            self._steps[rows.dtype] = _steps(self._inputs, rows.dtype)
        return np.ascontiguousarray(rows)

    def tiles(self, rows: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """`rows[chosen]` as tiles for the scorer. The rows must come from `readable`."""
        if len(chosen) and not 0 <= chosen.min() <= chosen.max() < len(rows):
            raise IndexError(f"an index is outside the {len(rows)} rows")
        tiles = empty_tiles(len(chosen), len(self._inputs))
        indices = np.zeros((len(tiles), LANES), np.int64)  # the last tile is filled up with row 0
        indices.ravel()[: len(chosen)] = chosen
        row_bytes = rows.view(np.uint8)
        row_bytes.flags.writeable = False  # so that read-only rows need no second compilation
        _encode(self._steps[rows.dtype], row_bytes, indices * rows.itemsize, tiles)
        return tiles


def _in_known_types(rows: np.ndarray, columns: tuple[str, ...]) -> np.ndarray:
    if missing := [name for name in columns if name not in (rows.dtype.names or ())]:
        raise DataError(f"the rows lack columns that the model reads: {', '.join(missing)}")
    known = {
        name: (_STORAGE[_U1],) if COLUMNS[name].names or COLUMNS[name].is_bit else _STORAGE
        for name in columns
    }
    if not rows.dtype.hasobject and all(rows.dtype[name] in known[name] for name in columns):
        return rows
    return rows[list(columns)].astype([(name, known[name][-1]) for name in columns])


def _steps(inputs: tuple[Input, ...], layout: np.dtype) -> np.ndarray:
    steps = np.zeros(len(inputs), _STEP)
    fields: Any = layout.fields
    for step, each in zip(steps, inputs, strict=True):
        storage, step["offset"] = fields[each.column][:2]
        step["storage"] = _STORAGE.index(storage)
        if isinstance(each, OneOf):
            step["transform"] = _ONE_OF
            step["by_category"][[COLUMNS[each.column].names.index(name) for name in each.names]] = each.weight
        else:
            step["switch_offset"] = fields[each.when][1] if each.when else _NO_SWITCH
            ends = (each.low, each.high)
            start, end = np.log1p(ends) if isinstance(each, Log) else ends
            step["transform"] = _LOG if isinstance(each, Log) else _LINEAR
            step["low"], step["high"] = ends
            step["origin"], step["scale"] = start, each.weight / (end - start)
    steps["starts_line"][np.unique(steps["offset"] // (CACHE_LINE // 2), return_index=True)[1]] = True
    return steps


@compiled
def _encode(steps: np.ndarray, row_bytes: np.ndarray, starts: np.ndarray, tiles: np.ndarray) -> None:
    for index in range(len(tiles)):
        tile = tiles[index]
        for column in range(len(steps)):
            step = steps[column]
            if step.starts_line and index + 1 < len(tiles):
                for lane in range(LANES):
                    prefetch(row_bytes, starts[index + 1, lane] + step.offset)
            _gather(step, row_bytes, starts[index], tile[column])
            if step.transform != _ONE_OF:
                if step.switch_offset != _NO_SWITCH:
                    for lane in range(LANES):
                        tile[column, lane] *= row_bytes[np.uint64(starts[index, lane] + step.switch_offset)]
                value = at_most(at_least(load(tile, column), step.low), step.high)
                if step.transform == _LOG:
                    value = log1p(value)
                store(tile, column, (value - step.origin) * step.scale)


@helper(forceinline=True)
def _gather(step: Any, row_bytes: np.ndarray, starts: np.ndarray, values: np.ndarray) -> None:
    offset, storage, transform = step.offset, step.storage, step.transform
    for lane in range(LANES):
        at = starts[lane] + offset
        if transform == _ONE_OF:
            values[lane] = step.by_category[row_bytes[np.uint64(at)]]
        elif storage == _U1:
            values[lane] = _read(row_bytes, at, np.uint8)
        elif storage == _U2:
            values[lane] = _read(row_bytes, at, np.uint16)
        elif storage == _U4:
            values[lane] = _read(row_bytes, at, np.uint32)
        elif storage == _U8:
            values[lane] = _read(row_bytes, at, np.uint64)
        elif storage == _I8:
            values[lane] = _read(row_bytes, at, np.int64)
        elif storage == _F4:
            values[lane] = _read(row_bytes, at, np.float32)
        else:
            values[lane] = _read(row_bytes, at, np.float64)


@intrinsic
def _read(typing_context: Any, row_bytes: Any, at: Any, number_class: Any) -> Any:
    """The number of this class that starts at `row_bytes[at]`, aligned or not."""
    number = number_class.instance_type

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(row_bytes)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), context.get_data_type(number).as_pointer())
        return builder.load(address, align=1)

    return number(row_bytes, types.intp, number_class), generate
