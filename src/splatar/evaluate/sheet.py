"""Pictures of an avatar: from all round, in hard poses, and close up."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from splatar.avatar.model import Avatar
from splatar.formats.motion import Pose
from splatar.formats.skeleton import JOINT, SIDES
from splatar.geometry.rotations import compose
from splatar.motion.poses import EXPRESSIONS, HAND_POSES, named_pose

Tiles = dict[str, np.ndarray]  # caption to (H, W, 3) uint8

SIDE_ANGLES = {"front": 0, "front left": -45, "left": -90, "back": 180, "right": 90}  # degrees that the body turns
_POSE_ANGLES = {"T-pose": 0, "arms overhead": 0, "squat": -40, "high kick": 55, "full stride": -65}


@torch.no_grad()
def side_views(avatar: Avatar, size: int = 512) -> Tiles:
    """What was filmed of the standing avatar, at one scale; `size` is the height."""
    poses = Pose.concatenate([turned(avatar.pose(), degrees)[None] for degrees in SIDE_ANGLES.values()])
    points = avatar.posed_mesh(poses)[:, avatar.filmed].flatten(0, 1)
    width, height, _ = (points.amax(0) - points.amin(0)).tolist()
    camera = avatar.camera(poses, round(size * min(max(width / height, 0.5), 1)), size)
    return {name: over_white(*avatar.render(poses[index], camera)) for index, name in enumerate(SIDE_ANGLES)}


@torch.no_grad()
def pose_sheet(avatar: Avatar, size: int = 512) -> dict[str, Tiles]:
    """Square tiles in three rows: `poses`, `face` and `hands`."""

    def tile(pose: Pose, framed: Tensor) -> np.ndarray:
        return over_white(*avatar.render(pose, avatar.camera(pose, size, size, framed)))

    regions, whole = avatar.body.regions, torch.ones_like(avatar.filmed)
    poses = {name: tile(turned(named_pose(avatar, name), angle), whole) for name, angle in _POSE_ANGLES.items()}
    faces = {name: tile(named_pose(avatar, face=name), regions["head"]) for name in EXPRESSIONS}
    hands = {
        f"{name}, {aspect}": tile(turned(named_pose(avatar, "hands up", hands=name), angle), regions[f"{side}_hand"])
        for name, side in zip(HAND_POSES, SIDES, strict=True)
        for aspect, angle in (("palm", 0), ("back", 180))
    }
    return {"poses": poses, "face": faces, "hands": hands}


def over_white(image: Tensor, alpha: Tensor) -> np.ndarray:
    """(H, W, 3) uint8 from a render over black."""
    return (255 * (image + 1 - alpha[..., None]).clamp(0, 1)).round().byte().numpy(force=True)


def turned(pose: Pose, degrees: float) -> Pose:
    """One pose, turned about the vertical through its pelvis."""
    rotations, pelvis = pose.rotations.clone(), JOINT["pelvis"]
    rotations[pelvis] = compose(torch.tensor([0, math.radians(degrees), 0]), rotations[pelvis])
    return replace(pose, rotations=rotations)
