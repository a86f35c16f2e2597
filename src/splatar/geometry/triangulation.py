"""Where the rays of several cameras meet."""

import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.geometry.cameras import CameraPath

_LEAST_SPREAD = 0.004  # the mean square sine of the rays' angles to their mean; two rays 7 degrees apart


def rays(cameras: CameraPath, pixels: Tensor) -> tuple[Tensor, Tensor]:
    """The (T, 1, 3) origins and (T, L, 3) unit directions, in the world, of (T, L, 2) pixels."""
    K = cameras.K[:, None]
    slopes = (pixels - K[..., :2, 2]) / K.diagonal(dim1=-2, dim2=-1)[..., :2]
    directions = F.normalize(F.pad(slopes, (0, 1), value=1.0), dim=-1)
    return cameras.to_world(-cameras.viewmats[:, None, :3, 3]), cameras.to_world(directions)


def meeting_points(origins: Tensor, directions: Tensor, weights: Tensor, groups: Tensor) -> tuple[Tensor, Tensor]:
    """For (N, ..., 3) rays with (N, ...) weights in (N,) numbered groups: the (G, ..., 3) points nearest to each
    group's rays, and (G, ...) whether those are far enough from parallel for that to be sure."""
    identity, directions = torch.eye(3).to(origins).double(), directions.double()
    across = weights[..., None, None] * (identity - directions[..., None] * directions[..., None, :])
    normal, target = (
        terms.new_zeros(int(groups.max()) + 1, *terms.shape[1:]).index_add_(0, groups, terms)
        for terms in (across, across @ origins.double()[..., None])
    )
    spreads = torch.linalg.eigvalsh(normal)
    points = torch.linalg.solve(normal + 1e-12 * identity, target)[..., 0]
    return points.to(origins), spreads[..., 0] > _LEAST_SPREAD * spreads[..., 2] + 1e-9
