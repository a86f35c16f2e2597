"""The page's HTML, with its style, scripts and data inside."""

import base64
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from splatar.avatar.formulas import BACK_FACE
from splatar.avatar.model import Avatar
from splatar.export.page.controls import pose_values, soles, tabs
from splatar.export.page.figure import pack_mesh, pack_rig, pack_splats
from splatar.export.page.payload import Packed, encode_payload
from splatar.formats.motion import Motion
from splatar.motion.builtin import BUILT_IN
from splatar.motion.playback import resampled
from splatar.motion.sliders import Keys, weights_along
from splatar.render import conventions

_WEB = Path(__file__).with_name("web")
_FASTEST = 30.0  # poses a second; the page blends between them
_POSE_STEP = 2**-11  # radians, metres and weights
_CONSTANTS = ("NEAR", "LOW_PASS", "GUARD_BAND", "MIN_ALPHA", "MAX_ALPHA")


def encode_page(
    avatar: Avatar,
    shapes: Mapping[str, float],
    motions: Mapping[str, Motion],
    paused_at: float | None,
    name: str,
    changing: Keys,
) -> bytes:
    """It opens playing the first of `motions`, or `wave`, unless it is `paused_at` that many seconds into it.

    The sliders start at `shapes`. The `changing` weights are part of every motion.
    """
    first = next(iter(motions), "wave")
    motions = dict(motions) | {title: make(avatar) for title, make in BUILT_IN.items() if title not in motions}
    payload = {
        "rig": pack_rig(avatar),
        "mesh": pack_mesh(avatar),
        "splats": pack_splats(avatar),
        "rest": pose_values(avatar.pose()).tolist(),
        "motions": [_pack_motion(avatar, title, motion, changing) for title, motion in motions.items()],
        "opening": {"motion": list(motions).index(first), "pausedAt": paused_at},
        "shapeCount": len(avatar.blend_shapes),
        "tabs": tabs(avatar, shapes),
        "soles": soles(avatar),
        "constants": {key: getattr(conventions, key) for key in _CONSTANTS} | {"BACK_FACE": BACK_FACE},
        "shaders": {file.stem: file.read_text(encoding="utf-8") for file in sorted(_WEB.glob("*.glsl"))},
    }
    # An import map lets the modules import each other by name, from within the one file and with no bundler.
    modules = {file.name: f"data:text/javascript;base64,{_text(file.read_bytes())}" for file in _WEB.glob("*.js")}
    pages = Environment(loader=FileSystemLoader(_WEB), autoescape=True, undefined=StrictUndefined)
    page = pages.get_template("page.html").render(name=name, modules=modules, payload=_text(encode_payload(payload)))
    return page.encode(errors="replace")


def _pack_motion(avatar: Avatar, name: str, motion: Motion, changing: Keys) -> dict[str, Any]:
    even = resampled(motion, min(motion.fps, _FASTEST))
    rows = torch.cat([pose_values(even.poses), weights_along(changing, avatar.blend_shapes, even)], 1)
    return {"name": name, "fps": even.fps, "poses": Packed(rows, _POSE_STEP, running=True)}


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()
