"""The page's tabs: what each one's camera frames, and its sliders.

The page holds a pose as one row of numbers (`pose_values`, then the blend shapes' weights). Each end of a slider names
some of them and their goals.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from splatar.avatar.model import Avatar
from splatar.body.expressions import ARKIT_NAMES, convert, has_codes
from splatar.formats.motion import Pose
from splatar.formats.shapes import CARICATURE, region_shape
from splatar.formats.skeleton import FINGERS, JOINT, JOINT_COUNT, SIDES
from splatar.geometry.meshes import spread_out
from splatar.motion.poses import named_pose

Goals = list[tuple[int, float]]

_FIRST_WEIGHT = 3 * JOINT_COUNT + 3
_CODE_RANGE = 3.0  # standard deviations
# The starts of ARKit's names, for each end of a slider.
_FACES = {
    "Smile": (("mouthSmile",), ("mouthFrown",)),
    "Brows": (("browInnerUp", "browOuterUp"), ("browDown",)),
    "Blink": (("eyeBlink",), ("eyeWide",)),
    "Pucker": (("mouthPucker",), ()),
    "Puff cheeks": (("cheekPuff",), ()),
}


@dataclass(frozen=True)
class Slider:
    label: str
    high: Goals
    low: Goals = field(default_factory=list)
    adds: bool = False  # the goals add to the motion, where otherwise they take over from it
    value: float = 0


def pose_values(pose: Pose) -> Tensor:
    """(..., 168 + E)."""
    return torch.cat([pose.rotations.flatten(-2), pose.translation, pose.expression], -1)


def tabs(avatar: Avatar, shapes: Mapping[str, float]) -> list[dict[str, Any]]:
    regions, rig = avatar.body.regions, avatar.body.rig
    head = [_hinge("Turn", ("neck", "head"), 1, 0.5), _hinge("Nod", ("neck", "head"), 0, 0.3)]
    head.append(_hinge("Tilt", ("neck", "head"), 2, -0.25))
    eyes = ("left_eye", "right_eye")
    gaze = [_hinge("Left and right", eyes, 1, 0.5), _hinge("Down and up", eyes, 0, -0.35)]
    each = [
        _single(_words(name), _FIRST_WEIGHT + index, _CODE_RANGE if has_codes(rig) else 1, both_ways=has_codes(rig))
        for index, name in enumerate(rig.expression_names)
    ]
    pages = [
        _tab("Body", _view(avatar, avatar.filmed, 1.14), {"Pose": _body_sliders(avatar), "Head": head}),
        _tab(
            "Face",
            _view(avatar, regions["head"], 1.5),
            {"Expression": _face_sliders(avatar), "Gaze": gaze, "Every expression": each},
            folded="Every expression",
        ),
        _tab(
            "Hands",
            _view(avatar, regions["left_hand"] | regions["right_hand"], 1.3),
            {"Arms": [_arms(avatar, "Hold up", "hands up")]}
            | {f"{side.title()} hand": _hand_sliders(avatar, side) for side in SIDES},
        ),
    ]
    return [*pages, _shapes_tab(avatar, shapes)] if avatar.blend_shapes else pages


def soles(avatar: Avatar) -> list[int]:
    """A vertex under each foot, for the shadow; none if the video did not show the feet."""
    feet, posed = avatar.body.regions["feet"], avatar.posed_mesh(avatar.pose())
    if avatar.filmed[feet].float().mean() < 0.1:
        return []
    places = [posed[feet & (side * posed[:, 0] > 0)].mean(0) * torch.tensor([1, 0, 1]) for side in (1, -1)]
    return torch.cdist(torch.stack(places), posed).argmin(1).tolist()


def _tab(label: str, view: dict[str, Any], groups: dict[str, list[Slider]], folded: str = "") -> dict[str, Any]:
    def described(slider: Slider) -> dict[str, Any]:
        return asdict(slider) | {"range": [min(-1 if slider.low else 0, slider.value), max(1, slider.value)]}

    listed = [
        {"label": title, "folded": title == folded, "sliders": [described(slider) for slider in sliders]}
        for title, sliders in groups.items()
    ]
    return {"label": label, "view": view, "groups": listed}


def _shapes_tab(avatar: Avatar, shapes: Mapping[str, float]) -> dict[str, Any]:
    """The whole caricature, then its regions, then any other blend shapes. It frames what they move."""
    first = _FIRST_WEIGHT + len(avatar.body.rig.expression_names)
    groups: dict[str, list[Slider]] = {"Caricature": [], "Blend shapes": []}
    for index, name in sorted(enumerate(avatar.blend_shapes), key=lambda item: item[1] != CARICATURE):
        region = name.removeprefix(region_shape(""))
        label = "Whole face" if name == CARICATURE else name if region == name else _words(region)
        slider = replace(_single(label, first + index, 1), value=float(shapes.get(name, 0)))
        groups["Blend shapes" if label == name else "Caricature"].append(slider)
    moves = torch.stack([*avatar.blend_shapes.values()]).norm(dim=-1).amax(0)
    moved = (moves > 0.05 * moves.max()) | avatar.body.regions["head"]
    used = {title: sliders for title, sliders in groups.items() if sliders}
    return _tab("Caricature" if "Caricature" in used else "Shapes", _view(avatar, moved, 1.4), used)


def _view(avatar: Avatar, region: Tensor, margin: float) -> dict[str, Any]:
    """Some of the (V,) `region`'s vertices, and their half width and half height at rest."""
    vertices = region.nonzero()[:, 0] if region.any() else torch.arange(len(region))
    points = avatar.posed_mesh(avatar.pose())[vertices]
    x, y, z = ((points.amax(0) - points.amin(0)) / 2).tolist()
    return {
        "vertices": vertices[spread_out(points, max(x, y, z) / 20)].tolist(),
        "extent": [max(x, z), y],
        "margin": margin,
    }


