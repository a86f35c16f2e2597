"""Linear blend skinning that visits only each vertex's own few bones."""

from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.autograd.function import once_differentiable

from splatar.avatar.kernels import arrays
from splatar.render.threads import kernel


class SparseSkinning(torch.autograd.Function):
    """`body.rig.skin` for (V, 3) points, and bones given as (B, 3, 3) turns, with no gradient, and (B, 3) shifts."""

    @staticmethod
    def forward(ctx: Any, points: Tensor, weights: sparse.csr_array, turns: Tensor, shifts: Tensor) -> Tensor:
        ctx.bones = weights.indptr, weights.indices, weights.data, *arrays(turns)
        return torch.from_numpy(_skin(*ctx.bones, *arrays(shifts, points)))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_posed: Tensor) -> tuple[Tensor | None, ...]:
        d_points, d_shifts = map(torch.from_numpy, _skin_backward(*ctx.bones, *arrays(d_posed)))
        return d_points, None, None, d_shifts


@kernel
def _skin(
    starts: np.ndarray,
    bones: np.ndarray,
    weights: np.ndarray,
    turns: np.ndarray,
    shifts: np.ndarray,
    points: np.ndarray,
) -> np.ndarray:
    posed = np.zeros_like(points)
    for vertex in range(len(points)):
        x, y, z = points[vertex, 0], points[vertex, 1], points[vertex, 2]
        for entry in range(np.uint64(starts[vertex]), np.uint64(starts[vertex + 1])):
            bone = np.uint32(bones[entry])
            for k in range(3):
                moved = turns[bone, k, 0] * x + turns[bone, k, 1] * y + turns[bone, k, 2] * z + shifts[bone, k]
                posed[vertex, k] += weights[entry] * moved
    return posed


@kernel
def _skin_backward(
    starts: np.ndarray, bones: np.ndarray, weights: np.ndarray, turns: np.ndarray, d_posed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    d_points, d_shifts = np.zeros_like(d_posed), np.zeros((len(turns), 3), np.float32)
    for vertex in range(len(d_posed)):
        for entry in range(np.uint64(starts[vertex]), np.uint64(starts[vertex + 1])):
            bone, weight = np.uint32(bones[entry]), weights[entry]
            x, y, z = weight * d_posed[vertex, 0], weight * d_posed[vertex, 1], weight * d_posed[vertex, 2]
            for k in range(3):
                d_points[vertex, k] += turns[bone, 0, k] * x + turns[bone, 1, k] * y + turns[bone, 2, k] * z
                d_shifts[bone, k] += weight * d_posed[vertex, k]
    return d_points, d_shifts
