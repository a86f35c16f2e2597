"""Named poses and expressions, each a change to the relaxed stand."""

from collections.abc import Mapping

from splatar.avatar.model import Avatar
from splatar.body.postures import FINGER_DIRECTIONS, curled_fingers, symmetric_pose
from splatar.formats.motion import Pose
from splatar.formats.skeleton import FINGER_JOINTS, mirrored_name

Rotations = Mapping[str, tuple[float, float, float]]  # joint name to axis-angle, radians
_ZERO = (0.0, 0.0, 0.0)


def _both_sides(**left: tuple[float, float, float]) -> Rotations:
    """From the left side's rotations, named without their side."""
    names = {f"left_{name}": rotation for name, rotation in left.items()}
    return {mirrored_name(name): (x, -y, -z) for name, (x, y, z) in names.items()} | names


BODY_POSES: dict[str, Rotations] = {
    "T-pose": _both_sides(collar=_ZERO, shoulder=_ZERO, elbow=_ZERO),
    "arms overhead": _both_sides(collar=(-0.2, 0, 0.45), shoulder=(-0.6, -0.3, 0.85), elbow=(0, -0.25, 0)),
    "squat": {
        **_both_sides(hip=(-1.95, 0.25, 0.3), knee=(2.05, 0, 0), ankle=(-0.5, 0, 0)),
        **_both_sides(collar=(0, -0.25, 0), shoulder=(-0.5, -1.1, 0.1)),
        **{"pelvis": (0.4, 0, 0), "spine1": (0.2, 0, 0), "neck": (-0.25, 0, 0), "head": (-0.25, 0, 0)},
    },
    "high kick": {
        **_both_sides(collar=(0, 0, -0.1), shoulder=(0, 0, -0.5), elbow=(0, -0.9, 0)),
        **{"pelvis": (-0.35, 0, 0), "left_hip": (0.3, 0, 0.04), "left_knee": (0.1, 0, 0), "spine1": (0.15, 0, 0)},
        **{"right_hip": (-1.75, 0, -0.1), "right_knee": (0.1, 0, 0), "right_ankle": (0.5, 0, 0)},
    },
    "full stride": {
        **{"left_hip": (-0.72, 0, 0.04), "left_knee": (0.35, 0, 0), "left_ankle": (0.1, 0, 0)},
        **{"right_hip": (0.5, 0, -0.04), "right_knee": (0.15, 0, 0), "right_foot": (-0.7, 0, 0)},
        **{"left_shoulder": (0.7, 0.35, -0.9), "left_elbow": (0, -1.0, 0), "spine1": (0.1, 0.1, 0)},
        **{"right_shoulder": (-0.6, 0.6, 0.9), "right_elbow": (0, 1.4, 0)},
    },
    "hands up": _both_sides(collar=(-0.2, 0, 0), shoulder=(-1.05, 0, 0), elbow=(0, -1.5, 0), wrist=(-0.3, 0, 0)),
}

# Weights of ARKit's expressions, and rotations of the jaw and the eyes.
EXPRESSIONS: dict[str, tuple[Mapping[str, float], Rotations]] = {
    "neutral": ({}, {}),
    "smile": ({"mouthSmileLeft": 0.8, "mouthSmileRight": 0.8, "cheekSquintLeft": 0.4, "cheekSquintRight": 0.4}, {}),
    "open mouth": ({}, {"jaw": (0.3, 0, 0)}),
    "blink": ({"eyeBlinkLeft": 1.0, "eyeBlinkRight": 1.0}, {}),
    "gaze aside": ({}, {"left_eye": (0, 0.45, 0), "right_eye": (0, 0.45, 0)}),
}

# How far all fingers curl (0 is flat, 1 a fist), and how far they fan out.
HAND_POSES = {"fist": (1.0, 0.0), "spread fingers": (0.0, 1.0)}
_FAN = {"left_thumb1": -0.25, "left_index1": -0.25, "left_middle1": 0.0, "left_ring1": 0.22, "left_pinky1": 0.2}


def named_pose(avatar: Avatar, body: str | None = None, face: str = "neutral", hands: str | None = None) -> Pose:
    """An entry from each table, with the lowest point on the floor. What is not named stays relaxed."""
    weights, rotations = EXPRESSIONS[face]
    pose = avatar.pose({**(BODY_POSES[body] if body else {}), **rotations}, weights)
    if hands:
        curl, fan = HAND_POSES[hands]
        fingers = curled_fingers(dict.fromkeys(FINGER_DIRECTIONS, curl))
        fingers += symmetric_pose({name: (0, fan * angle, 0) for name, angle in _FAN.items()})
        for joints in FINGER_JOINTS.values():
            pose.rotations[joints] = fingers[joints]
    pose.translation[1] -= avatar.posed_mesh(pose)[:, 1].min()
    return pose
