"""Rotations in the few tensor operations that an optimisation step can afford."""

import torch
from torch import Tensor


def _angles(rotvecs: Tensor) -> Tensor:
    return (rotvecs.square().sum(-1) + 1e-12).sqrt()


def _skew(vectors: Tensor) -> Tensor:
    """Cross-product matrices. Constants written out here would be copied to a GPU in every call."""
    identity = torch.eye(3, dtype=vectors.dtype, device=vectors.device)
    return torch.linalg.cross(*torch.broadcast_tensors(identity, vectors[..., None, :]))


def _about_axes(rotvecs: Tensor, across: Tensor, around: Tensor) -> Tensor:
    """Matrices that keep each axis, scale what lies across it by `across`, and add `around` times its cross product."""
    axes = rotvecs / _angles(rotvecs)[..., None]
    identity = torch.eye(3, dtype=rotvecs.dtype, device=rotvecs.device)
    across = across[..., None, None]
    return across * identity + _skew(axes * around[..., None]) + (1 - across) * axes[..., None] * axes[..., None, :]


def rotation_matrices(rotvecs: Tensor) -> Tensor:
    """Rodrigues' formula: (..., 3) axis-angle to (..., 3, 3), with finite gradients at zero."""
    angles = _angles(rotvecs)
    return _about_axes(rotvecs, angles.cos(), angles.sin())


def quaternion_matrices(quats: Tensor) -> Tensor:
    """(..., 4) wxyz, of any length but zero, to (..., 3, 3). Importing roma would add a second to every start."""
    unit = quats / quats.norm(dim=-1, keepdim=True)
    w, v = unit[..., 0, None, None], unit[..., 1:]
    identity = torch.eye(3, dtype=quats.dtype, device=quats.device)
    return (2 * w * w - 1) * identity + 2 * (w * _skew(v) + v[..., None] * v[..., None, :])


def left_jacobians(rotvecs: Tensor) -> Tensor:
    """(..., 3, 3): column k is the angular velocity, in the parent's axes, of a unit change in component k."""
    angles = _angles(rotvecs)
    return _about_axes(rotvecs, angles.sin() / angles, 2 * (angles / 2).sin().square() / angles)


def twist_angles(rotvecs: Tensor, axes: Tensor) -> Tensor:
    """The (...,) angle by which (..., 3) rotations turn about unit `axes`, their swing aside."""
    angles = _angles(rotvecs)
    return 2 * torch.atan2((rotvecs * axes).sum(-1) * (angles / 2).sin() / angles, (angles / 2).cos())
