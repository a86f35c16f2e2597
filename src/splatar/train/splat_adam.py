"""Adam for the splats' own level, with its regularisers folded in. Only splats that the view shows move.

Lengths are measured in each splat's own size, so one rate and one weight serve a fingertip and a trouser leg.
"""

import numpy as np
import torch
from numba import prange
from torch import Tensor, nn

from splatar.avatar.layout import SplatLayout, X
from splatar.avatar.rows import AXES, COLOR, OFFSET, OPACITY, WIDTH
from splatar.render.cpu import lanes, machine, memory
from splatar.render.cpu.lanes import Lanes, any_lane, full, sqrt, where
from splatar.render.cpu.machine import inline
from splatar.render.cpu.memory import load, store
from splatar.render.threads import kernel

_MOMENTUM, _MEMORY = 0.8, 0.99
_EPSILON = X("EPS", 0.02)  # gradients well below this, from splats that barely show, take small steps
_INCLUDES = (lanes, machine, memory)


def per_number(offset: float, opacity: float, color: float, axes: float) -> Tensor:
    row = torch.empty(WIDTH)
    row[OFFSET], row[OPACITY], row[COLOR], row[AXES] = offset, opacity, color, axes
    return row


_RATES = per_number(offset=X("LO", 0.02), opacity=X("LA", 0.01), color=X("LC", 0.01), axes=X("LX", 0.015))
_PULL = per_number(offset=X("PO", 0.002), opacity=X("PA", 0.003), color=X("PC", 0.01), axes=X("PX", 0.01))  # towards the start
_IS_LENGTH = per_number(offset=1, opacity=0, color=0, axes=1)
_RANGE = per_number(offset=X("RO", 3), opacity=X("RA", 0.7), color=1, axes=X("RX", 0.6))  # from the start


class SplatAdam(nn.Module):
    moments: Tensor  # (N, 2, 16)
    visits: Tensor  # (N,)

    def __init__(self, layout: SplatLayout, smoothing: Tensor) -> None:
        """`smoothing` (N, 16) weighs the difference between a splat's change and its neighbours' mean change."""
        super().__init__()
        self.layout, self.smoothing = layout, smoothing
        self.graph = layout.neighbours.indptr.astype(np.int32), layout.neighbours.indices.astype(np.int32)
        self.register_buffer("moments", torch.zeros(len(layout.rows), 2, WIDTH))
        self.register_buffer("changes", torch.zeros_like(layout.rows))
        self.register_buffer("visits", torch.zeros(len(layout.rows)))

    def step(self, rows: Tensor, chosen: Tensor, gradients: Tensor, rate: float) -> None:
        """Move the `chosen` (M,) of all `rows` (N, 16) against their (M, 16) `gradients`, which are used up."""
        shared = [tensor.numpy() for tensor in (chosen, gradients, self.changes, self.layout.sizes, _IS_LENGTH)]
        _regularize(*shared, *self.graph, self.smoothing.numpy(), _PULL.numpy())
        tensors = rows, self.layout.rows, self.moments, self.visits, rate * _RATES, _RANGE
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
    is_length: np.ndarray,
    starts: np.ndarray,
    neighbours: np.ndarray,
    smoothing: np.ndarray,
    pull: np.ndarray,
) -> None:
    for row in prange(len(chosen)):
        splat, gradient = chosen[row], load(gradients, WIDTH * np.int64(row))
        if _moves(gradient):
            around, change = full(0), load(changes, WIDTH * splat)
            for edge in range(starts[splat], starts[splat + 1]):
                around += load(changes, WIDTH * neighbours[edge])
            laplacian = change - around * (1 / (starts[splat + 1] - starts[splat]))
            gradient *= where(load(is_length, 0) > 0, sizes[splat], 1)
            gradient += load(smoothing, WIDTH * splat) * laplacian + load(pull, 0) * change
            store(gradients, WIDTH * np.int64(row), gradient)


@kernel(parallel=True, includes=_INCLUDES)
def _update(
    chosen: np.ndarray,
    gradients: np.ndarray,
    changes: np.ndarray,
    sizes: np.ndarray,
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
            change = _clamp(change, 0 - load(reach, 0), load(reach, 0))
            first, lengths = load(first_rows, at), load(is_length, 0) > 0
            change = where(lengths, change, _clamp(change, 0 - first, 1 - first))
            store(changes, at, change)
            store(rows, at, first + change * where(lengths, sizes[splat], 1))
