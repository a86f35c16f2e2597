"""Placing all splats, a thread to each. Those that face away become transparent, so that no count is needed."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from splatar.avatar.gpu.common import AXES, BLOCK, COLOR, OPACITY, WIDTH, formulas, load9, programs, store9
from splatar.avatar.retouch import Retouch, retouched
from splatar.render.gpu.algebra import Block, load3, store3


def facing_camera(carriers: Tensor, corners: Tensor, barycentric: Tensor) -> Tensor:
    return torch.arange(len(corners), device=corners.device)


def place(
    carriers: Tensor,
    rows: Tensor,
    corners: Tensor,
    barycentric: Tensor,
    chosen: Tensor,
    culling: bool,
    retouch: Retouch | None,
) -> tuple[Tensor, ...]:
    rows = retouched(rows, retouch)
    placed = tuple(rows.new_empty(len(rows), *shape) for shape in ((3,), (9,), (), (3,)))
    with torch.cuda.device_of(rows):  # Triton launches on the current device
        _place[programs(len(rows))](carriers, rows, corners, barycentric, *placed, len(rows), int(culling))
    return placed


def place_backward(
    carriers: Tensor, rows: Tensor, corners: Tensor, barycentric: Tensor, chosen: Tensor, d_placed: tuple[Tensor, ...]
) -> tuple[Tensor, Tensor]:
    """It relies on the rasteriser, which gives a transparent splat no gradient."""
    d_carriers, d_rows = torch.zeros_like(carriers), torch.empty_like(rows)
    _place_backward[programs(len(rows))](carriers, rows, corners, barycentric, *d_placed, d_carriers, d_rows, len(rows))
    return d_carriers, d_rows


@triton.jit
def _corners(corners: Block, barycentric: Block, splat: Block, mask: Block) -> tl.tuple:
    """Where the three vertices' rows start, and their weights."""
    a, b, c = load3(corners + 3 * splat, mask)
    return (a * WIDTH, b * WIDTH, c * WIDTH), load3(barycentric + 3 * splat, mask)


@triton.jit
def _blend(column: Block, starts: tl.tuple, weights: tl.tuple) -> Block:
    return formulas.dot(
        weights, (tl.load(column + starts[0]), tl.load(column + starts[1]), tl.load(column + starts[2]))
    )


@triton.jit
def _blend3(column: Block, starts: tl.tuple, weights: tl.tuple) -> tl.tuple:
    return _blend(column, starts, weights), _blend(column + 1, starts, weights), _blend(column + 2, starts, weights)


@triton.jit
def _deformation(carriers: Block, starts: tl.tuple, weights: tl.tuple) -> tl.tuple:
    first = carriers + AXES
    return _blend3(first, starts, weights), _blend3(first + 3, starts, weights), _blend3(first + 6, starts, weights)


@triton.jit(do_not_specialize=["count", "culling"])
def _place(
    carriers: Block,
    rows: Block,
    corners: Block,
    barycentric: Block,
    means: Block,
    axes: Block,
    opacities: Block,
    colors: Block,
    count: Block,
    culling: Block,
) -> None:
    splat = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    present = splat < count
    starts, weights = _corners(corners, barycentric, splat, present)
    shown = present & ((_blend(carriers + OPACITY, starts, weights) > formulas.BACK_FACE) | (culling == 0))
    row, position = rows + WIDTH * splat, _blend3(carriers, starts, weights)
    offset, color, shape = formulas.carried(
        _deformation(carriers, starts, weights),
        _blend3(carriers + COLOR, starts, weights),
        load3(row, shown),
        load3(row + COLOR, shown),
        load9(row + AXES, shown),
    )
    store3(means + 3 * splat, formulas.mix(1.0, position, 1.0, offset), present)
    store9(axes + 9 * splat, shape, present)
    tl.store(opacities + splat, tl.load(row + OPACITY, shown, 0), present)
    store3(colors + 3 * splat, color, present)


@triton.jit(do_not_specialize=["count"])
def _place_backward(
    carriers: Block,
    rows: Block,
    corners: Block,
    barycentric: Block,
    d_means: Block,
    d_axes: Block,
    d_opacities: Block,
    d_colors: Block,
    d_carriers: Block,
    d_rows: Block,
    count: Block,
) -> None:
    splat = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    present = splat < count
    starts, weights = _corners(corners, barycentric, splat, present)
    d_mean, d_color = load3(d_means + 3 * splat, present), load3(d_colors + 3 * splat, present)
    d_offset, d_own_color, d_shape = formulas.carried(
        formulas.transpose(_deformation(carriers, starts, weights)),
        _blend3(carriers + COLOR, starts, weights),
        d_mean,
        d_color,
        load9(d_axes + 9 * splat, present),
    )
    d_row = d_rows + WIDTH * splat
    store3(d_row, d_offset, present)
    tl.store(d_row + OPACITY, tl.load(d_opacities + splat, present), present)
    store3(d_row + COLOR, d_own_color, present)
    store9(d_row + AXES, d_shape, present)

    d_gain = formulas.times(load3(rows + WIDTH * splat + COLOR, present), d_color)
    for corner in tl.static_range(3):
        for k in tl.static_range(3):
            _add(d_carriers + starts[corner] + k, weights[corner] * d_mean[k])
            _add(d_carriers + starts[corner] + COLOR + k, weights[corner] * d_gain[k])


@triton.jit
def _add(total: Block, value: Block) -> None:
    tl.atomic_add(total, value, value != 0, sem="relaxed")
