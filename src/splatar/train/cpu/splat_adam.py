"""The splats' Adam, a row to a vector. All Laplacians are taken before any splat moves."""

import numpy as np
from numba import prange
from torch import Tensor

from splatar.avatar.kernels import arrays
from splatar.avatar.rows import WIDTH
from splatar.render.cpu.lanes import Lanes, any_lane, full, where
from splatar.render.cpu.machine import inline, prefetch
from splatar.render.cpu.memory import load, store, store_part
from splatar.render.threads import kernel
from splatar.train.cpu.common import INCLUDES, formulas

_IS_LENGTH, _IS_COLOR, _PULL, _RATES = range(0, 4 * WIDTH, WIDTH)
_AHEAD = 12  # splats between asking for a row and using it


def step_splats(
    state: tuple[Tensor, ...], tables: list[Tensor], chosen: Tensor, gradients: Tensor, clarity: Tensor, rate: Tensor
) -> None:
    rows, moments, changes, visits = arrays(*state)
    first_rows, sizes, vertices, starts, neighbours, smoothing, reach, numbers = arrays(*tables)
    shared = *arrays(chosen, gradients), changes, sizes, vertices, numbers
    _regularize(*shared, starts, neighbours, smoothing, *arrays(clarity))
    _update(*shared, rows, first_rows, moments, visits, reach, float(rate))


@inline
def _later(chosen: np.ndarray, row: int, rows: int) -> int:
    return chosen[min(int(np.int64(row)) + rows, len(chosen) - 1)]


@inline
def _moves(gradient: Lanes) -> bool:
    return any_lane(gradient * gradient > 0)


@kernel(parallel=True, includes=INCLUDES)
def _regularize(
    chosen: np.ndarray,
    gradients: np.ndarray,
    changes: np.ndarray,
    sizes: np.ndarray,
    vertices: np.ndarray,
    numbers: np.ndarray,
    starts: np.ndarray,
    neighbours: np.ndarray,
    smoothing: np.ndarray,
    clarity: np.ndarray,
) -> None:
    for row in prange(len(chosen)):
        splat, gradient = np.uint64(chosen[row]), load(gradients, WIDTH * np.int64(row))
        prefetch(changes, WIDTH * _later(chosen, row, 4 * _AHEAD))  # neighbours lie nearby
        if _moves(gradient):
            first, last, vertex = starts[splat], starts[splat + np.uint64(1)], vertices[splat]
            around = full(0)
            for edge in range(np.uint64(first), np.uint64(last)):
                around += load(changes, WIDTH * neighbours[edge])
            factor = where(load(numbers, _IS_COLOR) > 0, clarity[np.uint32(vertex)], 1)
            gradient = formulas.regularized(
                gradient,
                where(load(numbers, _IS_LENGTH) > 0, sizes[splat], factor),
                load(changes, WIDTH * np.int64(splat)),
                around * (np.float32(1) / np.float32(last - first)),
                load(smoothing, WIDTH * vertex),
                load(numbers, _PULL),
            )
            store(gradients, WIDTH * np.int64(row), gradient)


@kernel(parallel=True, includes=INCLUDES)
def _update(
    chosen: np.ndarray,
    gradients: np.ndarray,
    changes: np.ndarray,
    sizes: np.ndarray,
    vertices: np.ndarray,
    numbers: np.ndarray,
    rows: np.ndarray,
    first_rows: np.ndarray,
    moments: np.ndarray,
    visits: np.ndarray,
    reach: np.ndarray,
    rate: float,
) -> None:
    for row in prange(len(chosen)):
        splat, gradient = np.uint64(chosen[row]), load(gradients, WIDTH * np.int64(row))
        if _moves(gradient):
            at, soon = WIDTH * np.int64(splat), WIDTH * _later(chosen, row, _AHEAD)
            prefetch(moments, 2 * soon)
            prefetch(moments, 2 * soon + WIDTH)
            prefetch(first_rows, soon)
            prefetch(rows, soon)
            found = formulas.adam_moments(
                gradient, load(moments, 2 * at), load(moments, 2 * at + WIDTH), full(visits[splat])
            )
            store(moments, 2 * at, found[0])
            store(moments, 2 * at + WIDTH, found[1])
            store_part(visits, splat, found[2], 0, 1)
            first, length = load(first_rows, at), load(numbers, _IS_LENGTH) > 0
            rates, furthest = rate * load(numbers, _RATES), load(reach, WIDTH * vertices[splat])
            change = formulas.adam_change(found, load(changes, at), rates, furthest, first, length)
            store(changes, at, change)
            store(rows, at, first + change * where(length, sizes[splat], 1))
