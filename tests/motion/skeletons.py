"""One performance, written as BVH files in the ways that programs differ, with its true joint positions."""

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from splatar.formats.skeleton import JOINT
from splatar.motion.kinematics import joint_positions

# Our name: parent, and offset in metres in a T-pose.
_TRUNK = {
    "pelvis": (None, (0, 0, 0)),
    "spine1": ("pelvis", (0, 0.1, 0)),
    "spine3": ("spine1", (0, 0.2, 0)),
    "neck": ("spine3", (0, 0.22, 0)),
    "head": ("neck", (0, 0.1, 0.02)),
}
_SIDE = {
    "hip": ("pelvis", (0.1, -0.05, 0)),
    "knee": ("hip", (0, -0.45, 0)),
    "ankle": ("knee", (0, -0.45, 0)),
    "foot": ("ankle", (0, -0.06, 0.13)),
    "collar": ("spine3", (0.04, 0.16, 0)),
    "shoulder": ("collar", (0.14, 0, 0)),
    "elbow": ("shoulder", (0.3, 0, 0)),
    "wrist": ("elbow", (0.26, 0, 0)),
    "index1": ("wrist", (0.09, 0, 0.03)),
    "index2": ("index1", (0.04, 0, 0)),
    "index3": ("index2", (0.03, 0, 0)),
}
BONES = _TRUNK | {
    f"{side}_{name}": (parent if parent in _TRUNK else f"{side}_{parent}", (sign * x, y, z))
    for side, sign in (("left", 1), ("right", -1))
    for name, (parent, (x, y, z)) in _SIDE.items()
}
LIMBS = [
    (f"{side}_{start}", f"{side}_{end}")
    for side in ("left", "right")
    for start, end in (("hip", "knee"), ("knee", "ankle"), ("shoulder", "elbow"), ("elbow", "wrist"))
]
# The sides, a pattern, and the names in the order of _TRUNK and _SIDE.
NAMINGS = {
    "CMU": ("Left Right", "{side}{name}", "Hips LowerBack Spine1 Neck Head "
        "UpLeg Leg Foot ToeBase Shoulder Arm ForeArm Hand HandIndex1 HandIndex2 HandIndex3"),
    "Mixamo": ("Left Right", "mixamorig:{side}{name}", "Hips Spine Spine2 Neck Head "
        "UpLeg Leg Foot ToeBase Shoulder Arm ForeArm Hand HandIndex1 HandIndex2 HandIndex3"),
    "DAZ": ("l r", "{side}{name}", "hip abdomen chest neck head "
        "Thigh Shin Foot Toe Collar Shldr ForeArm Hand Index1 Index2 Index3"),
    "Genesis 8": ("l r", "{side}{name}", "hip abdomenLower chestUpper neckLower head "
        "ThighBend Shin Foot Toe Collar ShldrBend ForearmBend Hand Index1 Index2 Index3"),
    "Biovision": ("Left Right", "{side}{name}", "Hips Chest Chest2 Neck Head "
        "Hip Knee Ankle Toe Collar Shoulder Elbow Wrist Index1 Index2 Index3"),
    "Biped": ("L R", "Bip01 {side} {name}", "Pelvis Spine Spine1 Neck Head "
        "Thigh Calf Foot Toe0 Clavicle UpperArm Forearm Hand Finger1 Finger11 Finger12"),
    "Unreal": ("_l _r", "{name}{side}", "pelvis spine_01 spine_03 neck_01 head "
        "thigh calf foot ball clavicle upperarm lowerarm hand index_01 index_02 index_03"),
}  # fmt: skip
FRAMES, FPS, SPEED = 24, 24, 1.2


