"""The rotation, shift and scale that lay one set of points on another (Umeyama, 1991)."""

from typing import NamedTuple

import torch
from torch import Tensor


class Similarity(NamedTuple):
    turn: Tensor  # (..., 3, 3)
    shift: Tensor  # (..., 3)
    scale: Tensor  # (...,)

    def apply(self, points: Tensor) -> Tensor:
        """To (..., N, 3) points."""
        return self.scale[..., None, None] * points @ self.turn.mT + self.shift[..., None, :]


def nearest_rotations(matrices: Tensor) -> Tensor:
    """Of any (..., 3, 3) matrices; never a reflection."""
    left, _, right = torch.linalg.svd(matrices)
    handedness = torch.linalg.det(left @ right).sign()[..., None, None]
    return torch.cat([left[..., :2], left[..., 2:] * handedness], -1) @ right


def fit_similarity(points: Tensor, targets: Tensor, weights: Tensor | None = None) -> Similarity:
    """Least squares over (..., N, 3) pairs with (..., N) weights. Its `turn` is also the best without scaling."""
    shares = (torch.ones_like(points[..., 0]) if weights is None else weights)[..., None]
    shares = shares / shares.sum(-2, keepdim=True)
    centre, target_centre = (shares * points).sum(-2, keepdim=True), (shares * targets).sum(-2, keepdim=True)
    spread = points - centre
    covariance = (targets - target_centre).mT @ (shares * spread)
    turn = nearest_rotations(covariance)
    scale = (turn * covariance).sum((-2, -1)) / (shares * spread.square()).sum((-2, -1))
    return Similarity(turn, (target_centre - scale[..., None, None] * centre @ turn.mT)[..., 0, :], scale)
