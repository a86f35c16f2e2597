"""Rotations in the few tensor operations that an optimisation step can afford.

SciPy's run on the CPU alone, and importing roma would add over a second to every stage: it loads torch's compiler.
"""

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
    """(..., 4) wxyz, of any length but zero, to (..., 3, 3)."""
    unit = quats / quats.norm(dim=-1, keepdim=True)
    w, v = unit[..., 0, None, None], unit[..., 1:]
    identity = torch.eye(3, dtype=quats.dtype, device=quats.device)
    return (2 * w * w - 1) * identity + 2 * (w * _skew(v) + v[..., None] * v[..., None, :])


def _quaternion_vectors(quats: Tensor) -> Tensor:
    """(..., 4) wxyz, of any length but zero, to (..., 3) axis-angle of at most half a turn."""
    w, v = torch.where(quats[..., :1] < 0, -quats, quats).split([1, 3], -1)
    length = _angles(v)[..., None]
    return v * (2 * torch.atan2(length, w) / length)


def rotation_vectors(matrices: Tensor) -> Tensor:
    """(..., 3, 3) to (..., 3) axis-angle of at most half a turn."""
    trace = matrices.diagonal(dim1=-2, dim2=-1).sum(-1, keepdim=True)
    axis = (matrices - matrices.mT).roll((1, -1), (-2, -1)).diagonal(dim1=-2, dim2=-1)
    identity = torch.eye(3, dtype=matrices.dtype, device=matrices.device)
    lower = torch.cat([axis[..., None], matrices + matrices.mT + (1 - trace[..., None]) * identity], -1)
    # Each row is a multiple of the quaternion, and the one with the largest diagonal entry is the most exact.
    rows = torch.cat([torch.cat([1 + trace, axis], -1)[..., None, :], lower], -2)
    best = rows.diagonal(dim1=-2, dim2=-1).argmax(-1)
    return _quaternion_vectors(rows.take_along_dim(best[..., None, None], -2)[..., 0, :])


def compose(outer: Tensor, inner: Tensor) -> Tensor:
    """The (..., 3) axis-angle, of at most half a turn, that turns by `inner` and then by `outer`."""
    rotvecs = torch.stack(torch.broadcast_tensors(outer, inner))
    angles = _angles(rotvecs)[..., None]
    (a, b), (u, v) = (angles / 2).cos(), rotvecs * ((angles / 2).sin() / angles)
    w = a * b - (u * v).sum(-1, keepdim=True)
    return _quaternion_vectors(torch.cat([w, a * v + b * u + torch.linalg.cross(u, v)], -1))


def left_jacobians(rotvecs: Tensor) -> Tensor:
    """(..., 3, 3): column k is the angular velocity, in the parent's axes, of a unit change in component k."""
    angles = _angles(rotvecs)
    return _about_axes(rotvecs, angles.sin() / angles, 2 * (angles / 2).sin().square() / angles)


def twist_angles(rotvecs: Tensor, axes: Tensor) -> Tensor:
    """The (...,) angle by which (..., 3) rotations turn about unit `axes`, their swing aside."""
    angles = _angles(rotvecs)
    return 2 * torch.atan2((rotvecs * axes).sum(-1) * (angles / 2).sin() / angles, (angles / 2).cos())
