"""Adam for the splats' own level, with its regularisers folded in. Only splats that the view shows move.

Lengths are measured in each splat's own size, so one rate and one weight serve a fingertip and a trouser leg.
"""

import numpy as np
import torch
from numba import prange
from torch import Tensor, nn

from splatar.avatar.layout import SplatLayout
from splatar.avatar.rows import AXES, COLOR, OFFSET, OPACITY, WIDTH
from splatar.render.cpu import lanes, machine, memory
from splatar.render.cpu.lanes import Lanes, any_lane, full, sqrt, where
from splatar.render.cpu.machine import inline
from splatar.render.cpu.memory import load, store
from splatar.render.threads import kernel

_MOMENTUM, _MEMORY = 0.8, 0.99
_EPSILON = 0.02  # gradients well below this, from splats that barely show, take small steps
_INCLUDES = (lanes, machine, memory)


def per_number(offset: float, opacity: float, color: float, axes: float) -> Tensor:
    row = torch.empty(WIDTH)
    row[OFFSET], row[OPACITY], row[COLOR], row[AXES] = offset, opacity, color, axes
    return row


_RATES = per_number(offset=0.02, opacity=0.01, color=0.01, axes=0.015)
_PULL = per_number(offset=0.002, opacity=0.003, color=0.01, axes=0.01)  # towards the start
_IS_COLOR = per_number(offset=0, opacity=0, color=1, axes=0)
_IS_LENGTH = per_number(offset=1, opacity=0, color=0, axes=1)


class SplatAdam(nn.Module):
    moments: Tensor  # (N, 2, 16)
    changes: Tensor  # (N, 16) since the start
    visits: Tensor  # (N,)

    def __init__(self, layout: SplatLayout, smoothing: Tensor, reach: Tensor) -> None:
        """Both (V, 16), for the splats nearest to each mesh vertex.

        `smoothing` weighs the Laplacian of the splats' changes, and no change may exceed `reach`.
        """
        super().__init__()
        self.layout, self.smoothing, self.reach = layout, smoothing, reach
        self.vertices = layout.binding.corners[:, 0].contiguous()
        self.graph = layout.neighbours.indptr.astype(np.int32), layout.neighbours.indices.astype(np.int32)
        self.register_buffer("moments", torch.zeros(len(layout.rows), 2, WIDTH))
        self.register_buffer("changes", torch.zeros_like(layout.rows))
        self.register_buffer("visits", torch.zeros(len(layout.rows)))

    def step(self, rows: Tensor, chosen: Tensor, gradients: Tensor, clarity: Tensor, rate: Tensor) -> None:
        """Move the `chosen` (M,) of all `rows` (N, 16) against their (M, 16) `gradients`, which are used up.

        `clarity` (V,) says how far this view's colours can be trusted at each mesh vertex.
        """
        shared = [
            tensor.numpy() for tensor in (chosen, gradients, self.changes, self.layout.sizes, self.vertices, _IS_LENGTH)
        ]
        _regularize(*shared, *self.graph, *(tensor.numpy() for tensor in (self.smoothing, _PULL, clarity, _IS_COLOR)))
        tensors = rows, self.layout.rows, self.moments, self.visits, rate * _RATES, self.reach
        _update(*shared, *(tensor.numpy() for tensor in tensors))


@inline
def _moves(gradient: Lanes) -> bool:
    return any_lane(gradient * gradient > 0)


@inline
def _clamp(values: Lanes, low: Lanes, high: Lanes) -> Lanes:
    return where(values > high, high, where(values < low, low, values))


@kernel(parallel=True, includes=_INCLUDES)
def _regularize(
    chosen: np.ndarray,
    gradients: np.ndarray,
    changes: np.ndarray,
    sizes: np.ndarray,
    vertices: np.ndarray,
    is_length: np.ndarray,
    starts: np.ndarray,
    neighbours: np.ndarray,
    smoothing: np.ndarray,
    pull: np.ndarray,
    clarity: np.ndarray,
    is_color: np.ndarray,
) -> None:
    for row in prange(len(chosen)):
        splat, gradient = chosen[row], load(gradients, WIDTH * np.int64(row))
        if _moves(gradient):
            around, change = full(0), load(changes, WIDTH * splat)
            for edge in range(starts[splat], starts[splat + 1]):
                around += load(changes, WIDTH * neighbours[edge])
            laplacian = change - around * (1 / (starts[splat + 1] - starts[splat]))
            gradient *= where(
                load(is_length, 0) > 0, sizes[splat], where(load(is_color, 0) > 0, clarity[vertices[splat]], 1)
            )
            gradient += load(smoothing, WIDTH * vertices[splat]) * laplacian + load(pull, 0) * change
            store(gradients, WIDTH * np.int64(row), gradient)


@kernel(parallel=True, includes=_INCLUDES)
def _update(
    chosen: np.ndarray,
    gradients: np.ndarray,
    changes: np.ndarray,
    sizes: np.ndarray,
    vertices: np.ndarray,
    is_length: np.ndarray,
    rows: np.ndarray,
    first_rows: np.ndarray,
    moments: np.ndarray,
    visits: np.ndarray,
    rates: np.ndarray,
    reach: np.ndarray,
) -> None:
    for row in prange(len(chosen)):
        splat, gradient = chosen[row], load(gradients, WIDTH * np.int64(row))
        if _moves(gradient):
            at = WIDTH * splat
            visits[splat] = _MEMORY * visits[splat] + (1 - _MEMORY)  # Adam's bias correction, splat by splat
            mean = _MOMENTUM * load(moments, 2 * at) + (1 - _MOMENTUM) * gradient
            square = _MEMORY * load(moments, 2 * at + WIDTH) + (1 - _MEMORY) * gradient * gradient
            store(moments, 2 * at, mean)
            store(moments, 2 * at + WIDTH, square)
            change = load(changes, at) - load(rates, 0) * mean / (sqrt(square * (1 / visits[splat])) + _EPSILON)
            furthest = load(reach, WIDTH * vertices[splat])
            change = _clamp(change, 0 - furthest, furthest)
            first, lengths = load(first_rows, at), load(is_length, 0) > 0
            change = where(lengths, change, _clamp(change, 0 - first, 1 - first))
            store(changes, at, change)
            store(rows, at, first + change * where(lengths, sizes[splat], 1))
