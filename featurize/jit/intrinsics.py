"""Machine instructions that Numba has no name for."""

from typing import Any

from llvmlite import ir

from featurize.jit import cgutils, intrinsic, types

_FOR_WRITING, _KEEP_CLOSE, _DATA_CACHE = 1, 3, 1
CACHE_LINE = 64


def _prefetcher(array: Any, index: Any, offsets: list[int]) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        position = context.cast(builder, arguments[1], index, types.intp)
        element = builder.bitcast(builder.gep(data, [position]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] + [cgutils.int32_t] * 3)
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        hints = [cgutils.int32_t(hint) for hint in (_FOR_WRITING, _KEEP_CLOSE, _DATA_CACHE)]
        for offset in offsets:
            builder.call(function, [builder.gep(element, [cgutils.intp_t(offset)]), *hints])
        return context.get_dummy_value()

    return types.void(array, index), generate


@intrinsic
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Start loading `array[index]` into the cache. An index out of range is harmless."""
    return _prefetcher(array, index, [0])


@intrinsic
def prefetch_whole(typing_context: Any, array: Any, index: Any) -> Any:
    """As `prefetch`, for a record that spans several cache lines."""
    size = array.dtype.size
    return _prefetcher(array, index, [*range(0, size, CACHE_LINE), size - 1])


@intrinsic
def fold_multiply(typing_context: Any, left: Any, right: Any) -> Any:
    """The two halves of a 128-bit product, combined by exclusive or."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide, word = ir.IntType(128), ir.IntType(64)
        product = builder.mul(*(builder.zext(argument, wide) for argument in arguments))
        return builder.xor(builder.trunc(product, word), builder.trunc(builder.lshr(product, wide(64)), word))

    return types.uint64(types.uint64, types.uint64), generate


@intrinsic
def swap_records(typing_context: Any, left: Any, right: Any) -> Any:
    """Exchange the contents of two records of one type."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        contents = [builder.load(record, align=1) for record in arguments]
        for record, content in zip(arguments, reversed(contents), strict=True):
            builder.store(content, record, align=1)
        return context.get_dummy_value()

    return types.void(left, left), generate


@intrinsic
def clear_record(typing_context: Any, record: Any) -> Any:
    """Set all of a record's bytes to 0."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        cgutils.memset(builder, arguments[0], cgutils.intp_t(record.size), 0)
        return context.get_dummy_value()

    return types.void(record), generate


@intrinsic
def trailing_zeros(typing_context: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.int64(types.int64), generate