def performance():
    """Each joint's (T,) orientations and (T, 3) positions: a walk along +z, with y up."""
    phase = np.linspace(0, 2 * np.pi, FRAMES, endpoint=False)[:, None]
    local = {"pelvis": np.sin(phase) * (0, 0.15, 0.03), "head": np.sin(phase) * (0.1, 0.5, 0)}
    for side, sign in ("left", 1), ("right", -1):
        local |= {
            f"{side}_hip": sign * np.sin(phase) * (0.5, 0.1, 0),
            f"{side}_knee": (1 + sign * np.cos(phase + 2)) * (0.3, 0, 0),
            f"{side}_shoulder": sign * ((0, 0, -1.1) + np.sin(phase) * (-0.4, 0, 0)),
            f"{side}_elbow": sign * (1.3 + np.sin(phase)) * (0, -0.6, 0),
            f"{side}_index2": sign * (1 + np.sin(phase)) * (0, 0, -0.7),
        }
    turns, places = {}, {}
    for name, (parent, offset) in BONES.items():
        turn = Rotation.from_rotvec(local.get(name, 0 * phase * (1, 1, 1)))
        turns[name] = turns[parent] * turn if parent else turn
        start = (0, 1, 0) + np.arange(FRAMES)[:, None] * (0, 0, SPEED / FPS)
        places[name] = places[parent] + turns[parent].apply(offset) if parent else start
    return turns, places


def _rest_turns(rest):
    """How each bone is turned from the T-pose in the file's rest pose."""
    if rest == "knot":  # as when bones have axes of their own
        return dict(zip(BONES, Rotation.random(len(BONES), rng=0), strict=True))
    turns, drop = {}, {"T": 0, "A": 0.8, "arms down": np.pi / 2}[rest]
    for name, (parent, _) in BONES.items():
        own = Rotation.from_rotvec((0, 0, {"left_shoulder": -drop, "right_shoulder": drop}.get(name, 0)))
        turns[name] = turns[parent] * own if parent else own
    return turns


def bvh_text(naming="CMU", rest="T", unit=100, axes=(0, 0, 0), order="ZXY", positions=None):
    """`axes` turns the whole file's world. `positions` gives every joint such channels: `whole` or `added` ones."""
    sides, pattern, names = NAMINGS[naming]
    parts = dict(zip([*_TRUNK, *_SIDE], names.split(), strict=True))
    sides = dict(zip(("left", "right"), sides.split(), strict=True))
    (turns, places), world = performance(), Rotation.from_euler("xyz", axes, degrees=True)
    resting = {name: world * turn for name, turn in _rest_turns(rest).items()}
    turns = {name: world * turn * resting[name].inv() for name, turn in turns.items()}
    lines, columns = ["HIERARCHY"], []

    def write(name):
        parent, offset = BONES[name]
        side, _, part = name.rpartition("_")
        offset = unit * resting[parent or name].apply(offset)
        channels = [f"{axis}rotation" for axis in order]
        if positions or not parent:
            channels = ["Xposition", "Yposition", "Zposition", *channels]
            moved = np.tile(offset * (positions == "whole"), (FRAMES, 1))
            columns.append(moved if parent else unit * world.apply(places[name]))
        columns.append((turns[parent].inv() * turns[name] if parent else turns[name]).as_euler(order, degrees=True))
        lines.append(f"{'JOINT' if parent else 'ROOT'} {pattern.format(side=sides.get(side, ''), name=parts[part])}")
        lines.extend(["{", "OFFSET {} {} {}".format(*offset), f"CHANNELS {len(channels)} {' '.join(channels)}"])
        for child in (children := [child for child, (above, _) in BONES.items() if above == name]):
            write(child)
        lines.extend([*([] if children else ["End Site", "{", "OFFSET 0 0 0", "}"]), "}"])

    write("pelvis")
    rows = [" ".join(f"{value:.5f}" for value in row) for row in np.hstack(columns)]
    return "\n".join([*lines, "MOTION", f"Frames: {FRAMES}", f"Frame Time: {1 / FPS:.6f}", *rows, ""])


def degrees_off(avatar, poses, places, bones=LIMBS):
    """(T, bones) between the avatar's bones and those of `places`, which maps our names to (T, 3)."""
    ours = joint_positions(avatar.body, poses)
    misses = []
    for start, end in bones:
        true = torch.tensor(np.asarray(places[end]) - np.asarray(places[start])).float()
        misses.append(torch.cosine_similarity(ours[:, JOINT[end]] - ours[:, JOINT[start]], true).clamp(max=1).acos())
    return torch.stack(misses, 1).rad2deg()
