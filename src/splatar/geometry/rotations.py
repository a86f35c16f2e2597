"""Rotations in the few tensor operations that an optimisation step can afford."""

import torch
from torch import Tensor

# Row k is the flattened cross-product matrix of the k-th axis.
_GENERATORS = ((0, 0, 0, 0, 0, -1, 0, 1, 0), (0, 0, 1, 0, 0, 0, -1, 0, 0), (0, -1, 0, 1, 0, 0, 0, 0, 0))


def _angles(rotvecs: Tensor) -> Tensor:
    return (rotvecs.square().sum(-1) + 1e-12).sqrt()


def rotation_matrices(rotvecs: Tensor) -> Tensor:
    """Rodrigues' formula: (..., 3) axis-angle to (..., 3, 3), with finite gradients at zero."""
    angles = _angles(rotvecs)[..., None]
    axes = rotvecs / angles
    cosines = angles.cos()[..., None]
    skew = ((axes * angles.sin()) @ rotvecs.new_tensor(_GENERATORS)).unflatten(-1, (3, 3))
    identity = torch.eye(3, dtype=rotvecs.dtype, device=rotvecs.device)
    return cosines * identity + skew + (1 - cosines) * axes[..., None] * axes[..., None, :]


def twist_angles(rotvecs: Tensor, axes: Tensor) -> Tensor:
    """The (...,) angle by which (..., 3) rotations turn about unit `axes`, their swing aside."""
    angles = _angles(rotvecs)
    return 2 * torch.atan2((rotvecs * axes).sum(-1) * (angles / 2).sin() / angles, (angles / 2).cos())
