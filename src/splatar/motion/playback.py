"""Poses between a motion's own."""

import math
from dataclasses import replace

import torch
from torch import Tensor

from splatar.formats.motion import Motion, Pose
from splatar.geometry.rotations import rotation_matrices, rotation_vectors
from splatar.motion.turns import between

_CHUNK = 2048  # poses at a time


def blend(first: Pose, second: Pose, weights: Tensor) -> Pose:
    """T poses, each its weight of the way from `first` to `second`. Those are batches of one or of T."""
    start, end = (rotation_matrices(pose.rotations) for pose in (first, second))
    return Pose(
        rotation_vectors(between(start, end, weights[:, None, None])),
        first.translation.lerp(second.translation, weights[:, None]),
        first.expression.lerp(second.expression, weights[:, None]),
    )


def duration(motion: Motion) -> float:
    """Seconds from the first pose to the last."""
    return float(motion.frames[-1] - motion.frames[0]) / motion.fps


def frame_count(motion: Motion, fps: float) -> int:
    return math.floor(duration(motion) * fps + 1e-3) + 1


def shown_rate(motion: Motion) -> float:
    """Frames a second for a video of it: its own, unless that is a capture rig's."""
    return motion.fps if 10 <= motion.fps <= 60.5 else 30.0


def neighbours(keys: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For each of (T,) `wanted`: the rising whole `keys` before and after it, by index, and its share of the way."""
    wanted = wanted.double().clamp(keys[0], keys[-1])
    after = torch.searchsorted(keys.double(), wanted).clamp(max=len(keys) - 1)
    before = (after - 1).clamp(min=0)
    return before, after, ((wanted - keys[before]) / (keys[after] - keys[before]).clamp(min=1)).float()


def frames_at(motion: Motion, seconds: Tensor) -> Tensor:
    """The source frames, with their fractions, at (T,) times counted from the first pose."""
    return motion.frames[0] + seconds.double() * motion.fps


def poses_at(motion: Motion, seconds: Tensor) -> Pose:
    """At (T,) times, counted from the first pose. The first and the last pose hold beyond the ends."""
    spans = zip(*(part.split(_CHUNK) for part in neighbours(motion.frames, frames_at(motion, seconds))), strict=True)
    return Pose.concatenate([blend(motion.poses[before], motion.poses[after], share) for before, after, share in spans])


def resampled(motion: Motion, fps: float) -> Motion:
    """The same motion at the same speed, with frames 0, 1, 2, ... at `fps`."""
    frames = torch.arange(frame_count(motion, fps))
    return replace(motion, poses=poses_at(motion, frames.double() / fps), frames=frames, fps=fps)
