"""MediaPipe Holistic on a run of frames, in the observation format."""

import os
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TextIO

import numpy as np
from mediapipe.python.solutions.holistic import Holistic

from splatar.formats.landmarks import LANDMARK_GROUPS, LANDMARK_NAMES

_WARM_UP_PASSES = 2  # the person detector's crop is loose; each pass crops by the landmarks of the one before


@dataclass(frozen=True)
class Detection:
    """One row of `Observations`, before any repair."""

    points: np.ndarray  # (L, 2)
    confidence: np.ndarray  # (L,)
    guesses: np.ndarray  # (L, 3)
    mask: np.ndarray  # (H, W) uint8, 255 = person


@contextmanager
def native_logs_silenced() -> Iterator[TextIO]:
    """Discard what TensorFlow Lite writes to file descriptor 2, which no setting stops; yield the real stream."""
    sys.stderr.flush()
    with os.fdopen(os.dup(2), "w") as terminal, open(os.devnull, "w") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), 2)
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", message="SymbolDatabase.GetPrototype")
                yield terminal
        finally:
            os.dup2(terminal.fileno(), 2)


def _coordinates(landmarks: Any) -> np.ndarray:
    return np.array([(point.x, point.y, point.z) for point in landmarks.landmark], np.float32)


def _detection(result: Any, height: int, width: int) -> Detection:
    guesses = np.zeros((len(LANDMARK_NAMES), 3), np.float32)
    confidence = np.zeros(len(LANDMARK_NAMES), np.float32)
    if result.pose_landmarks is None:
        return Detection(guesses[:, :2], confidence, guesses, np.zeros((height, width), np.uint8))
    for group, columns in LANDMARK_GROUPS.items():
        if (landmarks := getattr(result, f"{'pose' if group == 'body' else group}_landmarks")) is not None:
            guesses[columns] = _coordinates(landmarks) * (width, height, width)  # depth has the scale of x
            confidence[columns] = 1
    points = guesses[:, :2].copy()
    body = LANDMARK_GROUPS["body"]
    guesses[body] = _coordinates(result.pose_world_landmarks)
    confidence[body] = [point.visibility for point in result.pose_landmarks.landmark]
    return Detection(points, confidence, guesses, (result.segmentation_mask * 255 + 0.5).astype(np.uint8))


def track(images: Iterable[np.ndarray]) -> Iterator[Detection]:
    """Follow the most prominent person through (H, W, 3) uint8 images, with a fresh tracker and no smoothing."""
    with Holistic(
        smooth_landmarks=False, enable_segmentation=True, smooth_segmentation=False, refine_face_landmarks=True
    ) as model:
        tracking = False
        for image in images:
            result = model.process(image)
            if not tracking and result.pose_landmarks is not None:
                for _ in range(_WARM_UP_PASSES):
                    result = model.process(image)
            tracking = result.pose_landmarks is not None
            yield _detection(result, *image.shape[:2])
