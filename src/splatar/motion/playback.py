"""Poses between a motion's own."""

import math
from dataclasses import replace

import roma
import torch
from torch import Tensor

from splatar.formats.motion import Motion, Pose


def blend(first: Pose, second: Pose, weights: Tensor) -> Pose:
    """T poses, each its weight of the way from `first` to `second`. Those are batches of one or of T."""
    start, end = (roma.rotvec_to_unitquat(pose.rotations) for pose in (first, second))
    step = roma.unitquat_to_rotvec(roma.quat_product(roma.quat_conjugation(start), end))
    turn = roma.rotvec_to_unitquat(weights[:, None, None] * step)
    return Pose(
        roma.unitquat_to_rotvec(roma.quat_product(start.expand_as(turn), turn)),
        first.translation.lerp(second.translation, weights[:, None]),
        first.expression.lerp(second.expression, weights[:, None]),
    )


def duration(motion: Motion) -> float:
    """Seconds from the first pose to the last."""
    return float(motion.frames[-1] - motion.frames[0]) / motion.fps


def frame_count(motion: Motion, fps: float) -> int:
    return math.floor(duration(motion) * fps + 1e-3) + 1


def poses_at(motion: Motion, seconds: Tensor) -> Pose:
    """At (T,) times, counted from the first pose. The first and the last pose hold beyond the ends."""
    known = (motion.frames - motion.frames[0]).double()
    wanted = (seconds.double() * motion.fps).clamp(0, float(known[-1]))
    after = torch.searchsorted(known, wanted).clamp(max=len(known) - 1)
    before = (after - 1).clamp(min=0)
    weights = (wanted - known[before]) / (known[after] - known[before]).clamp(min=1)
    return blend(motion.poses[before], motion.poses[after], weights.float())


def resampled(motion: Motion, fps: float) -> Motion:
    """The same motion at the same speed, with frames 0, 1, 2, ... at `fps`."""
    frames = torch.arange(frame_count(motion, fps))
    return replace(motion, poses=poses_at(motion, frames.double() / fps), frames=frames, fps=fps)
