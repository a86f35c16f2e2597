"""Batches of 16 splats: moving them, and the shared formulas compiled for them.

A batch is a scratch array that holds one vector for each of a splat's numbers.
"""

import numpy as np

from splatar.render.cpu.lanes import LANES, exp2, full, log2, sqrt, where
from splatar.render.cpu.layout import Splats
from splatar.render.cpu.machine import inline, prefetch
from splatar.render.cpu.memory import flip, load, load_part, store, store_part
from splatar.render.formulas import ellipses, shapes, specialise, vectors
from splatar.render.formulas.vectors import Matrix, Triple

_AHEAD = 128  # splats between asking for a shape and using it

FORMULAS = [vectors, shapes, ellipses]
formulas = specialise(FORMULAS, inline, where=where, sqrt=sqrt, log2=log2, exp2=exp2)
dot, times, cross, mix = formulas.dot, formulas.times, formulas.cross, formulas.mix
apply, transpose = formulas.apply, formulas.transpose

# Where a batch holds what. Both the splats and their gradients are laid out like this.
MEAN, OPACITY, COLOR, SHAPE, BATCH = 0, 3 * LANES, 4 * LANES, 7 * LANES, 16 * LANES


@inline
def gather(splats: Splats, source: np.ndarray, first: int, count: int, batch: np.ndarray) -> None:
    """Fill a batch from `count` slots, and any lanes beyond them with the last slot again."""
    for lane in range(LANES):
        splat = source[np.uint64(first + min(lane, count - 1))]
        prefetch(splats.shapes, (splat + _AHEAD) * splats.shapes.shape[1])
        row = load_part(splats.means, 3 * splat, full(0), 0, 3)
        row = load_part(splats.opacities, splat, row, 3, 1)
        row = load_part(splats.colors, 3 * splat, row, 4, 3)
        if splats.shapes.shape[1] == 1:
            row = load_part(splats.shapes, splat, row, 7, 1)
        elif splats.shapes.shape[1] == 7:
            row = load_part(splats.shapes, 7 * splat, row, 7, 7)
        else:
            row = load_part(splats.shapes, 9 * splat, row, 7, 9)
        store(batch, lane * LANES, row)
    flip(batch, 0)


@inline
def scatter(splats: Splats, source: np.ndarray, first: int, count: int, batch: np.ndarray) -> None:
    """The opposite of `gather`."""
    flip(batch, 0)
    for lane in range(count):
        splat, row = source[np.uint64(first + lane)], load(batch, lane * LANES)
        store_part(splats.means, 3 * splat, row, 0, 3)
        store_part(splats.opacities, splat, row, 3, 1)
        store_part(splats.colors, 3 * splat, row, 4, 3)
        if splats.shapes.shape[1] == 1:
            store_part(splats.shapes, splat, row, 7, 1)
        elif splats.shapes.shape[1] == 7:
            store_part(splats.shapes, 7 * splat, row, 7, 7)
        else:
            store_part(splats.shapes, 9 * splat, row, 7, 9)


@inline
def load3(batch: np.ndarray, offset: int) -> Triple:
    return load(batch, offset), load(batch, offset + LANES), load(batch, offset + 2 * LANES)


@inline
def store3(batch: np.ndarray, offset: int, a: Triple) -> None:
    store(batch, offset, a[0])
    store(batch, offset + LANES, a[1])
    store(batch, offset + 2 * LANES, a[2])


@inline
def load_shape(batch: np.ndarray) -> Matrix:
    return load3(batch, SHAPE), load3(batch, SHAPE + 3 * LANES), load3(batch, SHAPE + 6 * LANES)


@inline
def load_axes(batch: np.ndarray, numbers: int) -> Matrix:
    """The matrix whose columns are the axes, from a shape of 1, 7 or 9 numbers."""
    return formulas.axes_of(load_shape(batch), numbers)


@inline
def store_shape(batch: np.ndarray, shape: Matrix) -> None:
    for row in range(3):
        store3(batch, SHAPE + 3 * row * LANES, shape[row])
