"""Which of the hands found in a frame is the left one, which the right, and which is neither."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import expit, logit

from splatar.formats.landmarks import LANDMARK
from splatar.formats.skeleton import SIDES

# Lengths are in palms.
_ODDS_PER_PALM = 2.0
_MAX_FROM_WRIST = 1.5
_SAME_HAND = 0.25
_TOUCHING = 2.0
_CROP_SIDE = 3.6


@dataclass(frozen=True)
class Hand:
    points: np.ndarray  # (21, 3) pixels
    presence: float  # the chance that this is a hand at all
    leftness: float  # the chance that it is a left hand, by its look alone

    @property
    def palm(self) -> float:
        """Pixels from the wrist to the middle knuckle, in 3D."""
        return max(float(np.linalg.norm(self.points[9] - self.points[0])), 1e-3)


Hands = dict[str, tuple[Hand, float]]  # by side, with a confidence
FindHand = Callable[[np.ndarray, np.ndarray, np.ndarray, float], Hand | None]  # image, crop's centre, up, side


def assign_hands(found: list[Hand], body: np.ndarray, visibility: np.ndarray) -> Hands:
    """The nearer of the (33, 2) `body`'s wrists decides the side; where they are close, the hand's own look does."""
    wrists = [LANDMARK[f"{side}_wrist"] for side in SIDES]
    candidates = []
    for hand in found:
        reach = np.linalg.norm(body[wrists] - hand.points[0, :2], axis=-1) / hand.palm
        left = expit(logit(np.clip(hand.leftness, 0.02, 0.98)) + _ODDS_PER_PALM * (reach[1] - reach[0]))
        side, certainty = int(left < 0.5), float(abs(2 * left - 1))
        if hand.presence > 0.5 and certainty > 0.4 and reach[side] < _MAX_FROM_WRIST and visibility[wrists[side]] > 0.5:
            candidates.append((hand.presence * certainty, SIDES[side], hand))

    hands: Hands = {}
    for confidence, name, hand in sorted(candidates, key=lambda candidate: -candidate[0]):
        apart = [np.linalg.norm((hand.points - other.points)[:, :2], axis=-1).mean() for other, _ in hands.values()]
        if name not in hands and min(apart, default=np.inf) > _SAME_HAND * hand.palm:
            hands[name] = hand, confidence
    return hands


def separate_hands(image: np.ndarray, hands: Hands, body: np.ndarray, visibility: np.ndarray, find: FindHand) -> Hands:
    """When hands touch, both trackers settle on the clearer one. Paint that one out, and look for the other again."""
    if not hands:
        return hands
    clear_side = max(hands, key=lambda side: hands[side][1])
    clear, side = hands[clear_side][0], SIDES[1 - SIDES.index(clear_side)]
    wrist, index, pinky = (LANDMARK[f"{side}_{name}"] for name in ("wrist", "index", "pinky"))
    if visibility[wrist] < 0.8 or np.linalg.norm(body[wrist] - clear.points[0, :2]) > _TOUCHING * clear.palm:
        return hands

    painted, hull, grey = image.copy(), cv2.convexHull(clear.points[:, :2].astype(np.int32)), (90, 90, 90)
    cv2.fillConvexPoly(painted, hull, grey)
    cv2.polylines(painted, [hull], True, grey, max(1, round(clear.palm / 6)))
    up = body[[index, pinky]].mean(axis=0) - body[wrist]
    centre = body[wrist] + up * clear.palm / max(float(np.linalg.norm(up)), 1e-3)
    for _ in range(2):  # the second crop follows the first result
        if (other := find(painted, centre, up, _CROP_SIDE * clear.palm)) is None:
            return hands
        points = other.points[:, :2]
        centre, up = (points.min(axis=0) + points.max(axis=0)) / 2, points[9] - points[0]
    assert other is not None
    again = assign_hands([clear, other], body, visibility)
    return again if len(again) == 2 else hands
