"""The shared formulas compiled for Triton, and the loads, stores and searches that kernels have in common."""

from types import ModuleType
from typing import Any, TypeAlias

import triton
import triton.language as tl

from splatar.render.formulas import ellipses, faces, shapes, specialise, vectors
from splatar.render.gpu.layout import FOOTPRINT

Block: TypeAlias = tl.tensor  # a value or pointer for each of a program's splats or pixels, or one for them all


# Triton's interpreter replaces the members of `tl`, so they have to be looked up when they are called.
@triton.jit
def _where(condition: Block, a: Block, b: Block) -> Block:
    return tl.where(condition, a, b)


@triton.jit
def _sqrt(x: Block) -> Block:
    return tl.sqrt(x)


@triton.jit
def _log2(x: Block) -> Block:
    return tl.log2(x)


@triton.jit
def _exp2(x: Block) -> Block:
    return tl.exp2(x)


def for_triton(modules: list[ModuleType]) -> Any:
    """The formulas of `modules`, compiled for kernels to call."""
    # A kernel may name only constants that are marked as such, and types that are Triton's own.
    names = {name: value for module in modules for name, value in vars(module).items()}
    constants = {name: tl.constexpr(value) for name, value in names.items() if isinstance(value, float)}
    types = dict.fromkeys(["Number", "Triple", "Matrix"], Block)
    return specialise(modules, triton.jit, **constants, **types, where=_where, sqrt=_sqrt, log2=_log2, exp2=_exp2)


formulas = for_triton([vectors, shapes, ellipses, faces])


@triton.jit
def load3(pointer: Block, mask: Block) -> tl.tuple:
    return tl.load(pointer, mask, 0), tl.load(pointer + 1, mask, 0), tl.load(pointer + 2, mask, 0)


@triton.jit
def store3(pointer: Block, values: tl.tuple, mask: Block) -> None:
    for index in tl.static_range(3):
        tl.store(pointer + index, values[index], mask)


@triton.jit
def _load_pair(pointer: Block) -> tl.tuple:
    """Two floats for the price of one load."""
    bits = tl.load(pointer.to(tl.pointer_type(tl.int64)))
    return bits.to(tl.int32).to(tl.float32, bitcast=True), (bits >> 32).to(tl.int32).to(tl.float32, bitcast=True)


@triton.jit
def load_footprint(footprints: Block, splat: Block) -> tl.tuple:
    row = footprints + splat.to(tl.int64) * FOOTPRINT
    x, y = _load_pair(row)
    p, q = _load_pair(row + 2)
    r, level = _load_pair(row + 4)
    return x, y, p, q, r, level


@triton.jit
def load_color(footprints: Block, splat: Block) -> tl.tuple:
    row = footprints + splat.to(tl.int64) * FOOTPRINT
    red, green = _load_pair(row + 6)
    return red, green, tl.load(row + 8)


@triton.jit
def count_below(ascending: Block, size: Block, limit: Block) -> Block:
    """How many of `size` ascending values are less than each `limit`."""
    found = tl.zeros_like(limit).to(tl.int32)
    while size > 0:
        half = size - size // 2
        found += tl.where(tl.load(ascending + found + half - 1) < limit, half, 0)
        size -= half
    return found
