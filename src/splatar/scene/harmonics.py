"""Real spherical harmonics up to degree 3, in the order and with the signs of 3D Gaussian Splatting."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.formats.ply import SH_CONSTANT


def _norm(numerator: float, denominator: float) -> float:
    return math.sqrt(numerator / (denominator * math.pi))


def basis(directions: Tensor, count: int) -> Tensor:
    """(N, count) values of the first 1, 4, 9 or 16 harmonics in (N, 3) unit directions."""
    x, y, z = directions.T.contiguous()
    values = [torch.full_like(x, SH_CONSTANT)]
    if count > 1:
        values += [-_norm(3, 4) * y, _norm(3, 4) * z, -_norm(3, 4) * x]
    if count > 4:
        xx, yy, zz, xy = x * x, y * y, z * z, x * y
        values += [_norm(15, 4) * xy, -_norm(15, 4) * y * z, _norm(5, 16) * (3 * zz - 1)]
        values += [-_norm(15, 4) * x * z, _norm(15, 16) * (xx - yy)]
    if count > 9:
        values += [-_norm(35, 32) * y * (3 * xx - yy), _norm(105, 4) * xy * z, -_norm(21, 32) * y * (5 * zz - 1)]
        values += [_norm(7, 16) * z * (5 * zz - 3), -_norm(21, 32) * x * (5 * zz - 1)]
        values += [_norm(105, 16) * z * (xx - yy), -_norm(35, 32) * x * (xx - 3 * yy)]
    return torch.stack(values, 1)


def colors_from(eye: Tensor, means: Tensor, harmonics: Tensor) -> Tensor:
    """(N, 3) colours of splats with (N, K, 3) `harmonics`, seen from the (3,) `eye`."""
    if harmonics.shape[1] == 1:
        return (SH_CONSTANT * harmonics[:, 0] + 0.5).clamp(min=0)
    weights = basis(F.normalize(means.detach() - eye.detach(), dim=1), harmonics.shape[1])
    return ((weights[..., None] * harmonics).sum(1) + 0.5).clamp(min=0)
