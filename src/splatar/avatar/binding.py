"""Splats that ride on a mesh.

With c the barycentric blend of a splat's three vertex rows, and s its own row (see `avatar.rows`):

    mean = c.position + c.deformation @ s.offset      axes = c.deformation @ s.axes      colour = c.gain * s.colour
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numba import prange
from scipy import sparse
from torch import Tensor
from torch.autograd.function import once_differentiable

from splatar.avatar.rows import FACING, WIDTH
from splatar.geometry.cameras import Camera
from splatar.render import rasterize_axes
from splatar.render.cpu import algebra, lanes, layout, machine, memory
from splatar.render.cpu.algebra import (
    BATCH,
    COLOR,
    MEAN,
    SHAPE,
    Matrix,
    apply,
    load3,
    load_axes,
    store3,
    times,
    transpose,
)
from splatar.render.cpu.buffers import empty
from splatar.render.cpu.lanes import LANES, full
from splatar.render.cpu.layout import Splats
from splatar.render.cpu.machine import inline, stack_array
from splatar.render.cpu.memory import flip, load, store
from splatar.render.threads import kernel, start_threads

BACK_FACE = -0.35  # splats on surface that faces further away than this cosine are hidden by the body itself
_INCLUDES = (algebra, lanes, layout, machine, memory)
_OPACITY = algebra.OPACITY


class PlacedSplats(NamedTuple):
    means: Tensor  # (M, 3) world metres
    axes: Tensor  # (M, 3, 3)
    opacities: Tensor  # (M,)
    colors: Tensor  # (M, 3)

    def draw(self, camera: Camera) -> tuple[Tensor, Tensor]:
        return rasterize_axes(*self, camera.viewmat, camera.K, camera.width, camera.height, antialias=True)


@dataclass(frozen=True)
class Binding:
    corners: Tensor  # (N, 3) int32 mesh vertices, the nearest first
    barycentric: Tensor  # (N, 3)

    @staticmethod
    def of(matrix: sparse.csr_array) -> "Binding":
        """From a subdivision's (N, V) interpolation."""
        entries = matrix.indptr[:-1, None] + np.arange(3)
        present = entries < matrix.indptr[1:, None]
        entries = np.where(present, entries, entries[:, :1])
        barycentric, order = torch.from_numpy(matrix.data[entries] * present).float().sort(descending=True, stable=True)
        return Binding(torch.from_numpy(matrix.indices[entries]).gather(1, order).int(), barycentric)

    def blend(self, values: Tensor) -> Tensor:
        """(N, C) from the mesh's (V, C)."""
        return torch.nn.functional.embedding_bag(self.corners, values, per_sample_weights=self.barycentric, mode="sum")

    def facing_camera(self, carriers: Tensor) -> Tensor:
        """Indices (M,) of the splats that may be seen, given the mesh's (V, 16) rows."""
        facing = carriers.detach()[:, FACING].contiguous().numpy()
        return torch.from_numpy(_facing_camera(facing, self.corners.numpy(), self.barycentric.numpy()))

    def place(self, carriers: Tensor, rows: Tensor, chosen: Tensor) -> PlacedSplats:
        """Place the `chosen` (M,) splats, whose rows are (M, 16). The deformation gets no gradient."""
        start_threads()
        arrays = self.corners.numpy(), self.barycentric.numpy(), chosen.numpy()
        means, axes, opacities, colors = _Placing.apply(carriers.contiguous(), rows.contiguous(), arrays)
        return PlacedSplats(means, axes.view(-1, 3, 3), opacities, colors)


class _Placing(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, carriers: Tensor, rows: Tensor, arrays: tuple[np.ndarray, ...]) -> tuple[Tensor, ...]:
        placed = Splats(*(empty((len(rows), *shape)) for shape in ((3,), (9,), (), (3,))))
        ctx.save_for_backward(carriers, rows)
        ctx.arrays = (*arrays, np.arange(len(rows), dtype=np.uint32))
        _place(carriers.detach().numpy(), rows.detach().numpy(), *ctx.arrays, placed)
        return tuple(map(torch.from_numpy, placed))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        carriers, rows = (tensor.detach().numpy() for tensor in ctx.saved_tensors)
        d_blends, d_rows, d_carriers = empty(rows.shape), empty(rows.shape), np.zeros_like(carriers)
        d_placed = Splats(*(gradient.contiguous().numpy() for gradient in gradients))
        _place_backward(carriers, rows, *ctx.arrays, d_placed, d_blends, d_rows)
        _share_out(d_blends, *ctx.arrays[:3], d_carriers)
        return torch.from_numpy(d_carriers), torch.from_numpy(d_rows), None


@kernel
def _facing_camera(facing: np.ndarray, corners: np.ndarray, barycentric: np.ndarray) -> np.ndarray:
    chosen, count = np.empty(len(corners), np.int64), 0
    for i in range(len(corners)):
        cosine = np.float32(0)
        for k in range(3):
            cosine += barycentric[i, k] * facing[np.uint32(corners[i, k])]
        chosen[count] = i
        count += int(cosine > BACK_FACE)
    return chosen[:count]


