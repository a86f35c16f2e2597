"""Moving vectors to and from contiguous float32 arrays, at flat offsets and with no bounds check."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from splatar.render.cpu.lanes import LANES, floats, shuffle
from splatar.render.cpu.machine import intrinsic


def _pointer(context: Any, builder: Any, signature: Any, values: Any, count: int = LANES) -> Any:
    """Pointer to `count` floats at offset `values[1]` of the array `values[0]`."""
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    address = builder.gep(data, [context.cast(builder, values[1], signature.args[1], types.intp)])
    return builder.bitcast(address, ir.VectorType(ir.FloatType(), count).as_pointer())


def _store_lanes(context: Any, builder: Any, signature: Any, values: Any, vector: Any, lanes: range) -> None:
    pointer = _pointer(context, builder, signature, values, len(lanes))
    builder.store(shuffle(builder, vector, vector, list(lanes)), pointer, align=4)


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, values), align=4)

    return floats(array, offset), lower


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _pointer(context, builder, signature, values), align=4)

    return types.void(array, offset, floats), lower


@intrinsic(prefer_literal=True)
def load_part(_: Any, array: Any, offset: Any, vector: Any, first: Any, count: Any) -> Any:
    """`vector` with `count` lanes from `first` on read from the array. Both are constants."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start, size = first.literal_value, count.literal_value
        part = builder.load(_pointer(context, builder, signature, values, size), align=4)
        wide = shuffle(builder, part, part, [(lane - start) % size for lane in range(LANES)])
        return shuffle(builder, values[2], wide, [lane + LANES * (0 <= lane - start < size) for lane in range(LANES)])

    return floats(array, offset, floats, first, count), lower


@intrinsic(prefer_literal=True)
def store_part(_: Any, array: Any, offset: Any, vector: Any, first: Any, count: Any) -> Any:
    """The opposite of `load_part`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        lanes = range(first.literal_value, first.literal_value + count.literal_value)
        _store_lanes(context, builder, signature, values, values[2], lanes)

    return types.void(array, offset, floats, first, count), lower


@intrinsic
def store_sums(_: Any, array: Any, offset: Any, vectors: Any) -> Any:
    """Store the sum of each vector in a tuple. They are folded together, two into one."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        level = cgutils.unpack_tuple(builder, values[2])
        for half in 8, 4, 2, 1:
            low = [lane for lane in range(2 * LANES) if not lane & half]
            high = [lane + half for lane in low]
            pairs = zip(level[::2], [*level[1::2], level[-1]], strict=False)
            level = [builder.fadd(shuffle(builder, a, b, low), shuffle(builder, a, b, high)) for a, b in pairs]
        _store_lanes(context, builder, signature, values, level[0], range(len(vectors)))

    return types.void(array, offset, vectors), lower


@intrinsic
def flip(_: Any, array: Any, offset: Any) -> Any:
    """Transpose 16 vectors in place. This is several times as fast as hardware gathers."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        first = _pointer(context, builder, signature, values)
        pointers = [builder.gep(first, [cgutils.intp_t(row)]) for row in range(LANES)]
        rows = [builder.load(pointer, align=4) for pointer in pointers]
        for bit in 1, 2, 4, 8:  # exchange this bit of the row with that of the lane
            low = [lane - bit + LANES if lane & bit else lane for lane in range(LANES)]
            picks = low, [lane + bit for lane in low]
            rows = [shuffle(builder, rows[row & ~bit], rows[row | bit], picks[bool(row & bit)]) for row in range(LANES)]
        for row, pointer in zip(rows, pointers, strict=True):
            builder.store(row, pointer, align=4)

    return types.void(array, offset), lower
