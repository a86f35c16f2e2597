"""The settings that a dataset implies. They lie between the preset and the user's own."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from splatar.capture.layouts import recognise, supplies
from splatar.settings.layers import Layer, as_layer
from splatar.settings.root import Settings

_EVERY_FRAME = 10_000
_BY_LAYOUT: dict[str | None, dict[str, Any]] = {
    "neuman": {"frames.fps": 5, "eval.max_frames": _EVERY_FRAME},  # thinned from 15-second videos to 37-104 frames
    "xhumans": {"frames.fps": 30, "eval.max_frames": _EVERY_FRAME, "eval.fitting": "none", "scene.enabled": False},
}
# The stages that need not run, once their work is supplied.
_BY_PART: dict[str, dict[str, Any]] = {
    "masks": {"masks.estimator": "matte"},
    "keypoints": {"landmarks.estimator": "holistic"},
    "first_poses": {"regressors.body": "none"},
    "poses": {"regressors.body": "none"},
    "first_faces": {"regressors.face": "none"},
}


def implied_settings(source: Path, settings: Settings) -> Layer:
    """`settings` are the subject's without them."""
    layout, parts = recognise(source), supplies(source, settings.frames.ignore)
    implied = dict(_BY_LAYOUT.get(layout, {}))
    for part in parts:
        implied |= _BY_PART.get(part, {})
    if "poses" in parts and layout != "xhumans":
        implied |= {"regressors.face": "none", "body.gender": "male"}  # ExAvatar's fit has DECA's work in it.
    elif "poses" in parts and settings.body.model == "smplx":
        implied["train.alignments"] = 0  # They were registered to scans, which no fit to pictures improves on.
        with suppress(OSError, ValueError):  # The frames stage explains what is wrong with the file.
            gender = (source / "gender.txt").read_text(encoding="utf-8-sig").strip().lower()
            implied |= {"body.gender": gender} if gender in ("male", "female", "neutral") else {}
    return as_layer(implied)
