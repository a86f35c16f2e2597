"""The formulas compiled for Triton, and where a row's parts lie."""

import triton
import triton.language as tl

from splatar.avatar import formulas as source
from splatar.avatar import rows
from splatar.render.formulas import vectors
from splatar.render.gpu.algebra import Block, for_triton, load3, store3

formulas = for_triton([vectors, source])
BLOCK = tl.constexpr(128)  # splats or vertices of a program
WIDTH, OPACITY, COLOR, AXES = map(tl.constexpr, (rows.WIDTH, rows.OPACITY, rows.COLOR.start, rows.AXES.start))


def programs(count: int) -> tuple[int]:
    return (triton.cdiv(count, BLOCK.value),)


@triton.jit
def load9(pointer: Block, mask: Block) -> tl.tuple:
    return load3(pointer, mask), load3(pointer + 3, mask), load3(pointer + 6, mask)


@triton.jit
def store9(pointer: Block, matrix: tl.tuple, mask: Block) -> None:
    for row in tl.static_range(3):
        store3(pointer + 3 * row, matrix[row], mask)
