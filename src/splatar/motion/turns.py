"""Rotations as (..., 3, 3) matrices."""

import torch
import torch.nn.functional as F
from scipy.spatial.transform import Rotation
from torch import Tensor

from splatar.geometry.rotations import rotation_matrices, rotation_vectors


def from_euler(order: str, angles: Tensor) -> Tensor:
    """Capitals in `order` turn about the moving axes."""
    return torch.from_numpy(Rotation.from_euler(order, angles.numpy()).as_matrix()).float()


def between(first: Tensor, second: Tensor, share: Tensor | float) -> Tensor:
    """A (..., 1) share of the shortest way from one to the other."""
    return first @ rotation_matrices(share * rotation_vectors(first.mT @ second))


def angle_between(first: Tensor, second: Tensor) -> Tensor:
    return rotation_vectors(first.mT @ second).norm(dim=-1)


def mean_turn(turns: Tensor) -> Tensor:
    """Over the first dimension."""
    return torch.from_numpy(Rotation.from_matrix(turns.numpy(), assume_valid=True).mean(axis=0).as_matrix()).float()


def frame(first: Tensor, second: Tensor) -> Tensor:
    """The rotation whose first column lies along `first`, and whose second is nearest to `second`."""
    first, third = F.normalize(first, dim=-1), F.normalize(torch.linalg.cross(first, second), dim=-1)
    return torch.stack([first, torch.linalg.cross(third, first), third], -1)


def swing(start: Tensor, end: Tensor, share: float = 1.0) -> Tensor:
    """A share of the least rotation from one direction to the other."""
    start, end = torch.broadcast_tensors(F.normalize(start, dim=-1), F.normalize(end, dim=-1))
    axis = torch.linalg.cross(start, end)
    angle = torch.atan2(axis.norm(dim=-1), (start * end).sum(-1))
    return rotation_matrices(share * angle[..., None] * F.normalize(axis, dim=-1))
