"""The settings that a dataset implies. They lie between the preset and the user's own."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from splatar.capture.layouts import RIG_LAYOUTS, recognise, supplies
from splatar.errors import SplatarError
from splatar.settings.layers import Layer, as_layer
from splatar.settings.root import Settings

_EVERY_FRAME = 10_000
_BY_LAYOUT: dict[str | None, dict[str, Any]] = {
    "neuman": {"frames.fps": 5, "eval.max_frames": _EVERY_FRAME},  # thinned from 15-second videos to 37-104 frames
    "xhumans": {"frames.fps": 30, "eval.max_frames": _EVERY_FRAME, "eval.fitting": "none", "scene.enabled": False},
    **{layout: {"scene.enabled": False} for layout in RIG_LAYOUTS},
}
# The stages that need not run, once their work is supplied.
_BY_PART: dict[str, dict[str, Any]] = {
    "masks": {"masks.estimator": "matte"},
    "keypoints": {"landmarks.estimator": "holistic"},
    "first_poses": {"regressors.body": "none"},
    "poses": {"regressors.body": "none"},
    "first_faces": {"regressors.face": "none"},
}
_PAPERS_STEPS_A_FRAME = {"neuman": 500, "xhumans": 25}


def _papers_schedule(source: Path, settings: Settings) -> dict[str, Any]:
    """ExAvatar trains on all of a dataset's training frames, for a fixed number of steps each."""
    from splatar.capture.datasets import open_dataset

    dataset = open_dataset(source)
    count = min(_EVERY_FRAME, sum(not shot.held_out for shot in dataset.split(settings.frames, settings.split)))
    steps = count * _PAPERS_STEPS_A_FRAME[dataset.layout]
    schedule = {"frames.max_count": count, "train.max_frames": count, "train.steps": steps}
    # X-Humans is 800 by 1200, and training's memory is reckoned from this setting.
    return schedule | ({"frames.max_side": 1200} if dataset.layout == "xhumans" else {"scene.steps": steps})


def implied_settings(source: Path, settings: Settings) -> Layer:
    """`settings` are the subject's without them."""
    layout, parts = recognise(source), supplies(source, settings.frames.ignore)
    implied = dict(_BY_LAYOUT.get(layout, {}))
    if settings.field.kind == "paper" and layout in _PAPERS_STEPS_A_FRAME:
        with suppress(SplatarError):  # The frames stage says so, without stopping the other subjects.
            implied |= _papers_schedule(source, settings)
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
