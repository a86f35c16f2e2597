"""Motions of the face alone, and their place on a body's."""

from dataclasses import replace

import torch

from splatar.avatar.model import Avatar
from splatar.body.expressions import ARKIT_NAMES
from splatar.formats.motion import Motion, Pose, leg_length
from splatar.formats.skeleton import JOINT
from splatar.geometry.rotations import rotation_vectors
from splatar.motion.kinematics import moves, orientation
from splatar.motion.playback import duration, poses_at, shown_rate
from splatar.motion.retarget import ARMS, LEGS
from splatar.motion.turns import mean_turn

FACE = [JOINT[name] for name in ("jaw", "left_eye", "right_eye")]
NECK = [JOINT["neck"], JOINT["head"]]
_NECK_SHARES = (0.4, 0.6)  # of the head's turn
_CALM_SHARE = 0.1  # of the frames
_JAW_EFFORT = 10  # a radian of the jaw's, against a whole expression's


def shows_only_a_face(motion: Motion) -> bool:
    poses = motion.poses
    return not moves(poses, ARMS + LEGS) and (moves(poses, FACE) or not poses.expression.eq(poses.expression[0]).all())


def without_resting_face(motion: Motion) -> Motion:
    """A fit spends some of ARKit's weights on the person's looks. What the calmest frames have is taken for that.

    A smile that lasts throughout stays a smile.
    """
    poses, jaw = motion.poses, JOINT["jaw"]
    looks = torch.tensor([name in ARKIT_NAMES and "Smile" not in name for name in motion.expression_names])
    if len(poses) < 1 / _CALM_SHARE or not looks.any():
        return motion
    effort = poses.expression.sum(1) + _JAW_EFFORT * poses.rotations[:, jaw, 0]
    calm = poses[effort.argsort()[: round(_CALM_SHARE * len(poses))]]
    rotations = poses.rotations.clone()
    rotations[:, jaw, 0] = (rotations[:, jaw, 0] - calm.rotations[:, jaw, 0].mean()).clamp(min=0)
    expression = poses.expression - looks * calm.expression.mean(0)
    return replace(motion, poses=Pose(rotations, poses.translation, expression))


def face_alone(avatar: Avatar, motion: Motion) -> Motion:
    """The motion's face on a relaxed stand. The head turns about its own mean, wherever the camera was held."""
    poses = avatar.pose()[None][torch.zeros(len(motion.poses), dtype=torch.long)]
    heads = orientation(motion.poses.rotations, JOINT["head"])
    turns = rotation_vectors(mean_turn(heads).T @ heads)
    poses.rotations[:, NECK] = turns[:, None] * torch.tensor(_NECK_SHARES)[:, None]
    poses.rotations[:, FACE] = motion.poses.rotations[:, FACE]
    poses = replace(poses, expression=motion.poses.expression)
    return replace(motion, poses=poses, leg_length=leg_length(avatar.body.joints))


def with_face(body: Motion, face: Motion) -> Motion:
    """As long as the longer of the two; the other holds its last pose. The head turns with `body`, if that turns it."""
    fps = max(shown_rate(body), shown_rate(face))
    frames = torch.arange(int(max(duration(body), duration(face)) * fps + 1e-3) + 1)
    poses, faces = (poses_at(motion, frames.double() / fps) for motion in (body, face))
    taken = FACE if moves(body.poses, NECK) else FACE + NECK
    poses.rotations[:, taken] = faces.rotations[:, taken]
    return replace(body, poses=replace(poses, expression=faces.expression), frames=frames, fps=fps)
