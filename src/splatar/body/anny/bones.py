"""Where splatar's bones lie in Anny's body, and which skin each one moves."""

from typing import NamedTuple

import numpy as np

from splatar.body.anny.assets import BASE_VERTEX_COUNT, Bone
from splatar.formats.skeleton import JOINT, JOINT_NAMES, JOINT_PARENTS, SIDES


class Twist(NamedTuple):
    """A driven bone. It lies on a limb and takes over that limb's skin around one place."""

    limb: str  # the joint at which the limb starts; the bone's parent
    end: str  # the joint at which it ends
    driver: str
    share: float  # of the driver's twist
    stations: tuple[float, ...]  # fractions of the limb's length
    amounts: tuple[float, ...]  # of the limb's weight, at those stations


TWISTS = {
    f"{side}_{name}": Twist(f"{side}_{limb}", f"{side}_{end}", f"{side}_{driver}", share, stations, amounts)
    for name, limb, end, driver, share, stations, amounts in [
        ("thigh_twist", "hip", "knee", "hip", -0.6, (0.1, 0.7), (1.0, 0.0)),
        ("upper_arm_twist", "shoulder", "elbow", "shoulder", -0.65, (0.15, 0.8), (1.0, 0.0)),
        ("forearm_twist", "elbow", "wrist", "wrist", 0.45, (0.05, 0.5, 0.92), (0.0, 1.0, 0.0)),
        ("wrist_twist", "elbow", "wrist", "wrist", 0.9, (0.5, 0.92), (0.0, 1.0)),
    ]
    for side in SIDES
}
BONE_NAMES = (*JOINT_NAMES, *TWISTS)
BONE = {name: index for index, name in enumerate(BONE_NAMES)}
BONE_PARENTS = (*JOINT_PARENTS, *(JOINT[twist.limb] for twist in TWISTS.values()))

_FINGERS = {
    f"{finger}{bone}": f"finger{number}-{bone}"
    for number, finger in enumerate(("thumb", "index", "middle", "ring", "pinky"), 1)
    for bone in (1, 2, 3)
}
# Each joint as a mix of the heads of Anny's bones. The trunk's stand at about SMPL-X's heights.
_PLACES: dict[str, dict[str, float]] = {
    "pelvis": {"spine05": 0.6, "spine04": 0.4},
    "spine1": {"spine03": 0.6, "spine04": 0.2, "spine02": 0.2},
    "spine2": {"spine02": 0.8, "spine01": 0.2},
    "spine3": {"spine02": 0.25, "spine01": 0.75},
    "neck": {"neck01": 0.9, "spine01": 0.1},
    "head": {"head": 0.8, "neck03": 0.2},
    "jaw": {"jaw": 1},
    "hip": {"upperleg01": 0.85, "spine05": 0.15},
    "knee": {"lowerleg01": 1},
    "ankle": {"foot": 1},
    "foot": {"toe1-1": 0.35, "toe3-1": 0.3, "toe5-1": 0.25, "foot": 0.1},
    "collar": {"clavicle": 0.55, "spine01": 0.3, "upperarm01": 0.15},
    "shoulder": {"upperarm01": 1},
    "elbow": {"lowerarm01": 1},
    "wrist": {"wrist": 1},
    "eye": {"eye": 1},
    **{ours: {theirs: 1} for ours, theirs in _FINGERS.items()},
}
# The joints that inherit each of Anny's bones' skin. A bone not listed follows its parent.
_HEIRS: dict[str, dict[str, float]] = {
    "root": {"pelvis": 1},
    "spine04": {"pelvis": 0.6, "spine1": 0.4},
    "spine03": {"spine1": 1},
    "spine02": {"spine1": 0.1, "spine2": 0.7, "spine3": 0.2},
    "spine01": {"spine3": 1},
    "breast": {"spine2": 0.4, "spine3": 0.6},
    "neck01": {"neck": 0.85, "spine3": 0.15},
    "neck02": {"neck": 0.85, "head": 0.15},
    "neck03": {"neck": 0.4, "head": 0.6},
    "head": {"head": 1},
    "upperleg01": {"hip": 1},
    "lowerleg01": {"knee": 1},
    "foot": {"ankle": 1},
    **{f"toe{number}-1": {"foot": 1} for number in range(1, 6)},
    "clavicle": {"collar": 1},
    "shoulder01": {"collar": 0.8, "shoulder": 0.2},
    "upperarm01": {"shoulder": 1},
    "lowerarm01": {"elbow": 1},
    "wrist": {"wrist": 1},
    **{theirs: {ours: 1} for ours, theirs in _FINGERS.items()},
}


def joint_regressor(bones: dict[str, Bone], mirror: np.ndarray) -> np.ndarray:
    """(B, N): the bones' positions from the base mesh's vertices, the same on both sides."""
    rows = []
    for name in (*JOINT_NAMES, *(twist.limb for twist in TWISTS.values())):
        side, _, joint = name.rpartition("_")
        row = np.zeros(BASE_VERTEX_COUNT)
        for source, share in _PLACES[joint].items():
            head = bones[source if source in bones else f"{source}.L"].head
            row[head] += share / len(head)
        rows.append({"left": row, "right": row[mirror], "": (row + row[mirror]) / 2}[side])
    return np.stack(rows)


def fingertips(bones: dict[str, Bone], vertices: np.ndarray) -> dict[str, np.ndarray]:
    """The far end (3,) of each of the left hand's last finger bones, by joint name without its side."""
    return {ours: vertices[bones[f"{theirs}.L"].tail].mean(0) for ours, theirs in _FINGERS.items() if "3" in ours}


def merged_weights(bones: dict[str, Bone]) -> np.ndarray:
    """(N, B): Anny's skinning weights, handed to the 55 joints."""
    weights = np.zeros((BASE_VERTEX_COUNT, len(BONE)))
    for name, bone in bones.items():
        side = "left" if name.endswith(".L") else "right"
        ancestor = name
        while (heirs := _HEIRS.get(ancestor.partition(".")[0])) is None:
            ancestor = bones[ancestor].parent
        for heir, share in heirs.items():
            weights[:, JOINT[heir if heir in JOINT else f"{side}_{heir}"]] += share * bone.weights
    return weights / weights.sum(1, keepdims=True).clip(1e-12)


def with_twist_weights(weights: np.ndarray, vertices: np.ndarray, joints: np.ndarray) -> np.ndarray:
    """Hand part of each limb's weight (V, B) to its twist bones."""
    shared = weights.copy()
    for name, twist in TWISTS.items():
        limb = JOINT[twist.limb]
        axis = joints[JOINT[twist.end]] - joints[limb]
        along = (vertices - joints[limb]) @ axis / (axis @ axis)
        shared[:, BONE[name]] = weights[:, limb] * np.interp(along, twist.stations, twist.amounts)
        shared[:, limb] -= shared[:, BONE[name]]
    return shared.clip(0)
