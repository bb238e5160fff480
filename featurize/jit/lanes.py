"""`Lanes`: one float32 for each row of a tile, held in SIMD registers by compiled code.

Numba's vectoriser keeps running sums in memory, which is several times slower. With this type the scorer
reads as scalar arithmetic. Every lane takes the same steps, so no row's result depends on its neighbours.
"""

import operator
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir

from featurize.jit import cgutils, intrinsic, types
from featurize.jit.internals import declare_later

LANES = 32

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)
_MANTISSA_BITS, _EXPONENT_BIAS = 23, 127
_MAY_FUSE = ("contract",)  # a product and a sum may become one instruction; nothing is reordered


def empty_tiles(rows: int, columns: int) -> np.ndarray:
    """Room for a matrix, shaped (tiles, columns, LANES) and aligned so that no load spans cache lines."""
    size = -(-rows // LANES) * columns * LANES
    spare = np.empty(size + LANES, np.float32)
    start = -spare.ctypes.data // spare.itemsize % LANES
    return spare[start : start + size].reshape(-(-rows // LANES), columns, LANES)


def to_tiles(matrix: np.ndarray) -> np.ndarray:
    rows, columns = matrix.shape
    tiles = empty_tiles(rows, columns)
    padded = np.pad(matrix, ((0, -rows % LANES), (0, 0)))
    tiles[:] = padded.reshape(len(tiles), LANES, columns).swapaxes(1, 2)
    return tiles


def from_tiles(tiles: np.ndarray, rows: int) -> np.ndarray:
    return tiles.swapaxes(1, 2).reshape(len(tiles) * LANES, tiles.shape[1])[:rows]


@cache
def _lanes() -> Any:
    """Its Numba type."""
    from numba.extending import models, register_model

    class Lanes(types.Type):
        pass

    @register_model(Lanes)
    class Model(models.PrimitiveModel):
        def __init__(self, manager: Any, numba_type: Any) -> None:
            super().__init__(manager, numba_type, _FLOATS)

    return Lanes("Lanes")


def _as_lanes(context: Any, builder: Any, value: Any, numba_type: Any) -> Any:
    if numba_type == _lanes():
        return value
    number = context.cast(builder, value, numba_type, types.float32)
    first = builder.insert_element(_FLOATS(ir.Undefined), number, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, _INTEGERS(None))


def _address(context: Any, builder: Any, table_type: Any, table: Any, row: Any) -> Any:
    data = context.make_array(table_type)(context, builder, table).data
    return builder.gep(builder.bitcast(data, _FLOATS.as_pointer()), [row])


@intrinsic
def spread(typing_context: Any, number: Any) -> Any:
    """The same number in every lane."""
    return _lanes()(number), lambda context, builder, _, values: _as_lanes(
        context, builder, values[0], number
    )


@intrinsic
def load(typing_context: Any, table: Any, row: Any) -> Any:
    """`table[row]`, of a contiguous float32 array shaped (rows, LANES)."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, table, *values), align=4)

    return _lanes()(table, types.intp), generate


@intrinsic
def store(typing_context: Any, table: Any, row: Any, lanes: Any) -> Any:
    """`table[row] = lanes`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, table, *values[:2]), align=4)
        return context.get_dummy_value()

    return types.void(table, types.intp, _lanes()), generate


@intrinsic
def power_of_two(typing_context: Any, exponent: Any) -> Any:
    """2 ** exponent, for whole exponents from -126 to 127."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        biased = builder.add(builder.fptosi(values[0], _INTEGERS), _INTEGERS(_EXPONENT_BIAS))
        return builder.bitcast(builder.shl(biased, _INTEGERS(_MANTISSA_BITS)), _FLOATS)

    return _lanes()(_lanes()), generate


@intrinsic
def binary_exponent(typing_context: Any, positive: Any) -> Any:
    """floor(log2(positive))."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        biased = builder.lshr(builder.bitcast(values[0], _INTEGERS), _INTEGERS(_MANTISSA_BITS))
        return builder.sitofp(builder.sub(biased, _INTEGERS(_EXPONENT_BIAS)), _FLOATS)

    return _lanes()(_lanes()), generate


def _define(operation: Callable[..., Any], emit: Callable[[Any, Any, Any], Any]) -> None:
    """Let `operation` take two Lanes, or Lanes and a number."""
    from numba.extending import lower_builtin, type_callable

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left, right = (
            _as_lanes(context, builder, *pair) for pair in zip(values, signature.args, strict=True)
        )
        return emit(builder, left, right)

    type_callable(operation)(
        lambda _: lambda left=None, right=None: _lanes() if _lanes() in (left, right) else None
    )
    lanes = type(_lanes())
    for operands in ((lanes, lanes), (lanes, types.Number), (types.Number, lanes)):
        lower_builtin(operation, *operands)(generate)


def at_least(value: Any, bound: Any) -> Any:
    """The larger of the two; `bound` where `value` is NaN."""
    return value if value > bound else bound


def at_most(value: Any, bound: Any) -> Any:
    """The smaller of the two; `bound` where `value` is NaN."""
    return value if value < bound else bound


def _define_operations() -> None:
    _define(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=_MAY_FUSE))
    _define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=_MAY_FUSE))
    _define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=_MAY_FUSE))
    _define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
    _define(at_least, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
    _define(at_most, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


declare_later(_define_operations)
