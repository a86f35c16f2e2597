"""Splatting in plain torch: the definition that the fast back ends are tested against.

It runs in any precision and on any device, slowly.
"""

import torch
from torch import Tensor

from splatar.geometry.rotations import quaternion_matrices
from splatar.render.conventions import GUARD_BAND, LOW_PASS, MAX_ALPHA, MIN_ALPHA, MIN_TRANSMITTANCE, NEAR

_TILE = 32  # pixels a side; tiles only bound the memory used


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
    order = drawn_in_order(means, shapes, opacities, colors, projection)
    centres, covariances = project(means[order], axes_of(shapes[order]), projection, width, height)
    blurred = _blurred(covariances)
    opacities = opacities[order] * fade(covariances) if antialias else opacities[order]

    layers = torch.cat([colors[order].to(means), means.new_ones(len(order), 1)], dim=1)  # alpha is a channel of ones

    # Farther than this along x or y, a splat is fainter than MIN_ALPHA.
    reach = (2 * (opacities[:, None] / MIN_ALPHA).log() * blurred.diagonal(dim1=1, dim2=2)).sqrt()

    def draw(pixels: Tensor) -> Tensor:
        near = ((centres + reach >= pixels[0, 0]) & (centres - reach <= pixels[-1, -1])).all(1)
        offsets = pixels.flatten(0, 1) - centres[near, None]  # (N, pixels, 2)
        distances = (offsets @ blurred[near].inverse() * offsets).sum(-1)
        alphas = (opacities[near, None] * torch.exp(-distances / 2)).clamp(max=MAX_ALPHA)
        alphas = alphas.where(alphas >= MIN_ALPHA, 0)
        after = torch.cumprod(1 - alphas, dim=0)
        weights = (alphas * after / (1 - alphas)).where(after > MIN_TRANSMITTANCE, 0)
        return (weights.T @ layers[near]).unflatten(0, pixels.shape[:2])

    grid = torch.stack(torch.meshgrid(torch.arange(width), torch.arange(height), indexing="xy"), -1).to(means) + 0.5
    result = torch.cat([torch.cat([draw(tile) for tile in band.split(_TILE, 1)], 1) for band in grid.split(_TILE)])
    return result[..., :-1], result[..., -1]


def drawn_in_order(means: Tensor, shapes: Tensor, opacities: Tensor, colors: Tensor, projection: Tensor) -> Tensor:
    """The indices of the finite splats beyond the near plane, front to back."""
    points = means.detach() @ projection[:, :3].T + projection[:, 3]
    values = torch.cat([points, axes_of(shapes).flatten(1), opacities[:, None], colors], dim=1)
    order = points[:, 2].argsort(stable=True)
    return order[(values.isfinite().all(1) & (points[:, 2] >= NEAR))[order]]


def axes_of(shapes: Tensor) -> Tensor:
    """(N, 3, 3), whose columns are each splat's axes."""
    if shapes.shape[1] == 1:
        return shapes[..., None] * torch.eye(3).to(shapes)
    if shapes.shape[1] == 7:
        return quaternion_matrices(shapes[:, :4]) * shapes[:, None, 4:]
    return shapes.unflatten(1, (3, 3))


def project(means: Tensor, axes: Tensor, projection: Tensor, width: int, height: int) -> tuple[Tensor, Tensor]:
    """Centres (N, 2) and covariances (N, 2, 2) in pixels, to first order (EWA splatting)."""
    points = means @ projection[:, :3].T + projection[:, 3]
    centres = points[:, :2] / points[:, 2:]
    size = means.new_tensor([width, height])
    guarded = centres.clamp(-GUARD_BAND * size, (1 + GUARD_BAND) * size)
    jacobians = (projection[:2, :3] - guarded[..., None] * projection[2, :3]) / points[:, 2:, None]
    footprints = jacobians @ axes.to(means)
    return centres, footprints @ footprints.mT


def fade(covariances: Tensor) -> Tensor:
    """(N,) the ratio of the areas before and after the low-pass filter."""
    return (_det(covariances) / _det(_blurred(covariances))).clamp(min=1e-20).sqrt()


def _blurred(covariances: Tensor) -> Tensor:
    return covariances + LOW_PASS * torch.eye(2).to(covariances)


def _det(matrices: Tensor) -> Tensor:
    return matrices[:, 0, 0] * matrices[:, 1, 1] - matrices[:, 0, 1] * matrices[:, 1, 0]
