"""The splats' Adam, on blocks of whole rows. All Laplacians are taken before any splat moves."""

import triton
import triton.language as tl
from torch import Tensor

from splatar.avatar.gpu.common import WIDTH
from splatar.render.gpu.algebra import Block
from splatar.train.gpu.common import formulas

_BLOCK = tl.constexpr(32)  # splats of a program
_IS_LENGTH, _IS_COLOR, _PULL, _RATES = (tl.constexpr(row * WIDTH.value) for row in range(4))


def step_splats(
    state: tuple[Tensor, ...], tables: list[Tensor], chosen: Tensor, gradients: Tensor, clarity: Tensor, rate: Tensor
) -> None:
    rows, moments, changes, visits = state
    first_rows, sizes, vertices, starts, neighbours, smoothing, reach, numbers = tables
    shared, grid = (
        (chosen, gradients, len(chosen), changes, sizes, vertices, numbers),
        (triton.cdiv(len(chosen), _BLOCK.value),),
    )
    _regularize[grid](*shared, starts, neighbours, smoothing, clarity)
    # Several threads hold each splat's `visits`, so they must not be overwritten while some have yet to read them.
    _update[grid](*shared, rows, first_rows, moments, visits.clone(), visits, reach, rate)


@triton.jit
def _moving(chosen: Block, gradients: Block, count: Block) -> tl.tuple:
    """Pointers to a block of gradients, their values, and as columns: their splats, and whether those move."""
    row = (tl.program_id(0) * _BLOCK + tl.arange(0, _BLOCK))[:, None]
    pointers = gradients + row * WIDTH + tl.arange(0, WIDTH)[None, :]
    gradient = tl.load(pointers, row < count, 0)
    return pointers, gradient, tl.load(chosen + row, row < count, 0), tl.max(gradient * gradient, 1)[:, None] > 0


@triton.jit(do_not_specialize=["count"])
def _regularize(
    chosen: Block,
    gradients: Block,
    count: Block,
    changes: Block,
    sizes: Block,
    vertices: Block,
    numbers: Block,
    starts: Block,
    neighbours: Block,
    smoothing: Block,
    clarity: Block,
) -> None:
    pointers, gradient, splat, moves = _moving(chosen, gradients, count)
    number, vertex = tl.arange(0, WIDTH)[None, :], tl.load(vertices + splat)
    edge, end = tl.load(starts + splat, moves, 0), tl.load(starts + splat + 1, moves, 0)
    around, degree = tl.zeros_like(gradient), end - edge
    remaining = tl.max(degree)
    while remaining > 0:
        around += tl.load(changes + WIDTH * tl.load(neighbours + edge, edge < end, 0) + number, edge < end, 0)
        edge, remaining = edge + 1, remaining - 1
    factor = tl.where(tl.load(numbers + _IS_COLOR + number) > 0, tl.load(clarity + vertex), 1.0)
    gradient = formulas.regularized(
        gradient,
        tl.where(tl.load(numbers + _IS_LENGTH + number) > 0, tl.load(sizes + splat), factor),
        tl.load(changes + WIDTH * splat + number, moves, 0),
        around / degree.to(tl.float32),
        tl.load(smoothing + WIDTH * vertex + number),
        tl.load(numbers + _PULL + number),
    )
    tl.store(pointers, gradient, moves)


@triton.jit(do_not_specialize=["count", "rate"])
def _update(
    chosen: Block,
    gradients: Block,
    count: Block,
    changes: Block,
    sizes: Block,
    vertices: Block,
    numbers: Block,
    rows: Block,
    first_rows: Block,
    moments: Block,
    earlier_visits: Block,
    visits: Block,
    reach: Block,
    rate: Block,
) -> None:
    _, gradient, splat, moves = _moving(chosen, gradients, count)
    number = tl.arange(0, WIDTH)[None, :]
    at, means = WIDTH * splat + number, moments + 2 * WIDTH * splat + number
    found = formulas.adam_moments(
        gradient, tl.load(means, moves, 0), tl.load(means + WIDTH, moves, 0), tl.load(earlier_visits + splat)
    )
    first, length = tl.load(first_rows + at, moves, 0), tl.load(numbers + _IS_LENGTH + number) > 0
    rates = tl.load(rate) * tl.load(numbers + _RATES + number)
    furthest = tl.load(reach + WIDTH * tl.load(vertices + splat) + number)
    change = formulas.adam_change(found, tl.load(changes + at, moves, 0), rates, furthest, first, length)
    tl.store(means, found[0], moves)
    tl.store(means + WIDTH, found[1], moves)
    tl.store(visits + splat, found[2], moves)
    tl.store(changes + at, change, moves)
    tl.store(rows + at, first + change * tl.where(length, tl.load(sizes + splat), 1.0), moves)
