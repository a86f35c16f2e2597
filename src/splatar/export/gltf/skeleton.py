"""The rig as a plain tree of bones, whose rotations are all zero in the T-pose."""

from collections import Counter

import torch
from torch import Tensor

from splatar.body.model import BodyModel
from splatar.body.rig import Rig
from splatar.formats.motion import Pose
from splatar.formats.skeleton import JOINT_NAMES


def bone_names(rig: Rig) -> list[str]:
    """The joints, then a numbered name for each twist bone after the joint that it follows."""
    names, seen = list(JOINT_NAMES), Counter[int]()
    for joint in rig.twist_joints.tolist():
        seen[joint] += 1
        names.append(f"{JOINT_NAMES[joint]}_twist{seen[joint]}")
    return names


def bone_offsets(body: BodyModel) -> Tensor:
    """(B, 3) metres from each bone's parent, in the T-pose. The pelvis has none."""
    parents = body.rig.parents.clamp(min=0)
    return (body.rig.bind_to_zero[parents] @ (body.joints - body.joints[parents])[..., None])[..., 0]


def inverse_binds(body: BodyModel) -> Tensor:
    """(B, 3, 4) maps from the bind pose into each bone's own space."""
    turns = body.rig.bind_to_zero
    return torch.cat([turns, -turns @ body.joints[..., None]], 2)


def local_rotations(body: BodyModel, pose: Pose) -> Tensor:
    """(..., B, 3, 3) relative to the parents, those of the twist bones included."""
    rig = body.rig
    world = rig.bone_transforms(body.joints, pose)[..., :3] @ rig.bind_to_zero.mT
    return torch.cat([world[..., :1, :, :], world[..., rig.parents[1:], :, :].mT @ world[..., 1:, :, :]], -3)
