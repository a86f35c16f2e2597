"""What the demo person does: one turn in an A-pose, then fingers and faces."""

import math

import torch
from torch import Tensor

from splatar.body.postures import curled_fingers, symmetric_pose
from splatar.body.rig import Rig
from splatar.demo.patterns import ramp
from splatar.formats.motion import Pose
from splatar.formats.skeleton import JOINT

SECONDS = 10.0
_TURN = (0.03, 0.6)  # as fractions of the whole
_STEPS = 5  # with each foot


def a_pose() -> Tensor:
    """(55, 3): arms out, palms partly forward, fingers loose."""
    limbs = {
        "left_hip": (0, 0, 0.05),
        "left_ankle": (0, 0, -0.04),
        "left_collar": (0, 0, -0.29),
        "left_shoulder": (-0.2, -0.05, -0.65),
        "left_elbow": (-0.2, -0.2, 0),
        "left_wrist": (-0.45, 0, 0),
    }
    return symmetric_pose(limbs) + curled_fingers(dict.fromkeys(("thumb", "index", "middle", "ring", "pinky"), 0.1))


def hands_up() -> Tensor:
    """(55, 3): open hands beside the shoulders, palms forward."""
    limbs = {
        "left_hip": (0, 0, 0.05),
        "left_ankle": (0, 0, -0.04),
        "left_collar": (0, -0.05, -0.24),
        "left_shoulder": (-0.85, 0.05, -0.8),
        "left_elbow": (0, -2.1, 0),
        "left_wrist": (0.45, 0, 0.15),
    }
    return symmetric_pose(limbs)


def expression(rig: Rig, **weights: float) -> Tensor:
    """(E,) from ARKit's names. A name without its side means both sides."""
    sides = [name.removesuffix("Left").removesuffix("Right") for name in rig.expression_names]
    return torch.tensor([weights.get(a, weights.get(b, 0.0)) for a, b in zip(rig.expression_names, sides, strict=True)])


def perform(rig: Rig, times: Tensor) -> Pose:
    """The poses at (T,) fractions of the performance, with the pelvis at height zero."""

    def pulse(start: float, end: float, ease: float = 0.025) -> Tensor:
        return ramp(times, start, start + ease) * ramp(times, end, end - ease)

    def wave(cycles: float) -> Tensor:
        return (2 * math.pi * cycles * times).sin()

    rotations = torch.lerp(a_pose(), hands_up(), ramp(times, 0.6, 0.69)[:, None, None])
    progress = ((times - _TURN[0]) / (_TURN[1] - _TURN[0])).clamp(0, 1)
    progress = 0.7 * progress + 0.3 * ramp(progress, 0, 1)
    rotations[:, 0, 1] = 2 * math.pi * progress
    stride = 2 * math.pi * _STEPS * progress
    for side, sign in (("left", 1), ("right", -1)):
        lift = (sign * stride.sin()).clamp(min=0).square()
        # Each foot stays behind the turn while it bears the weight, and catches up in the air.
        rotations[:, JOINT[f"{side}_hip"], 1] += sign * 0.08 * (1 - stride.cos())
        for joint, bend in (("hip", -0.16), ("knee", 0.33), ("ankle", -0.15)):
            rotations[:, JOINT[f"{side}_{joint}"], 0] += bend * lift
        rotations[:, JOINT[f"{side}_shoulder"], 2] += 0.035 * wave(3 + 0.5 * sign)
    rotations[:, JOINT["spine1"], 2] += 0.015 * wave(4)
    rotations[:, JOINT["head"]] += torch.stack([0.03 * wave(3), 0.05 * wave(2), 0.03 * wave(2.5)], 1)

    for index, finger in enumerate(("pinky", "ring", "middle", "index", "thumb")):
        curl = pulse(0.71 + 0.012 * index, 0.82 + 0.008 * index, 0.04)
        if finger not in ("index", "middle"):
            curl = curl + ramp(times, 0.9, 0.94)
        rotations += 0.9 * curl[:, None, None] * curled_fingers({finger: 1.0})

    surprise, glance = pulse(0.7, 0.78), pulse(0.79, 0.84, 0.015) - pulse(0.83, 0.88, 0.015)
    grin, blink = ramp(times, 0.89, 0.93), pulse(0.645, 0.68, 0.012) + pulse(0.87, 0.9, 0.012)
    rotations[:, JOINT["jaw"], 0] = 0.22 * surprise + 0.05 * grin
    rotations[:, [JOINT["left_eye"], JOINT["right_eye"]], 1] = 0.35 * glance[:, None]
    rotations[:, JOINT["head"], 1] += 0.2 * glance
    faces = (
        (1 - surprise, expression(rig, mouthSmile=0.45)),
        (surprise, expression(rig, browInnerUp=0.7, browOuterUp=0.7, eyeWide=0.4)),
        (
            grin,
            expression(rig, mouthSmile=0.55, mouthDimple=0.6, mouthUpperUp=0.4, mouthLowerDown=0.2, cheekSquint=0.4),
        ),
        (blink, expression(rig, eyeBlink=1.0)),
    )
    sway = torch.stack([0.012 * wave(2), torch.zeros_like(times), 0.015 * wave(1.5)], 1)
    return Pose(rotations, sway, torch.stack([amount[:, None] * face for amount, face in faces]).sum(0))
