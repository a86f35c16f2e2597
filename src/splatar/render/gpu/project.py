"""From 3D Gaussians to footprints, and from moments back to gradients; a thread to a splat.

Sizes and switches are plain arguments, not constants of the compilation, so that each kernel is
compiled once and the check at first use runs the very code that draws every later scene.
"""

import triton
import triton.language as tl

from splatar.render.gpu.algebra import Block, formulas, load3, store3
from splatar.render.gpu.layout import CHANNELS, FOOTPRINT, MOMENTS, TILE

BLOCK = tl.constexpr(128)  # splats of a program
_INPUTS = ["means", "shapes", "opacities", "colors", "projection", "count", "numbers", "width", "height", "antialias"]


@triton.jit
def _shape_row(pointer: Block, first: tl.constexpr, numbers: Block, mask: Block) -> tl.tuple:
    return (
        tl.load(pointer + first, mask & (first < numbers), 0),
        tl.load(pointer + first + 1, mask & (first + 1 < numbers), 0),
        tl.load(pointer + first + 2, mask & (first + 2 < numbers), 0),
    )


@triton.jit
def _ellipses(
    mean: Block, shape: Block, projection: Block, numbers: Block, width: Block, height: Block, mask: Block
) -> tl.tuple:
    """The ellipses and the shapes of the splats that `mean` and `shape` point to."""
    rows = _shape_row(shape, 0, numbers, mask), _shape_row(shape, 3, numbers, mask), _shape_row(shape, 6, numbers, mask)
    camera = load3(projection, True), load3(projection + 4, True), load3(projection + 8, True)
    shift = tl.load(projection + 3), tl.load(projection + 7), tl.load(projection + 11)
    return formulas.ellipse(camera, shift, load3(mean, mask), formulas.axes_of(rows, numbers), width, height), rows


@triton.jit(do_not_specialize=_INPUTS)
def project(
    means: Block,
    shapes: Block,
    opacities: Block,
    colors: Block,
    projection: Block,
    count: Block,
    numbers: Block,
    width: Block,
    height: Block,
    antialias: Block,
    footprints: Block,  # (N + 1, FOOTPRINT)
    depths: Block,  # (N + 1,) infinite where not drawn
    boxes: Block,  # (N + 1, 3) int32: first column and row of tiles, and the number of columns
    areas: Block,  # (N + 1,) int64: tiles in the box, 0 where not drawn
) -> None:
    splat = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    opacity = tl.load(opacities + splat, splat < count, 0)
    seen = opacity >= formulas.MIN_ALPHA
    e, _ = _ellipses(means + 3 * splat, shapes + numbers * splat, projection, numbers, width, height, seen)
    color = load3(colors + CHANNELS * splat, seen)
    drawn, level, left, right, top, bottom = formulas.extent(e, opacity, color, width, height, antialias != 0)
    column, row = left.to(tl.int32) // TILE, top.to(tl.int32) // TILE
    columns, rows = right.to(tl.int32) // TILE - column + 1, bottom.to(tl.int32) // TILE - row + 1
    store3(boxes + 3 * splat, (column, row, columns), drawn)
    tl.store(areas + splat, tl.where(drawn, columns * rows, 0), splat <= count)
    tl.store(depths + splat, tl.where(drawn, e.z, float("inf")), splat <= count)
    footprint = e.x, e.y, e.p, e.q, e.r, level, color[0], color[1], color[2]
    for index in tl.static_range(9):
        value = tl.where(drawn, footprint[index], -100.0)  # as a level, far too faint to be drawn
        tl.store(footprints + FOOTPRINT * splat + index, value, drawn | (splat == count))


@triton.jit(do_not_specialize=[*_INPUTS, "moves_camera"])
def project_backward(
    means: Block,
    shapes: Block,
    opacities: Block,
    colors: Block,
    projection: Block,
    count: Block,
    numbers: Block,
    width: Block,
    height: Block,
    antialias: Block,
    moments: Block,  # (N + 1, MOMENTS)
    d_means: Block,
    d_shapes: Block,
    d_opacities: Block,
    d_colors: Block,
    d_projections: Block,  # (programs, 3, 4), to be summed
    moves_camera: Block,
) -> None:
    splat = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    exists, row = splat < count, moments + MOMENTS * splat
    first, second = load3(row, exists), load3(row + 3, exists)
    store3(d_colors + CHANNELS * splat, load3(row + 6, exists), exists)
    used = tl.zeros([BLOCK], tl.int1)
    for index in tl.static_range(3):
        used |= (first[index] != 0) | (second[index] != 0)
    e, shape = _ellipses(means + 3 * splat, shapes + numbers * splat, projection, numbers, width, height, used)
    d_mean, d_axes, d_camera, d_shift = formulas.ellipse_gradient(e, first, second, antialias != 0)
    d_shape = formulas.shape_gradient(shape, numbers, d_axes)
    tl.store(d_opacities + splat, first[0] / tl.load(opacities + splat, used, 1), exists)
    for i in tl.static_range(3):
        tl.store(d_means + 3 * splat + i, tl.where(used, d_mean[i], 0), exists)
        for j in tl.static_range(3):
            value = tl.where(used, d_shape[i][j], 0)
            tl.store(d_shapes + numbers * splat + 3 * i + j, value, exists & (3 * i + j < numbers))
    if moves_camera != 0:
        totals = d_projections + 12 * tl.program_id(0)
        for i in tl.static_range(3):
            tl.store(totals + 4 * i + 3, tl.sum(tl.where(used, d_shift[i], 0)))
            for j in tl.static_range(3):
                tl.store(totals + 4 * i + j, tl.sum(tl.where(used, d_camera[i][j], 0)))