@inline
def _load_batches(
    carriers: np.ndarray,
    rows: np.ndarray,
    corners: np.ndarray,
    barycentric: np.ndarray,
    chosen: np.ndarray,
    first: int,
    blend: np.ndarray,
    own: np.ndarray,
) -> None:
    for lane in range(LANES):
        row = min(first + lane, len(rows) - 1)
        splat, total = np.uint64(chosen[row]), full(0)
        for k in range(3):
            total += barycentric[splat, k] * load(carriers, WIDTH * corners[splat, k])
        store(blend, lane * LANES, total)
        store(own, lane * LANES, load(rows, WIDTH * row))
    flip(blend, 0)
    flip(own, 0)


@inline
def _store_product(batch: np.ndarray, left: Matrix, right: Matrix) -> None:
    columns = transpose(right)
    store3(batch, SHAPE, apply(columns, left[0]))
    store3(batch, SHAPE + 3 * LANES, apply(columns, left[1]))
    store3(batch, SHAPE + 6 * LANES, apply(columns, left[2]))


@inline
def _carry(blend: np.ndarray, matrix: Matrix, batch: np.ndarray) -> None:
    """The part that is linear in a splat's row, in place. With the transposed matrix it is its own gradient."""
    store3(batch, MEAN, apply(matrix, load3(batch, MEAN)))
    store3(batch, COLOR, times(load3(blend, COLOR), load3(batch, COLOR)))
    _store_product(batch, matrix, load_axes(batch, 9))


@inline
def _store_rows(batch: np.ndarray, rows: np.ndarray, first: int, count: int) -> None:
    flip(batch, 0)
    for lane in range(count):
        store(rows, WIDTH * (first + lane), load(batch, lane * LANES))


@kernel(parallel=True, includes=_INCLUDES)
def _place(
    carriers: np.ndarray,
    rows: np.ndarray,
    corners: np.ndarray,
    barycentric: np.ndarray,
    chosen: np.ndarray,
    order: np.ndarray,
    placed: Splats,
) -> None:
    means, shapes, opacities, colors = placed
    for group in prange((len(rows) + LANES - 1) // LANES):
        out = Splats(means, shapes, opacities, colors)
        _place_batch(carriers, rows, corners, barycentric, chosen, order, out, np.int64(group) * LANES)


@inline
def _place_batch(
    carriers: np.ndarray,
    rows: np.ndarray,
    corners: np.ndarray,
    barycentric: np.ndarray,
    chosen: np.ndarray,
    order: np.ndarray,
    placed: Splats,
    first: int,
) -> None:
    blend, own = stack_array(BATCH, np.float32), stack_array(BATCH, np.float32)
    _load_batches(carriers, rows, corners, barycentric, chosen, first, blend, own)
    _carry(blend, load_axes(blend, 9), own)
    for offset in range(MEAN, MEAN + 3 * LANES, LANES):
        store(own, offset, load(own, offset) + load(blend, offset))
    algebra.scatter(placed, order, first, min(LANES, len(rows) - first), own)


@kernel(parallel=True, includes=_INCLUDES)
def _place_backward(
    carriers: np.ndarray,
    rows: np.ndarray,
    corners: np.ndarray,
    barycentric: np.ndarray,
    chosen: np.ndarray,
    order: np.ndarray,
    d_placed: Splats,
    d_blends: np.ndarray,
    d_rows: np.ndarray,
) -> None:
    means, shapes, opacities, colors = d_placed
    for group in prange((len(rows) + LANES - 1) // LANES):
        given, first = Splats(means, shapes, opacities, colors), np.int64(group) * LANES
        _place_batch_backward(carriers, rows, corners, barycentric, chosen, order, given, first, d_blends, d_rows)


@inline
def _place_batch_backward(
    carriers: np.ndarray,
    rows: np.ndarray,
    corners: np.ndarray,
    barycentric: np.ndarray,
    chosen: np.ndarray,
    order: np.ndarray,
    d_placed: Splats,
    first: int,
    d_blends: np.ndarray,
    d_rows: np.ndarray,
) -> None:
    blend, own, given = stack_array(BATCH, np.float32), stack_array(BATCH, np.float32), stack_array(BATCH, np.float32)
    count = min(LANES, len(rows) - first)
    _load_batches(carriers, rows, corners, barycentric, chosen, first, blend, own)
    algebra.gather(d_placed, order, first, count, given)
    store3(own, MEAN, load3(given, MEAN))
    store3(own, COLOR, times(load3(own, COLOR), load3(given, COLOR)))
    store(own, _OPACITY, full(0))
    for offset in range(SHAPE, BATCH, LANES):
        store(own, offset, full(0))
    _store_rows(own, d_blends, first, count)
    _carry(blend, transpose(load_axes(blend, 9)), given)
    _store_rows(given, d_rows, first, count)


@kernel(includes=_INCLUDES)
def _share_out(
    d_blends: np.ndarray, corners: np.ndarray, barycentric: np.ndarray, chosen: np.ndarray, d_carriers: np.ndarray
) -> None:
    """On one thread, so that the sums do not depend on the thread count."""
    for row in range(len(chosen)):
        splat, gradient = np.uint64(chosen[row]), load(d_blends, WIDTH * row)
        for k in range(3):
            offset = WIDTH * corners[splat, k]
            store(d_carriers, offset, load(d_carriers, offset) + barycentric[splat, k] * gradient)
