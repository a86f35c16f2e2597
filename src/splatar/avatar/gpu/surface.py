"""The mesh's vertex rows, a thread to each."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from splatar.avatar import rows
from splatar.avatar.gpu.common import AXES, BLOCK, COLOR, OPACITY, WIDTH, formulas, load9, programs, store9
from splatar.render.gpu.algebra import Block, load3, store3


def carry(
    tables: tuple[Tensor, ...], posed: Tensor, viewmat: Tensor, shading: Tensor, light: Tensor, exposure: Tensor
) -> tuple[Tensor, Tensor]:
    carriers, terms = posed.new_empty(len(posed), rows.WIDTH), posed.new_empty(len(posed), 4)
    with torch.cuda.device_of(posed):  # Triton launches on the current device
        _carry[programs(len(posed))](*tables, posed, viewmat, shading, light, exposure, carriers, terms, len(posed))
    return carriers, terms


def carry_backward(carriers: Tensor, terms: Tensor, d_carriers: Tensor) -> tuple[Tensor, ...]:
    d_logs = d_carriers[:, rows.GAIN] * carriers[:, rows.GAIN]
    d_light = d_logs.sum(1, keepdim=True)
    return d_carriers[:, rows.POSITION], d_light * terms, d_light, d_logs.sum(0)


@triton.jit(do_not_specialize=["count", "viewmat", "exposure"])
def _carry(
    starts: Block,
    neighbours: Block,
    slopes: Block,
    inverse: Block,
    posed: Block,
    viewmat: Block,
    shading: Block,
    light: Block,
    exposure: Block,
    carriers: Block,
    terms: Block,
    count: Block,
) -> None:
    vertex = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    present = vertex < count
    point = load3(posed + 3 * vertex, present)
    edge, end = tl.load(starts + vertex, present, 0), tl.load(starts + vertex + 1, present, 0)
    zero = tl.zeros([BLOCK], tl.float32)
    u, v, remaining = (zero, zero, zero), (zero, zero, zero), tl.max(end - edge, 0)
    while remaining > 0:
        more = edge < end
        step = formulas.mix(1.0, load3(posed + 3 * tl.load(neighbours + edge, more, 0), more), -1.0, point)
        u = formulas.mix(1.0, u, tl.load(slopes + 2 * edge, more, 0), step)
        v = formulas.mix(1.0, v, tl.load(slopes + 2 * edge + 1, more, 0), step)
        edge, remaining = edge + 1, remaining - 1

    turn = load3(viewmat, True), load3(viewmat + 4, True), load3(viewmat + 8, True)
    shift = tl.load(viewmat + 3), tl.load(viewmat + 7), tl.load(viewmat + 11)
    normal, deformation = formulas.frame(u, v, load9(inverse + 9 * vertex, present))
    facing, found = formulas.lighting(normal, point, turn, shift)
    a, b, c = load3(shading + 4 * vertex, present)
    weights = a, b, c, tl.load(shading + 4 * vertex + 3, present, 0)
    row = carriers + WIDTH * vertex
    store3(row, point, present)
    tl.store(row + OPACITY, facing, present)
    store3(
        row + COLOR, formulas.gains(found, weights, tl.load(light + vertex, present, 0), load3(exposure, True)), present
    )
    store9(row + AXES, deformation, present)
    for index in tl.static_range(4):
        tl.store(terms + 4 * vertex + index, found[index], present)
