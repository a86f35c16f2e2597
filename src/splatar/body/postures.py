"""Poses and joint limits in SMPL-X's convention. They hold for every body model."""

from collections.abc import Mapping, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.formats.skeleton import JOINT, JOINT_COUNT, MIRRORED_JOINTS

# Where the three bones of each left finger point in the zero pose.
FINGER_DIRECTIONS = {
    "index": [(1.0, 0.02, 0.03), (1.0, -0.05, 0.0), (1.0, -0.05, 0.0)],
    "middle": [(1.0, 0.0, -0.13), (1.0, -0.05, -0.15), (1.0, -0.05, -0.15)],
    "ring": [(1.0, 0.0, -0.2), (1.0, -0.05, -0.27), (1.0, -0.05, -0.27)],
    "pinky": [(1.0, -0.05, -0.65), (1.0, -0.08, -0.65), (1.0, -0.08, -0.65)],
    "thumb": [(0.58, -0.15, 0.8), (0.78, -0.2, 0.6), (0.8, -0.1, 0.6)],
}
# Radians by which each of a finger's joints bends: (furthest back, relaxed, furthest forward).
_FINGER_BENDS = [(-0.5, 0.3, 1.6), (-0.1, 0.45, 1.9), (-0.15, 0.22, 1.3)]
_THUMB_BENDS = [(-0.5, 0.15, 0.8), (-0.5, 0.1, 1.0), (-0.5, 0.2, 1.4)]

# (lowest, highest) about x, y and z, for the middle and the left of the body.
_SPINE = ((-0.35, 0.7), (-0.4, 0.4), (-0.35, 0.35))
_LIMITS = {
    "pelvis": ((-100.0, 100.0),) * 3,  # It turns freely, any number of times.
    "spine1": ((-0.5, 1.1), (-0.4, 0.4), (-0.4, 0.4)),
    "spine2": _SPINE,
    "spine3": _SPINE,
    "neck": ((-0.6, 0.7), (-0.7, 0.7), (-0.5, 0.5)),
    "head": ((-0.7, 0.6), (-0.8, 0.8), (-0.45, 0.45)),
    "jaw": ((0.0, 0.45), (-0.08, 0.08), (0.0, 0.0)),
    "left_eye": ((-0.5, 0.6), (-0.7, 0.7), (0.0, 0.0)),
    "left_hip": ((-2.3, 0.6), (-0.8, 1.0), (-0.5, 1.2)),
    "left_knee": ((-0.08, 2.6), (-0.2, 0.2), (-0.1, 0.1)),
    "left_ankle": ((-0.65, 0.9), (-0.45, 0.55), (-0.4, 0.4)),
    "left_foot": ((-0.9, 0.3), (0.0, 0.0), (0.0, 0.0)),
    "left_collar": ((-0.35, 0.35), (-0.6, 0.4), (-0.65, 0.65)),
    "left_shoulder": ((-1.6, 1.3), (-1.9, 0.8), (-1.5, 1.3)),
    "left_elbow": ((-0.7, 0.7), (-2.65, 0.1), (-0.6, 0.6)),
    "left_wrist": ((-2.0, 1.1), (-0.55, 0.6), (-1.3, 1.2)),
}


def mirrored(rotations: Tensor) -> Tensor:
    """The (..., 55, 3) pose as a mirror shows it."""
    return rotations[..., MIRRORED_JOINTS, :] * rotations.new_tensor([1, -1, -1])


def symmetric_pose(rotations: Mapping[str, Sequence[float] | Tensor]) -> Tensor:
    """(55, 3) from rotations of the middle and the left of the body, by joint name; the others are zero."""
    pose = torch.zeros(JOINT_COUNT, 3)
    for name, rotation in rotations.items():
        pose[JOINT[name]] = torch.as_tensor(rotation)
    return torch.where(_right_joints(), mirrored(pose), pose)


def curled_fingers(curls: Mapping[str, float]) -> Tensor:
    """(55, 3) with the named fingers of both hands curled: 0 is flat, 1 is a fist."""
    rotations = {}
    for finger, curl in curls.items():
        for name, hinge, (_, _, furthest) in _finger_joints(finger):
            rotations[name] = 0.87 * curl * furthest * hinge
        if finger == "thumb":  # It swings under the palm as it bends.
            rotations["left_thumb1"] = curl * torch.tensor([0.85, 0.15, -0.25])
    return symmetric_pose(rotations)


def relaxed_stand() -> Tensor:
    """(55, 3): arms down and slightly out, fingers loose."""
    fingers = {
        name: relaxed * hinge for finger in FINGER_DIRECTIONS for name, hinge, (_, relaxed, _) in _finger_joints(finger)
    }
    fingers["left_thumb1"] = torch.tensor([0.5, 0.2, -0.1])
    fingers["left_pinky1"] += torch.tensor([0.0, -0.25, 0.0])
    limbs = {
        "left_hip": (0.0, 0.0, 0.04),
        "left_ankle": (0.0, 0.0, -0.04),
        "left_collar": (0.0, 0.0, -0.27),
        "left_shoulder": (0.05, -0.12, -0.93),
        "left_elbow": (0.0, -0.25, -0.05),
    }
    return symmetric_pose({**fingers, **limbs})


def pose_limits() -> Tensor:
    """(2, 55, 3): the lowest and the highest axis-angle values that a body reaches."""
    limits = torch.zeros(2, JOINT_COUNT, 3)
    for name, ranges in _LIMITS.items():
        limits[:, JOINT[name]] = torch.tensor(ranges).T
    for finger in FINGER_DIRECTIONS:
        for name, hinge, (back, _, forward) in _finger_joints(finger):
            spread = torch.tensor([0.15, 0.4, 0.05]) if name.endswith("1") else torch.zeros(3)
            ends = torch.stack([back * hinge, forward * hinge])
            limits[:, JOINT[name]] = torch.stack([ends.amin(0) - spread, ends.amax(0) + spread])
    limits[:, JOINT["left_thumb1"]] = torch.tensor([[-0.3, -0.5, -0.8], [1.4, 0.8, 0.5]])
    limits[:, JOINT["left_thumb2"], 0] = torch.tensor([-0.7, 0.5])
    return torch.where(_right_joints(), mirrored(limits).sort(0).values, limits)


def _right_joints() -> Tensor:
    return torch.tensor([[name.startswith("right")] for name in JOINT])


def _finger_joints(finger: str) -> list[tuple[str, Tensor, tuple[float, float, float]]]:
    """The name, the (3,) hinge axis and the bends of each joint of a left finger."""
    # A finger bends towards the palm; the thumb bends across it.
    towards, bends = ((0.4, -0.45, -0.8), _THUMB_BENDS) if finger == "thumb" else ((0, -1.0, 0), _FINGER_BENDS)
    hinges = F.normalize(torch.linalg.cross(torch.tensor(FINGER_DIRECTIONS[finger]), torch.tensor([towards])))
    return [(f"left_{finger}{index + 1}", hinges[index], bends[index]) for index in range(3)]
