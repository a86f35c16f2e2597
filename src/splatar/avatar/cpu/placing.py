"""Placing the chosen splats, 16 at a time."""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from splatar.avatar.cpu.common import INCLUDES, formulas
from splatar.avatar.formulas import BACK_FACE
from splatar.avatar.kernels import arrays
from splatar.avatar.retouch import Retouch
from splatar.avatar.rows import FACING, WIDTH
from splatar.render.cpu.algebra import (
    BATCH,
    COLOR,
    MEAN,
    OPACITY,
    gather,
    load3,
    load_shape,
    scatter,
    store3,
    store_shape,
)
from splatar.render.cpu.buffers import empty
from splatar.render.cpu.lanes import LANES, full
from splatar.render.cpu.layout import Splats
from splatar.render.cpu.machine import inline, prefetch, stack_array
from splatar.render.cpu.memory import flip, load, load_part, store, store_part
from splatar.render.formulas.vectors import Matrix
from splatar.render.threads import kernel

_AHEAD = 2 * LANES  # splats between asking for a row and using it
_SHARED = 8  # a vertex's numbers up to its deformation, which gets no gradient, and one to spare


def facing_camera(carriers: Tensor, corners: Tensor, barycentric: Tensor) -> Tensor:
    return torch.from_numpy(_facing_camera(*arrays(carriers[:, FACING], corners, barycentric)))


def place(
    carriers: Tensor,
    rows: Tensor,
    corners: Tensor,
    barycentric: Tensor,
    chosen: Tensor,
    culling: bool,
    retouch: Retouch | None,
) -> tuple[Tensor, ...]:
    """`chosen` has done the culling."""
    placed = [empty((len(chosen), *shape)) for shape in ((3,), (9,), (), (3,))]
    changes, weight = retouch or (rows, 0)
    _place(*arrays(carriers, rows, corners, barycentric, chosen, changes), float(weight), Splats(*placed))
    return tuple(map(torch.from_numpy, placed))


def place_backward(
    carriers: Tensor, rows: Tensor, corners: Tensor, barycentric: Tensor, chosen: Tensor, d_placed: tuple[Tensor, ...]
) -> tuple[Tensor, Tensor]:
    inputs = arrays(carriers, rows, corners, barycentric, chosen)
    d_blends, d_rows, d_carriers = empty((len(chosen), _SHARED)), empty((len(chosen), WIDTH)), empty(carriers.shape)
    _place_backward(*inputs, Splats(*arrays(*d_placed)), d_blends, d_rows)
    _share_out(d_blends, *inputs[2:], d_carriers)
    return torch.from_numpy(d_carriers), torch.from_numpy(d_rows)


@kernel(includes=INCLUDES)
def _facing_camera(facing: np.ndarray, corners: np.ndarray, barycentric: np.ndarray) -> np.ndarray:
    chosen, count = np.empty(len(corners), np.int64), 0
    for i in range(len(corners)):
        cosine = np.float32(0)
        for k in range(3):
            cosine += barycentric[i, k] * facing[np.uint32(corners[i, k])]
        chosen[np.uint64(count)] = i
        count += int(cosine > np.float32(BACK_FACE))
    return chosen[:count]


@inline
def _load_batches(
    carriers: np.ndarray,
    rows: np.ndarray,
    corners: np.ndarray,
    barycentric: np.ndarray,
    chosen: np.ndarray,
    changes: np.ndarray,
    weight: float,
    first: int,
    blend: np.ndarray,
    own: np.ndarray,
) -> None:
    last = len(chosen) - 1
    for lane in range(LANES):
        soon = WIDTH * chosen[np.uint64(min(first + lane + _AHEAD, last))]
        prefetch(rows, soon)
        splat, total = np.uint64(chosen[np.uint64(min(first + lane, last))]), full(0)
        for k in range(3):
            total += barycentric[splat, k] * load(carriers, WIDTH * corners[splat, k])
        store(blend, lane * LANES, total)
        row = load(rows, WIDTH * np.int64(splat))
        if weight:
            prefetch(changes, soon)
            row += np.float32(weight) * load(changes, WIDTH * np.int64(splat))
        store(own, lane * LANES, row)
    flip(blend, 0)
    flip(own, 0)


@inline
def _carry(blend: np.ndarray, deformation: Matrix, batch: np.ndarray) -> None:
    offset, color, axes = formulas.carried(
        deformation, load3(blend, COLOR), load3(batch, MEAN), load3(batch, COLOR), load_shape(batch)
    )
    store3(batch, MEAN, offset)
    store3(batch, COLOR, color)
    store_shape(batch, axes)


