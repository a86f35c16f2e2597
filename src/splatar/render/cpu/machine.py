"""Low-level pieces for kernels that Numba does not offer: stack arrays, atomics, bit scans."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, njit, types
from numba.core import cgutils
from numba.np.arrayobj import populate_array

intrinsic: Any = extending.intrinsic  # its annotations count the typing context as an argument

# A kernel's subroutine. It allocates nothing, so it can do without Numba's reference counts,
# which are atomic and would be updated for every array that is passed to it.
_SUBROUTINE: dict[str, Any] = {
    "_nrt": False,
    "error_model": "numpy",
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}


def inline(function: Callable[..., Any]) -> Any:
    """Compile a subroutine of a kernel. Python cannot call it."""
    return njit(forceinline=True, **_SUBROUTINE)(function)


@intrinsic(prefer_literal=True)
def stack_array(_: Any, size: Any, dtype: Any) -> Any:
    """An uninitialised array of constant size on the calling function's stack, cache-aligned."""
    if not isinstance(size, types.IntegerLiteral):
        return None
    kind = types.Array(dtype.instance_type, 1, "C")

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        element = context.get_data_type(kind.dtype)
        with builder.goto_entry_block():
            data = builder.alloca(element, size.literal_value)
        data.align = 64
        array, step = context.make_array(kind)(context, builder), context.get_abi_sizeof(element)
        shape, strides = [cgutils.intp_t(size.literal_value)], [cgutils.intp_t(step)]
        populate_array(array, data, shape, strides, itemsize=step, meminfo=None)
        return array._getvalue()

    return kind(size, dtype), lower


@intrinsic
def claim(_: Any, counter: Any) -> Any:
    """Atomically take the next number from a one-element int64 array."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(counter)(context, builder, values[0]).data
        return builder.atomic_rmw("add", data, ir.IntType(64)(1), "monotonic")

    return types.int64(counter), lower


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start loading the element at a flat offset into the cache."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])  # read, keep, data

    return types.void(array, types.intp), lower


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest set bit."""
    return types.int64(types.int64), lambda _, builder, __, x: builder.cttz(x[0], cgutils.true_bit)


@intrinsic
def bit_count(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, x: builder.ctpop(x[0])


@intrinsic
def bit_length(_: Any, number: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.sub(ir.IntType(64)(64), builder.ctlz(values[0], cgutils.false_bit))

    return types.int64(types.int64), lower
