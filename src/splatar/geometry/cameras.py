"""Pinhole cameras in OpenCV's convention: x right, y down, z forward, pixel centres at +0.5."""

from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor


@dataclass(frozen=True)
class Camera:
    viewmat: Tensor  # (4, 4) world to camera
    K: Tensor  # (3, 3) pixels
    width: int
    height: int

    @property
    def position(self) -> Tensor:
        """(3,) world metres."""
        return -self.viewmat[:3, 3] @ self.viewmat[:3, :3]

    def project(self, points: Tensor) -> Tensor:
        """(..., 3) world metres to (..., 2) pixels."""
        return project(transform(self.viewmat, points), self.K)

    def cropped(self, left: int, top: int, width: int, height: int) -> "Camera":
        K = self.K.clone()
        K[:2, 2] -= K.new_tensor([left, top])
        return replace(self, K=K, width=width, height=height)

    def resized(self, width: int, height: int) -> "Camera":
        factors = self.K.new_tensor([[width / self.width], [height / self.height], [1.0]])
        return replace(self, K=self.K * factors, width=width, height=height)


def intrinsics(focal: float, width: int, height: int) -> Tensor:
    """(3, 3) for square pixels and a centred principal point."""
    return torch.tensor([[focal, 0, width / 2], [0, focal, height / 2], [0, 0, 1]])


def look_at(eye: Tensor, target: Tensor) -> Tensor:
    """The (4, 4) view matrix of a camera at `eye` that faces `target`, with the world's +y up."""
    forward = F.normalize(target - eye, dim=0)
    right = F.normalize(torch.linalg.cross(forward, eye.new_tensor([0, 1, 0])), dim=0)
    viewmat = torch.eye(4, dtype=eye.dtype, device=eye.device)
    viewmat[:3, :3] = torch.stack([right, torch.linalg.cross(forward, right), forward])
    viewmat[:3, 3] = -viewmat[:3, :3] @ eye
    return viewmat


def transform(matrix: Tensor, points: Tensor) -> Tensor:
    """Apply (..., 3 or 4, 4) affine maps to (..., P, 3) points."""
    return points @ matrix[..., :3, :3].mT + matrix[..., None, :3, 3]


def project(points: Tensor, K: Tensor) -> Tensor:
    """(..., P, 3) camera-space points and (..., 3, 3) intrinsics to (..., P, 2) pixels."""
    rays = points[..., :2] / points[..., 2:].clamp(min=1e-2)
    return rays * K.diagonal(dim1=-2, dim2=-1)[..., None, :2] + K[..., None, :2, 2]
