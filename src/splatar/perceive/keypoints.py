"""COCO-WholeBody's 133 points, as observations."""

import cv2
import numpy as np

from splatar.formats.landmarks import LANDMARK, LANDMARK_GROUPS
from splatar.formats.observations import Observations
from splatar.perceive.directions import ramp

KEYPOINT_COUNT = 133

_DOUBTFUL, _SURE = 0.3, 0.7  # scores
_FEWEST = 3  # of the body's points, in a valid view
_HULL_MARGIN = 0.08  # of the person's size


def confidences(keypoints: np.ndarray) -> np.ndarray:
    """(..., 133) from 0 to 1. Scores have no upper bound, and some RTMW models' are several times DWPose's."""
    scores = keypoints[..., 2]
    return ramp(scores / np.maximum(np.quantile(scores, 0.9, axis=-1, keepdims=True), 1), _DOUBTFUL, _SURE)


def as_observations(keypoints: np.ndarray, width: int, height: int) -> Observations:
    """From (N, 133, 3) x, y and score. There are no first guesses."""
    raw = Observations.of_whole_body(keypoints[..., :2], confidences(keypoints))
    points = raw.points
    confidence = raw.confidence * ((points >= 0) & (points <= (width, height))).all(-1)
    confidence[:, LANDMARK_GROUPS["face"]] *= _frontality(points)[:, None]
    valid = np.count_nonzero(confidence[:, LANDMARK_GROUPS["body"]], axis=1) >= _FEWEST
    return Observations(points, confidence * valid[:, None], raw.guesses, valid)


def _frontality(points: np.ndarray) -> np.ndarray:
    """(N,) The models draw a face on the back of a head too, mirrored. In profile its eyes close ranks."""
    right, left, chin = (points[:, LANDMARK[f"face_{index}"]] for index in (33, 263, 152))
    across, down = left - right, chin - (left + right) / 2
    width = (across[:, 0] * down[:, 1] - across[:, 1] * down[:, 0]) / (np.square(down).sum(1) + 1e-6)
    return ramp(width, zero=0.15, one=0.45)  # about 0.8 from the front


def hull_mask(points: np.ndarray, width: int, height: int) -> np.ndarray:
    """(H, W) uint8 for where no detector's mask is to be had: 160, a doubtful yes, round the (P, 2) points."""
    mask = np.zeros((height, width), np.uint8)
    if not len(points):
        return mask
    hull = cv2.convexHull(points.astype(np.int32))
    cv2.fillConvexPoly(mask, hull, 160)
    cv2.polylines(mask, [hull], True, 160, 1 + round(2 * _HULL_MARGIN * np.ptp(points, axis=0).max()))
    for x, y in points.astype(int):
        cv2.circle(mask, (x, y), 1, 255, cv2.FILLED)
    return mask
