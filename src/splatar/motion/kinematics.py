"""Where a body's joints and surface are, over a whole motion."""

from collections.abc import Callable
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.body.model import BodyModel
from splatar.body.rig import skin
from splatar.formats.motion import Pose
from splatar.formats.skeleton import JOINT_COUNT, JOINT_PARENTS
from splatar.geometry.rotations import rotation_matrices

_CHUNK = 64  # poses at a time


def _measured(body: BodyModel, poses: Pose, measure: Callable[[Tensor, slice], Tensor]) -> Tensor:
    """(T, ...) from the (t, B, 3, 4) bone transforms of a few rows at a time."""
    results = torch.empty(0)
    for start in range(0, len(poses), _CHUNK):
        rows = slice(start, start + _CHUNK)
        some = measure(body.rig.bone_transforms(body.joints, poses[rows]), rows)
        if start == 0:  # Small results that were kept apart would pin the large temporaries' memory.
            results = some.new_empty(len(poses), *some.shape[1:])
        results[rows] = some
    return results


def joint_positions(body: BodyModel, poses: Pose) -> Tensor:
    """(T, 55, 3) world metres."""
    joints = F.pad(body.joints, (0, 1), value=1.0)[..., None]
    return _measured(body, poses, lambda transforms, _: (transforms @ joints)[:, :JOINT_COUNT, :, 0])


def zero_pose_joints(body: BodyModel) -> Tensor:
    """(55, 3)."""
    return joint_positions(body, replace(body.rig.at_rest(), rotations=torch.zeros(JOINT_COUNT, 3))[None])[0]


def over_surface(body: BodyModel, poses: Pose, vertices: Tensor, measure: Callable[[Tensor, slice], Tensor]) -> Tensor:
    """(T, ...): `measure` of the (t, P, 3) places of the numbered vertices, expressions aside, and of their rows."""
    points, weights = body.template[vertices], body.weights[vertices]
    return _measured(body, poses, lambda transforms, rows: measure(skin(points, weights, transforms), rows))


def outermost(body: BodyModel, among: Tensor | None = None) -> Tensor:
    """The numbers of a few hundred vertices that bound the (V,) `among` in any pose: each bone's extremes."""
    steps = torch.tensor([-1.0, 0.0, 1.0])
    directions = torch.cartesian_prod(steps, steps, steps)
    reach = body.template @ directions[directions.abs().sum(1) % 2 == 1].T  # to a cube's faces and corners
    bones = body.weights.argmax(1)
    if among is not None:
        bones = bones.masked_fill(~among, -1)
    groups = [(bones == bone).nonzero()[:, 0] for bone in bones.unique().tolist() if bone >= 0]
    return torch.cat([group[reach[group].argmax(0)] for group in groups]).unique()


def orientation(rotations: Tensor, joint: int) -> Tensor:
    """(..., 3, 3): how a joint is turned in the world, given (..., 55, 3) rotations."""
    turn, parent = rotation_matrices(rotations[..., joint, :]), JOINT_PARENTS[joint]
    return turn if parent < 0 else orientation(rotations, parent) @ turn


def moves(poses: Pose, joints: list[int]) -> bool:
    """Whether any of the joints ever turns."""
    return bool((poses.rotations[:, joints] - poses.rotations[:1, joints]).abs().max() > 1e-3)
