"""Splatting in plain torch: the definition that the fast back ends are tested against.

Every splat is evaluated at every pixel, so this is for small scenes.
"""

import roma
import torch
from torch import Tensor

from splatar.render.conventions import GUARD_BAND, LOW_PASS, MAX_ALPHA, MIN_ALPHA, MIN_TRANSMITTANCE, NEAR


def render(
    means: Tensor,
    shapes: Tensor,
    opacities: Tensor,
    colors: Tensor,
    projection: Tensor,
    width: int,
    height: int,
    antialias: bool,
) -> tuple[Tensor, Tensor]:
    """The image (H, W, C) and alpha (H, W). `splats.py` describes the arguments."""
    points = means.detach() @ projection[:, :3].T + projection[:, 3]
    values = torch.cat([points, _axes(shapes).flatten(1), opacities[:, None], colors], dim=1)
    order = points[:, 2].argsort(stable=True)
    order = order[(values.isfinite().all(1) & (points[:, 2] >= NEAR))[order]]

    centres, covariances = _project(means[order], _axes(shapes[order]), projection, width, height)
    blurred = covariances + LOW_PASS * torch.eye(2).to(means)
    opacities = opacities[order]
    if antialias:
        opacities = opacities * (_det(covariances) / _det(blurred)).clamp(min=1e-20).sqrt()

    pixels = torch.cartesian_prod(torch.arange(height), torch.arange(width)).flip(1).to(means) + 0.5
    offsets = pixels - centres[:, None]  # (N, H W, 2)
    distances = (offsets @ blurred.inverse() * offsets).sum(-1)
    alphas = (opacities[:, None] * torch.exp(-distances / 2)).clamp(max=MAX_ALPHA)
    alphas = alphas.where(alphas >= MIN_ALPHA, 0)
    after = torch.cumprod(1 - alphas, dim=0)
    weights = (alphas * after / (1 - alphas)).where(after > MIN_TRANSMITTANCE, 0)
    image = weights.T @ colors[order].to(means)
    return image.unflatten(0, (height, width)), weights.sum(0).view(height, width)


def _axes(shapes: Tensor) -> Tensor:
    if shapes.shape[1] == 1:
        return shapes[..., None] * torch.eye(3).to(shapes)
    if shapes.shape[1] == 7:
        quats = roma.quat_normalize(roma.quat_wxyz_to_xyzw(shapes[:, :4]))
        rotations: Tensor = roma.unitquat_to_rotmat(quats)
        return rotations * shapes[:, None, 4:]
    return shapes.unflatten(1, (3, 3))


def _project(means: Tensor, axes: Tensor, projection: Tensor, width: int, height: int) -> tuple[Tensor, Tensor]:
    """Centres (N, 2) and covariances (N, 2, 2) in pixels, to first order (EWA splatting)."""
    points = means @ projection[:, :3].T + projection[:, 3]
    centres = points[:, :2] / points[:, 2:]
    size = means.new_tensor([width, height])
    guarded = centres.clamp(-GUARD_BAND * size, (1 + GUARD_BAND) * size)
    jacobians = (projection[:2, :3] - guarded[..., None] * projection[2, :3]) / points[:, 2:, None]
    footprints = jacobians @ axes.to(means)
    return centres, footprints @ footprints.mT


def _det(matrices: Tensor) -> Tensor:
    return matrices[:, 0, 0] * matrices[:, 1, 1] - matrices[:, 0, 1] * matrices[:, 1, 0]
