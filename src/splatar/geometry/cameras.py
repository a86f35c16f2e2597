"""Pinhole cameras in OpenCV's convention: x right, y down, z forward, pixel centres at +0.5."""

from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.formats.cameras import Cameras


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

    def to(self, device: torch.device | str) -> "Camera":
        return replace(self, viewmat=self.viewmat.to(device), K=self.K.to(device))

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


@dataclass(frozen=True)
class CameraPath:
    """A camera for each of T views."""

    viewmats: Tensor  # (T, 4, 4)
    K: Tensor  # (T, 3, 3)
    width: int
    height: int

    @staticmethod
    def of(cameras: Cameras) -> "CameraPath":
        viewmats, K = (torch.tensor([getattr(view, name) for view in cameras.views]) for name in ("viewmat", "K"))
        return CameraPath(viewmats, K, cameras.width, cameras.height)

    def written_into(self, cameras: Cameras) -> Cameras:
        views = [
            view.model_dump() | {"viewmat": viewmat.tolist(), "K": K.tolist()}
            for view, viewmat, K in zip(cameras.views, self.viewmats, self.K, strict=True)
        ]
        return Cameras.model_validate(cameras.model_dump() | {"views": views})

    def __getitem__(self, view: int) -> Camera:
        return Camera(self.viewmats[view], self.K[view], self.width, self.height)

    def select(self, views: slice | Tensor | list[int]) -> "CameraPath":
        return replace(self, viewmats=self.viewmats[views], K=self.K[views])

    def zoomed(self, factor: float) -> "CameraPath":
        return replace(self, K=self.K * self.K.new_tensor([factor, factor, 1]))

    def to_camera(self, points: Tensor) -> Tensor:
        """(T, P, 3) world points in each view's own camera space."""
        return transform(self.viewmats, points)

    def to_world(self, directions: Tensor) -> Tensor:
        """(T, P, 3) camera-space directions in the world's axes."""
        return directions @ self.viewmats[:, :3, :3]
