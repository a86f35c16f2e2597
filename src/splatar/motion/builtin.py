"""The motions that need no file: `turntable`, `wave` and `expressions`. Each ends where it starts, so it loops."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from splatar.avatar.model import Avatar
from splatar.formats.motion import Motion, Pose, leg_length
from splatar.formats.skeleton import JOINT
from splatar.motion.playback import blend
from splatar.motion.poses import EXPRESSIONS, named_pose

FPS = 30.0


def turning(pose: Pose, count: int) -> Pose:
    """`count` copies of an upright pose, which make one full turn."""
    poses = pose[None][[0] * count]
    poses.rotations[:, 0, 1] += torch.arange(count) * 2 * math.pi / count
    return poses


def turntable(avatar: Avatar, frame_count: int = 120) -> Motion:
    return _motion(avatar, turning(avatar.pose(), frame_count))


def wave(avatar: Avatar) -> Motion:
    """Raise the right hand, wave it three times with a smile, and lower it."""
    seconds = torch.arange(round(4 * FPS)) / FPS
    greeting = named_pose(avatar, face="smile")
    spread = named_pose(avatar, hands="spread fingers")
    for name, joint in JOINT.items():
        if name.startswith("right") and name[-1].isdigit():
            greeting.rotations[joint] = spread.rotations[joint]
    raised = {
        "right_collar": (-0.15, 0.0, 0.05),
        "right_shoulder": (-1.45, 0.15, 0.45),
        "right_elbow": (0.0, 1.85, 0.0),
        "right_wrist": (-0.15, 0.0, -0.1),
        "spine2": (0.0, 0.0, -0.03),
        "head": (0.0, 0.0, 0.08),
    }
    for name, rotation in raised.items():
        greeting.rotations[JOINT[name]] = torch.tensor(rotation)
    poses = blend(avatar.pose()[None], greeting[None], _eased(seconds / 0.8) * _eased((4 - seconds) / 0.8))
    swing = _eased((seconds - 0.6) / 0.4) * _eased((3.4 - seconds) / 0.4)
    phase = 2 * math.pi * 1.25 * (seconds - 0.8)
    poses.rotations[:, JOINT["right_elbow"], 1] += 0.28 * swing * phase.sin()
    poses.rotations[:, JOINT["right_wrist"], 1] += 0.22 * swing * (phase - 0.7).sin()
    return _motion(avatar, poses)


def expressions(avatar: Avatar) -> Motion:
    """Make each of the named faces in turn, while the head looks a little to either side."""
    faces = [named_pose(avatar, face=name)[None] for name in EXPRESSIONS]
    weights = _eased(torch.arange(round(1.2 * FPS)) / FPS / 0.4)
    poses = Pose.concatenate([blend(a, b, weights) for a, b in zip(faces, [*faces[1:], faces[0]], strict=True)])
    poses.rotations[:, JOINT["head"], 1] += 0.2 * (2 * math.pi * torch.arange(len(poses)) / len(poses)).sin()
    return _motion(avatar, poses)


BUILT_IN: dict[str, Callable[[Avatar], Motion]] = {"turntable": turntable, "wave": wave, "expressions": expressions}


def _eased(progress: Tensor) -> Tensor:
    return (1 - (math.pi * progress.clamp(0, 1)).cos()) / 2


def _motion(avatar: Avatar, poses: Pose) -> Motion:
    return Motion(
        poses, torch.arange(len(poses)), FPS, avatar.body.rig.expression_names, leg_length(avatar.body.joints)
    )