@inline
def _consecutive(first: int, order: np.ndarray) -> np.ndarray:
    for lane in range(LANES):
        order[lane] = first + lane
    return order


@kernel(parallel=True, includes=INCLUDES)
def _place(
    carriers: np.ndarray,
    rows: np.ndarray,
    corners: np.ndarray,
    barycentric: np.ndarray,
    chosen: np.ndarray,
    changes: np.ndarray,
    weight: float,
    placed: Splats,
) -> None:
    means, shapes, opacities, colors = placed
    for group in prange((len(chosen) + LANES - 1) // LANES):
        out = Splats(means, shapes, opacities, colors)
        _place_batch(carriers, rows, corners, barycentric, chosen, changes, weight, out, np.int64(group) * LANES)


@inline
def _place_batch(
    carriers: np.ndarray,
    rows: np.ndarray,
    corners: np.ndarray,
    barycentric: np.ndarray,
    chosen: np.ndarray,
    changes: np.ndarray,
    weight: float,
    placed: Splats,
    first: int,
) -> None:
    blend, own = stack_array(BATCH, np.float32), stack_array(BATCH, np.float32)
    _load_batches(carriers, rows, corners, barycentric, chosen, changes, weight, first, blend, own)
    _carry(blend, load_shape(blend), own)
    for offset in range(MEAN, MEAN + 3 * LANES, LANES):
        store(own, offset, load(own, offset) + load(blend, offset))
    scatter(placed, _consecutive(first, stack_array(LANES, np.uint32)), 0, min(LANES, len(chosen) - first), own)


@kernel(parallel=True, includes=INCLUDES)
def _place_backward(
    carriers: np.ndarray,
    rows: np.ndarray,
    corners: np.ndarray,
    barycentric: np.ndarray,
    chosen: np.ndarray,
    d_placed: Splats,
    d_blends: np.ndarray,
    d_rows: np.ndarray,
) -> None:
    means, shapes, opacities, colors = d_placed
    for group in prange((len(chosen) + LANES - 1) // LANES):
        given, first = Splats(means, shapes, opacities, colors), np.int64(group) * LANES
        _place_batch_backward(carriers, rows, corners, barycentric, chosen, given, first, d_blends, d_rows)


@inline
def _place_batch_backward(
    carriers: np.ndarray,
    rows: np.ndarray,
    corners: np.ndarray,
    barycentric: np.ndarray,
    chosen: np.ndarray,
    d_placed: Splats,
    first: int,
    d_blends: np.ndarray,
    d_rows: np.ndarray,
) -> None:
    blend, own, given = stack_array(BATCH, np.float32), stack_array(BATCH, np.float32), stack_array(BATCH, np.float32)
    count = min(LANES, len(chosen) - first)
    _load_batches(carriers, rows, corners, barycentric, chosen, rows, 0.0, first, blend, own)
    gather(d_placed, _consecutive(first, stack_array(LANES, np.uint32)), 0, count, given)
    store3(own, MEAN, load3(given, MEAN))
    store3(own, COLOR, formulas.times(load3(own, COLOR), load3(given, COLOR)))
    store(own, OPACITY, full(0))
    store(own, (_SHARED - 1) * LANES, full(0))
    flip(own, 0)
    _carry(blend, formulas.transpose(load_shape(blend)), given)
    flip(given, 0)
    for lane in range(count):
        store_part(d_blends, _SHARED * (first + lane), load(own, lane * LANES), 0, _SHARED)
        store(d_rows, WIDTH * (first + lane), load(given, lane * LANES))


@kernel(includes=INCLUDES)
def _share_out(
    d_blends: np.ndarray, corners: np.ndarray, barycentric: np.ndarray, chosen: np.ndarray, d_carriers: np.ndarray
) -> None:
    """On one thread, since neighbouring splats share their vertices."""
    for vertex in range(len(d_carriers)):
        store(d_carriers, WIDTH * vertex, full(0))
    for row in range(len(chosen)):
        splat, gradient = np.uint64(chosen[row]), load_part(d_blends, _SHARED * row, full(0), 0, _SHARED)
        for k in range(3):
            offset = WIDTH * corners[splat, k]
            store(d_carriers, offset, load(d_carriers, offset) + barycentric[splat, k] * gradient)