def _arms(avatar: Avatar, label: str, posture: str) -> Slider:
    joints = [f"{side}_{joint}" for side in SIDES for joint in ("collar", "shoulder", "elbow")]
    return Slider(label, _goals(named_pose(avatar, posture), joints))


def _body_sliders(avatar: Avatar) -> list[Slider]:
    spine = ("spine1", "spine2", "spine3")
    return [
        _arms(avatar, "Raise arms", "arms overhead"),
        _hinge("Twist", spine, 1, 0.25),
        _hinge("Lean", spine, 2, -0.15),
    ]


def _face_sliders(avatar: Avatar) -> list[Slider]:
    """By ARKit's names, which a model with expression codes converts."""
    rig = avatar.body.rig
    rest = rig.at_rest()

    def goals(starts: tuple[str, ...]) -> Goals:
        names = [name for name in ARKIT_NAMES if name.startswith(starts)]
        if not names:
            return []
        pose, _ = convert(replace(rest, expression=torch.ones(len(names))), names, rig)
        change = pose_values(pose) - pose_values(rest)
        return [(index, round(float(change[index]), 4)) for index in change.nonzero()[:, 0].tolist()]

    sliders = [Slider(label, goals(high), goals(low), has_codes(rig)) for label, (high, low) in _FACES.items()]
    return [Slider("Open mouth", [(3 * JOINT["jaw"], 0.35)]), *(slider for slider in sliders if slider.high)]


def _hand_sliders(avatar: Avatar, side: str) -> list[Slider]:
    """From spread, through whatever the motion does, to a fist."""
    ends = [named_pose(avatar, hands=name) for name in ("fist", "spread fingers")]

    def curl(label: str, fingers: Iterable[str]) -> Slider:
        joints = [f"{side}_{finger}{bone}" for finger in fingers for bone in (1, 2, 3)]
        return Slider(label, _goals(ends[0], joints), _goals(ends[1], joints))

    each = [curl(finger.title(), [finger]) for finger in ("thumb", "index", "middle", "ring", "pinky")]
    wrist = _hinge("Turn wrist", [f"{side}_wrist"], 0, -1.2)
    return [curl("Spread or fist", FINGERS), *each, wrist]


def _goals(pose: Pose, joints: Iterable[str]) -> Goals:
    return [(3 * JOINT[name] + k, float(pose.rotations[JOINT[name], k])) for name in joints for k in range(3)]


def _hinge(label: str, joints: Iterable[str], axis: int, angle: float) -> Slider:
    """Turns each joint by up to `angle` radians, either way."""
    places = [3 * JOINT[name] + axis for name in joints]
    return Slider(label, [(place, angle) for place in places], [(place, -angle) for place in places], adds=True)


def _single(label: str, index: int, goal: float, *, both_ways: bool = False) -> Slider:
    return Slider(label, [(index, goal)], [(index, -goal)] if both_ways else [], adds=both_ways)


def _words(name: str) -> str:
    """mouthSmileLeft gives "Mouth smile left"."""
    return re.sub(r"(?=[A-Z])|_", " ", name).capitalize()
