"""What mmpose saves for a video: its inferencer's list of frames, or its demo scripts' `results_*.json`."""

from pathlib import Path

import numpy as np
from pydantic import BaseModel, TypeAdapter, ValidationError

from splatar.errors import SplatarError
from splatar.perceive.keypoints import KEYPOINT_COUNT


class _Person(BaseModel):
    keypoints: list[tuple[float, float]]
    keypoint_scores: list[float]


class _Frame(BaseModel):
    frame_id: int
    instances: list[_Person]


class _DemoResults(BaseModel):
    instance_info: list[_Frame]


def read_mmpose(path: Path) -> dict[int, np.ndarray]:
    """By source frame from 0: (P, 133, 3) x, y and score, with pixel centres at +0.5."""
    try:
        content = TypeAdapter[list[_Frame] | _DemoResults](list[_Frame] | _DemoResults).validate_json(
            path.read_text(encoding="utf-8-sig")
        )
    except (ValidationError, UnicodeDecodeError) as error:
        raise SplatarError(f"{path} is damaged, or is not what mmpose saves for a video.") from error
    frames = content if isinstance(content, list) else content.instance_info
    first = min((frame.frame_id for frame in frames), default=0)  # the demo scripts count from 1
    return {frame.frame_id - first: _people(frame, path) for frame in frames}


def _people(frame: _Frame, path: Path) -> np.ndarray:
    people = np.zeros((len(frame.instances), KEYPOINT_COUNT, 3), np.float32)
    for row, person in zip(people, frame.instances, strict=True):
        if {len(person.keypoints), len(person.keypoint_scores)} != {KEYPOINT_COUNT}:
            raise SplatarError(f"{path} has {len(person.keypoints)} points a person, not COCO-WholeBody's 133.")
        row[:, :2], row[:, 2] = np.add(person.keypoints, 0.5), person.keypoint_scores
    return np.where(np.isfinite(people).all(-1, keepdims=True), people, 0)
