"""Gauss-Newton steps for a sequence of poses and the values that all of them share.

Smoothness ties each value only to itself in the two frames either side, so the system is banded, and its cost is
linear in the number of frames. The shared values are eliminated by their Schur complement.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from scipy.linalg import solveh_banded
from threadpoolctl import ThreadpoolController
from torch import Tensor

from splatar.fit.freedom import Freedom
from splatar.formats.motion import Pose

_LIMIT_PRECISION = 0.02**-2
_PINNED_PRECISION = 1e12
_DAMPING = 1.0
_LONGEST_STEP = 0.5  # radians, metres or expression weights
_blas_pools = cache(ThreadpoolController)


@dataclass
class NormalEquations:
    """J^T J and J^T e for T frames, whose columns are D pose values followed by S shared values."""

    hessians: Tensor  # (T, D + S, D + S)
    gradients: Tensor  # (T, D + S)

    @staticmethod
    def of(jacobian: Tensor, errors: Tensor) -> "NormalEquations":
        """From (T, R, D + S) and (T, R). In float32, a close-up's pixels would round the priors away."""
        jacobian = jacobian.double()
        return NormalEquations(jacobian.mT @ jacobian, (errors[:, None].double() @ jacobian)[:, 0])

    def add(self, other: "NormalEquations") -> "NormalEquations":
        self.hessians += other.hessians
        self.gradients += other.gradients
        return self

    def add_prior(self, precision: Tensor, distance: Tensor) -> None:
        """Penalise a (T, D) `distance` of the pose values with a (D, D) or (T, D, D) precision."""
        size = distance.shape[1]
        self.hessians[:, :size, :size] += precision
        self.gradients[:, :size] += (precision @ distance[..., None])[..., 0]

    def add_limits(self, freedom: Freedom, poses: Pose) -> None:
        values = freedom.read(poses)
        excess = values - values.clamp(*freedom.limits)
        # A value on its limit stays held while the other terms press it outwards.
        pressed = values - 0.01 * self.gradients[:, : values.shape[1]].sign()
        held = (pressed != pressed.clamp(*freedom.limits)) | (excess.abs() > 0.01)
        self.add_prior(torch.diag_embed(held * _LIMIT_PRECISION), excess)


def solve_sequence(
    equations: NormalEquations,
    freedom: Freedom,
    poses: Pose,
    times: Tensor,  # (T,) seconds
    pinned: Tensor,  # (T,) frames that stay as they are
    shared_prior: NormalEquations | None = None,  # of one row, over the S shared values
) -> tuple[Tensor, Tensor]:
    """The (T, D) step of the poses and the (S,) step of the shared values."""
    count, size = len(poses), len(freedom.values)
    hessians, gradients = equations.hessians, equations.gradients
    bands, smoothing = _smoothness(freedom, poses, times)
    bands[0] += (pinned[:, None] * _PINNED_PRECISION) + _DAMPING

    # LAPACK's lower banded form, transposed: entry [t, i, k] is the matrix's k-th below the diagonal in column (t, i).
    banded = torch.zeros(count, size, 2 * size + 1, dtype=torch.float64)
    for column in range(size):
        banded[:, column, : size - column] = hessians[:, column, column:size]
    banded[..., ::size] += bands.permute(1, 2, 0)
    coupling = hessians[:, :size, size:].flatten(0, 1)
    targets = torch.cat([(gradients[:, :size] + smoothing).view(-1, 1), coupling], 1)
    matrix = banded.flatten(0, 1).numpy().T[: count * size]
    # SciPy's own pool of threads would fight torch's, which keep spinning, and take ten times as long.
    with _blas_pools().limit(limits=1, user_api="blas"):
        solved = solveh_banded(matrix, np.asfortranarray(targets), lower=True, overwrite_ab=True, check_finite=False)
    step, responses = -torch.from_numpy(solved[:, 0]), torch.from_numpy(solved[:, 1:])

    shared_step = step.new_zeros(0)
    if shared_prior is not None:
        hessian = hessians[:, size:, size:].sum(0) + shared_prior.hessians[0] - coupling.T @ responses
        gradient = gradients[:, size:].sum(0) + shared_prior.gradients[0] + coupling.T @ step
        shared_step = -torch.linalg.solve(hessian, gradient)
        step = step - responses @ shared_step
    return step.view(count, size).float().clamp(-_LONGEST_STEP, _LONGEST_STEP), shared_step.float()


def _smoothness(freedom: Freedom, poses: Pose, times: Tensor) -> tuple[Tensor, Tensor]:
    """Robust penalties on velocity and acceleration.

    Returns their Hessian, as (3, T, D) entries between a frame and the 0th, 1st and 2nd after it, and their
    (T, D) gradient.
    """
    count, size = len(poses), len(freedom.values)
    bands = torch.zeros(3, count, size, dtype=torch.float64)
    gradient = torch.zeros(count, size, dtype=torch.float64)
    if count < 2:
        return bands, gradient
    gaps = times.diff().double()[:, None]
    velocities = freedom.difference(poses[1:], poses[:-1]) / gaps
    slopes = torch.stack([-1 / gaps, 1 / gaps])  # (2, T - 1, 1)
    bends = F.pad(slopes[:, 1:], (0, 0, 0, 0, 1, 0)) - F.pad(slopes[:, :-1], (0, 0, 0, 0, 0, 1))
    for stencil, change, variance in (
        (slopes, velocities, freedom.wander**2 / gaps),
        (bends, velocities.diff(dim=0), freedom.agility**2 * (gaps[1:] + gaps[:-1]) / 2),
    ):
        # Huber-like: a quick movement that the evidence demands costs linearly.
        weights = 1 / (variance * (1 + change**2 / variance).sqrt())
        for i, first in enumerate(stencil):
            gradient[i : i + len(change)] += first * weights * change
            for j, second in enumerate(stencil[i:]):
                bands[j, i : i + len(change)] += first * weights * second
    return bands, gradient
