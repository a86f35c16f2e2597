"""Vectors of 16 floats for Numba kernels, with Python's arithmetic and comparison operators.

They are LLVM's generic vectors, so one operation becomes one AVX-512 instruction, two of AVX2 or
four of SSE or NEON. Scalars broadcast. Comparisons give masks, which combine with `&`.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from splatar.render.cpu.machine import intrinsic

Lanes = Any  # a vector or a mask; they exist only inside compiled code
LANES = 16

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(ir.IntType(32), LANES)
_BOOLS = ir.VectorType(ir.IntType(1), LANES)


class _VectorType(types.Type):
    pass


floats, _mask = _VectorType("float32x16"), _VectorType("boolx16")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        super().__init__(manager, kind, _FLOATS if kind == floats else _BOOLS)


def shuffle(builder: Any, a: Any, b: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.VectorType(ir.IntType(32), len(picks))(picks))


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Numba code generation for `emit(builder, *vectors)`, broadcasting any scalars."""

    def widen(context: Any, builder: Any, value: Any, kind: Any) -> Any:
        if isinstance(kind, _VectorType):
            return value
        value = context.cast(builder, value, kind, types.float32)
        first = builder.insert_element(_FLOATS(None), value, ir.IntType(32)(0))
        return shuffle(builder, first, first, [0] * LANES)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(widen(context, builder, *pair) for pair in pairs))

    return lower


def _operator(functions: list[Any], result: Any, emit: Callable[..., Any]) -> None:
    def typer(a: Any, b: Any) -> Any:
        return result if isinstance(a, _VectorType) or isinstance(b, _VectorType) else None

    for function in functions:
        type_callable(function)(lambda _: typer)
        for pair in (_VectorType,) * 2, (_VectorType, types.Number), (types.Number, _VectorType):
            lower_builtin(function, *pair)(_lowering(emit))


def _arithmetic(name: str) -> Callable[..., Any]:
    # Fused multiply-adds only: reassociation would undo the rounding trick in `exp2`.
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"])


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


_operator([operator.add, operator.iadd], floats, _arithmetic("fadd"))
_operator([operator.sub, operator.isub], floats, _arithmetic("fsub"))
_operator([operator.mul, operator.imul], floats, _arithmetic("fmul"))
_operator([operator.truediv], floats, _arithmetic("fdiv"))
_operator([operator.lt], _mask, _comparison("<"))
_operator([operator.gt], _mask, _comparison(">"))
_operator([operator.ge], _mask, _comparison(">="))
_operator([operator.eq], _mask, _comparison("=="))
_operator([operator.and_], _mask, lambda builder, a, b: builder.and_(a, b))


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [_FLOATS] * len(vectors))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, vectors)


@intrinsic
def full(_: Any, value: Any) -> Any:
    return floats(value), _lowering(lambda builder, vector: vector)


@intrinsic
def where(_: Any, mask: Any, a: Any, b: Any) -> Any:
    return floats(_mask, a, b), _lowering(lambda builder, *vectors: builder.select(*vectors))


@intrinsic
def any_lane(_: Any, mask: Any) -> Any:
    def emit(builder: Any, mask: Any) -> Any:
        return cgutils.is_not_null(builder, builder.bitcast(mask, ir.IntType(LANES)))

    return types.boolean(_mask), _lowering(emit)


@intrinsic
def sqrt(_: Any, x: Any) -> Any:
    return floats(x), _lowering(lambda builder, x: _call(builder, "sqrt", x))


@intrinsic
def negative_abs(_: Any, x: Any) -> Any:
    return floats(x), _lowering(lambda builder, x: builder.fneg(_call(builder, "fabs", x)))


@intrinsic
def exp2(_: Any, x: Any) -> Any:
    """2^x to a relative 3e-6, for |x| < 126. Beyond that the result is arbitrary."""

    def emit(builder: Any, x: Any) -> Any:
        add, subtract = _arithmetic("fadd"), _arithmetic("fsub")
        shift = _FLOATS([1.5 * 2**23] * LANES)  # adding it leaves round(x) in the low bits
        shifted = add(builder, x, shift)
        fraction = subtract(builder, x, subtract(builder, shifted, shift))
        power = _FLOATS([0.00958285] * LANES)
        for coefficient in 0.05590643, 0.24024099, 0.69312419, 1.0:  # minimax on [-1/2, 1/2]
            power = _call(builder, "fmuladd", power, fraction, _FLOATS([coefficient] * LANES))
        exponent = builder.shl(builder.bitcast(shifted, _INTS), _INTS([23] * LANES))
        return builder.bitcast(builder.add(builder.bitcast(power, _INTS), exponent), _FLOATS)

    return floats(x), _lowering(emit)


@intrinsic
def log2(_: Any, x: Any) -> Any:
    """log2(x) to 1e-7 or float32's precision, for positive normal x."""

    def emit(builder: Any, x: Any) -> Any:
        bits, shift = builder.bitcast(x, _INTS), _INTS([23] * LANES)
        exponent = builder.ashr(builder.sub(bits, _INTS([0x3F3504F3] * LANES)), shift)  # sqrt(1/2)
        mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, shift)), _FLOATS)
        one = _FLOATS([1.0] * LANES)
        s = builder.fdiv(builder.fsub(mantissa, one), builder.fadd(mantissa, one))
        series = _FLOATS([0.0] * LANES)
        for power in 7, 5, 3, 1:  # ln(m) = 2 atanh(s)
            term = _FLOATS([2 / math.log(2) / power] * LANES)
            series = _call(builder, "fmuladd", series, builder.fmul(s, s), term)
        return _call(builder, "fmuladd", series, s, builder.sitofp(exponent, _FLOATS))

    return floats(x), _lowering(emit)
