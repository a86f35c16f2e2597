"""The mesh's vertex rows, 16 vertices at a time."""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from splatar.avatar.cpu.common import INCLUDES, formulas
from splatar.avatar.kernels import arrays
from splatar.avatar.rows import GAIN, WIDTH
from splatar.render.cpu.algebra import BATCH, COLOR, MEAN, OPACITY, load3, load_shape, store3, store_shape
from splatar.render.cpu.buffers import empty
from splatar.render.cpu.lanes import LANES, full
from splatar.render.cpu.machine import inline, stack_array
from splatar.render.cpu.memory import flip, load, load_part, store, store_part
from splatar.render.formulas.vectors import Triple
from splatar.render.threads import kernel

_FIRST_GAIN = GAIN.start


def carry(
    tables: tuple[Tensor, ...], posed: Tensor, viewmat: Tensor, shading: Tensor, light: Tensor, exposure: Tensor
) -> tuple[Tensor, Tensor]:
    carriers, terms = empty((len(posed), WIDTH)), empty((len(posed), 4))
    _carry(*arrays(*tables, posed, viewmat, shading, light, exposure), carriers, terms)
    return torch.from_numpy(carriers), torch.from_numpy(terms)


def carry_backward(carriers: Tensor, terms: Tensor, d_carriers: Tensor) -> tuple[Tensor, ...]:
    return tuple(map(torch.from_numpy, _carry_backward(*arrays(carriers, terms, d_carriers))))


@kernel(parallel=True, includes=INCLUDES)
def _carry(
    starts: np.ndarray,
    neighbours: np.ndarray,
    slopes: np.ndarray,
    inverse: np.ndarray,
    posed: np.ndarray,
    viewmat: np.ndarray,
    shading: np.ndarray,
    light: np.ndarray,
    exposure: np.ndarray,
    carriers: np.ndarray,
    terms: np.ndarray,
) -> None:
    for group in prange((len(posed) + LANES - 1) // LANES):
        first = np.int64(group) * LANES
        _carry_batch(
            starts, neighbours, slopes, inverse, posed, viewmat, shading, light, exposure, carriers, terms, first
        )


@inline
def _spread(values: np.ndarray) -> Triple:
    return full(values[0]), full(values[1]), full(values[2])


@inline
def _carry_batch(
    starts: np.ndarray,
    neighbours: np.ndarray,
    slopes: np.ndarray,
    inverse: np.ndarray,
    posed: np.ndarray,
    viewmat: np.ndarray,
    shading: np.ndarray,
    light: np.ndarray,
    exposure: np.ndarray,
    carriers: np.ndarray,
    terms: np.ndarray,
    first: int,
) -> None:
    # A row of `batch` starts as position, light, spare and inverse frame; one of `other` as tangents and shading.
    batch, other = stack_array(BATCH, np.float32), stack_array(BATCH, np.float32)
    count = min(LANES, len(posed) - first)
    for lane in range(LANES):
        vertex, row = first + min(lane, count - 1), lane * LANES
        point, u, v = load_part(posed, 3 * vertex, full(0), 0, 3), full(0), full(0)
        for edge in range(np.uint64(starts[vertex]), np.uint64(starts[vertex + 1])):
            step = load_part(posed, 3 * neighbours[edge], full(0), 0, 3) - point
            u, v = u + slopes[edge, 0] * step, v + slopes[edge, 1] * step
        store(batch, row, load_part(inverse, 9 * vertex, load_part(light, vertex, point, 3, 1), 7, 9))
        store(other, row, load_part(shading, 4 * vertex, u, 8, 4))
        store_part(other, row + 4, v, 0, 4)
    flip(batch, 0)
    flip(other, 0)

    turn = _spread(viewmat[0]), _spread(viewmat[1]), _spread(viewmat[2])
    normal, deformation = formulas.frame(load3(other, 0), load3(other, 4 * LANES), load_shape(batch))
    facing, found = formulas.lighting(normal, load3(batch, MEAN), turn, _spread(viewmat[:, 3]))
    weights = (*load3(other, 8 * LANES), load(other, 11 * LANES))
    store3(batch, COLOR, formulas.gains(found, weights, load(batch, OPACITY), _spread(exposure)))
    store(batch, OPACITY, facing)
    store_shape(batch, deformation)
    for index, term in enumerate(found):
        store(other, index * LANES, term)
    flip(batch, 0)
    flip(other, 0)
    for lane in range(count):
        store(carriers, WIDTH * (first + lane), load(batch, lane * LANES))
        store_part(terms, 4 * (first + lane), load(other, lane * LANES), 0, 4)


@kernel(includes=INCLUDES)
def _carry_backward(carriers: np.ndarray, terms: np.ndarray, d_carriers: np.ndarray) -> tuple[np.ndarray, ...]:
    count = len(carriers)
    d_posed, d_shading = np.empty((count, 3), np.float32), np.empty((count, 4), np.float32)
    d_light, d_exposure = np.empty((count, 1), np.float32), np.zeros(3, np.float32)
    for vertex in range(count):
        grey = np.float32(0)
        for k in range(3):
            d_posed[vertex, k] = d_carriers[vertex, k]
            d_log = d_carriers[vertex, _FIRST_GAIN + k] * carriers[vertex, _FIRST_GAIN + k]
            d_exposure[k] += d_log
            grey += d_log
        d_light[vertex, 0] = grey
        for k in range(4):
            d_shading[vertex, k] = grey * terms[vertex, k]
    return d_posed, d_shading, d_light, d_exposure
