"""Which of the hands found in a frame is the left one, which the right, and which is neither."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import expit, logit

from splatar.formats.landmarks import LANDMARK
from splatar.formats.skeleton import SIDES
from splatar.perceive.directions import unit_vectors

# Lengths are in palms.
_ODDS_PER_PALM = 2.0
_MAX_FROM_WRIST = 1.5
_SAME_HAND = 0.25
_TOUCHING = 2.0
_CROP_SIDE = 3.6
_TIGHT_CROP_SIDE = 3.1
_AGREEMENT = 0.25
_GREY = (90, 90, 90)
_SURE_WRIST = 0.8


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


def _apart(first: Hand, second: Hand) -> float:
    return float(np.linalg.norm((first.points - second.points)[:, :2], axis=-1).mean())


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
        apart = [_apart(hand, other) for other, _ in hands.values()]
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
    if visibility[wrist] < _SURE_WRIST or np.linalg.norm(body[wrist] - clear.points[0, :2]) > _TOUCHING * clear.palm:
        return hands

    painted, hull = image.copy(), cv2.convexHull(clear.points[:, :2].astype(np.int32))
    cv2.fillConvexPoly(painted, hull, _GREY)
    cv2.polylines(painted, [hull], True, _GREY, max(1, round(clear.palm / 6)))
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


def _mirrored(image: np.ndarray, centre: np.ndarray, up: np.ndarray, side: float, find: FindHand) -> Hand | None:
    width = image.shape[1]
    hand = find(cv2.flip(image, 1), np.array([width - centre[0], centre[1]]), up * (-1, 1), side)
    return hand and Hand(hand.points * (-1, 1, 1) + (width, 0, 0), hand.presence, 1 - hand.leftness)


def recover_pressed_hand(
    image: np.ndarray, hands: Hands, body: np.ndarray, visibility: np.ndarray, find: FindHand
) -> Hands | None:
    """Both hands, if one lies against the only one found, as in clapping.

    Painting that one out would take this one's fingers too, so the picture is cut along its middle instead. The
    network doubts what is left, yet places it well: it is believed if it says the same of the mirror image.
    """
    if len(hands) != 1:
        return None
    ((clear_side, (clear, _)),) = hands.items()
    side = SIDES[1 - SIDES.index(clear_side)]
    wrist, (root, tip) = LANDMARK[f"{side}_wrist"], clear.points[[0, 12], :2]
    if visibility[wrist] < _SURE_WRIST or np.linalg.norm(body[wrist] - root) > _TOUCHING * clear.palm:
        return None

    up = unit_vectors(tip - root)
    across = np.array([-up[1], up[0]])
    across *= np.sign(across @ (body[wrist] - body[LANDMARK[f"{clear_side}_wrist"]]))
    half = root + 2 * _CROP_SIDE * clear.palm * np.array([up, -up, -up - across, up - across])
    cut = cv2.fillConvexPoly(image.copy(), half.astype(np.int32), _GREY)
    crop = (root + tip + across * clear.palm) / 2, up, _TIGHT_CROP_SIDE * clear.palm
    if not (plain := find(cut, *crop)) or not (mirrored := _mirrored(cut, *crop, find)):
        return None
    likeliest = max(plain, mirrored, key=lambda hand: hand.leftness if side == "left" else -hand.leftness)
    points = np.column_stack([(plain.points + mirrored.points)[:, :2] / 2, likeliest.points[:, 2]])
    other = Hand(points, max(plain.presence, mirrored.presence), likeliest.leftness)
    doubt = _apart(plain, mirrored) / (_AGREEMENT * clear.palm)
    at_wrist = np.linalg.norm(points[0, :2] - body[wrist]) < clear.palm
    if doubt > 1 or not at_wrist or _apart(other, clear) < _SAME_HAND * clear.palm:
        return None
    return hands | {side: (other, 0.7 - 0.4 * doubt)}
