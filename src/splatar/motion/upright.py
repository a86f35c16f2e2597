"""Standing a motion up, whatever the axes of its file."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.body.model import BodyModel
from splatar.formats.motion import Pose
from splatar.formats.skeleton import JOINT
from splatar.motion.kinematics import joint_positions, orientation, zero_pose_joints

AXES = {
    f"{sign}{name}": factor * axis
    for sign, factor in (("", 1), ("-", -1))
    for name, axis in zip("yzx", torch.eye(3)[[1, 2, 0]], strict=True)
}
_ANKLES = [JOINT["left_ankle"], JOINT["right_ankle"]]
_MOST_SAMPLES = 500


@dataclass(frozen=True)
class World:
    """What a format says of its axes."""

    up: str = "y"  # the usual axis, which files do not always keep to
    level: bool = False  # whether up is sure to be one of the axes, and not tilted as a camera may be


def nearest_axis(direction: Tensor) -> str:
    return max(AXES, key=lambda name: float(AXES[name] @ direction))


def find_up(body: BodyModel, poses: Pose, world: World) -> Tensor:
    """The (3,) direction along which the body stands, or else the one from which it lies on a floor at zero."""
    poses = poses[:: math.ceil(len(poses) / _MOST_SAMPLES)]
    joints = joint_positions(body, poses)
    stance, rest = (
        some[..., JOINT["neck"], :] - some[..., _ANKLES, :].mean(-2) for some in (joints, zero_pose_joints(body))
    )
    stance -= rest[2] * orientation(poses.rotations, JOINT["pelvis"])[..., 2]  # A neck is not right above the ankles.
    standing = stance.norm(dim=-1) > 0.9 * rest.norm()
    trunk = joints[:, JOINT["neck"]] - joints[:, JOINT["pelvis"]]
    measured = F.normalize((stance[standing] if standing.any() else trunk).sum(0), dim=0)
    nearest = nearest_axis(measured)

    def has_floor(axis: str) -> bool:
        return -0.1 < float((joints @ AXES[axis]).amin(1).median()) < 0.2

    if has_floor(world.up) and (nearest == world.up or (world.level and not has_floor(nearest))):
        return AXES[world.up]
    # Other axes than y and z are up only in a camera's space, which is seldom level. A seated trunk may well lean.
    leeway = math.radians((15 if nearest in ("y", "z") else 4) if standing.any() else 30)
    return AXES[nearest] if world.level or AXES[nearest] @ measured > math.cos(leeway) else measured


def upright_turn(poses: Pose, up: Tensor, *, keep_heading: bool) -> Tensor:
    """The (3, 3) rotation that takes `up` to +y, and to +z the level axis that the body faces most."""
    facing = orientation(poses.rotations, JOINT["pelvis"])[..., 2]
    # One who turns all round faces nowhere on average, and so the first pose has a say.
    facing = AXES["z"] if keep_heading and up[1] > 0.7 else facing.mean(0) + 0.2 * facing[0]
    level = [F.normalize(axis - (axis @ up) * up, dim=0) for axis in AXES.values() if (axis @ up).abs() < 0.8]
    forward = max(level, key=lambda axis: float(axis @ facing))
    return torch.stack([torch.linalg.cross(up, forward), up, forward])
