"""Named, bounds-checked reads of header fields, for compiled code.

    UDP = layout(src_port=2, dest_port=2, length=2, checksum=2)
    read(data, UDP.length)

A read past either end of `data` raises IndexError. Callers check lengths first, so that would be a bug.
"""

import sys
from collections import namedtuple
from typing import Any

from llvmlite import ir

from featurize.jit import cgutils, intrinsic, types


def layout(**widths: int) -> Any:
    """A header's `size`, and the byte positions of each field. Names that start with _ are only skipped."""
    fields: dict[str, Any] = {}
    size = 0
    for name, width in widths.items():
        if not name.startswith("_"):
            fields[name] = tuple(range(size, size + width))
        size += width
    return namedtuple("Layout", [*fields, "size"])(*fields.values(), size)  # type: ignore[call-arg]


@intrinsic
def read(typing_context: Any, data: Any, field: Any) -> Any:
    """A field of the header that `data` starts with, in network byte order."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(data)(context, builder, arguments[0])
        return _load(context, builder, array, cgutils.intp_t(0), arguments[1], cgutils.true_bit)

    return types.int64(data, field), generate


@intrinsic
def read_at(typing_context: Any, data: Any, start: Any, field: Any, big_endian: Any) -> Any:
    """A field of the header at `data[start]`, in either byte order."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _load(
            context, builder, context.make_array(data)(context, builder, arguments[0]), *arguments[1:]
        )

    return types.int64(data, types.int64, field, types.boolean), generate


def _load(context: Any, builder: Any, array: Any, start: Any, field: Any, big_endian: Any) -> Any:
    width = field.type.count
    first = builder.add(start, builder.extract_value(field, 0))
    last_allowed = builder.sub(array.nitems, first.type(width))
    outside = builder.or_(
        builder.icmp_signed("<", start, start.type(0)), builder.icmp_signed(">", first, last_allowed)
    )
    with cgutils.if_unlikely(builder, outside):
        context.call_conv.return_user_exc(builder, IndexError, ("a header field lies outside its bytes",))
    kind = ir.IntType(8 * width)
    value = builder.load(
        builder.bitcast(builder.gep(array.data, [first]), kind.as_pointer()), align=1, typ=kind
    )
    if width > 1:
        swapped = builder.bswap(value)
        big, little = (swapped, value) if sys.byteorder == "little" else (value, swapped)
        value = builder.select(big_endian, big, little)
    return builder.zext(value, ir.IntType(64))


BIG_ENDIAN, LITTLE_ENDIAN = True, False
