"""What a person looks like in one view: enough to tell them from another, and to notice something in the way."""

from dataclasses import dataclass

import cv2
import numpy as np

from splatar.formats.landmarks import LANDMARK, LANDMARK_GROUPS
from splatar.formats.skeleton import SIDES
from splatar.perceive.directions import leftward

_WORKING_AREA = 90**2  # pixels of person; a standing one is then about 220 tall
_BINS, _RANGES = (10, 12, 12), (0, 256, 68, 188, 68, 188)  # of OpenCV's 8-bit Lab
_FEWEST_PIXELS = 150  # of a part that counts as shown
_PART_WEIGHTS = np.array([0.6, 1, 1], np.float32)  # head, top, legs: a head changes most as it turns
# Metres.
_HEAD_RADIUS, _LIMB_RADIUS, _BONE_RADIUS, _REACH, _SHIN = 0.12, 0.06, 0.02, 0.22, 0.25


def _chains(*names: str) -> list[list[int]]:
    return [[LANDMARK[f"{side}_{name}"] for name in names] for side in SIDES]


_EARS, _SHOULDERS, _HIPS, _ANKLES = (np.ravel(_chains(name)) for name in ("ear", "shoulder", "hip", "ankle"))
_TORSO = [*_SHOULDERS, *_HIPS[::-1]]
_UPPER_ARMS, _LEGS = _chains("shoulder", "elbow"), _chains("hip", "knee", "ankle")
_LIMBS = _chains("shoulder", "elbow", "wrist", "index") + _chains("hip", "knee", "ankle", "foot_index")
# Along each axis, a colour also counts for its neighbours, since light and exposure change.
_SOFTEN = [
    np.exp(-0.5 * (np.subtract.outer(np.arange(bins), np.arange(bins)) / spread) ** 2, dtype=np.float32)
    for bins, spread in zip(_BINS, (0.9, 0.5, 0.5), strict=True)
]


@dataclass(frozen=True)
class Look:
    parts: np.ndarray  # (3, B) root shares of soft colours on the head, top and legs; zero for a part not shown
    colours: np.ndarray  # (B,) shares of colours on the mask and wherever the bones are
    centre: np.ndarray  # (2,) pixels, between the shoulders
    scale: float  # pixels a metre
    size: float  # pixels: the root of the mask's area
    yaw: float  # radians, 0 when facing the camera
    spill: float  # the share of the mask that is out of the skeleton's reach
    gaps: float  # the share of the torso and bones, as far as they are in the frame, that the mask lacks
    ledge: float  # the row of pixels at which a desk or the like cuts the person off; infinite if nothing does
    brightness: float  # the grey level of the person's highlights
    crispness: float  # the share of their strongest edges' slope that a slight blur takes away


def softened(shares: np.ndarray) -> np.ndarray:
    """(..., B) with each colour's share added to the colours like it."""
    cube = shares.reshape(*shares.shape[:-1], *_BINS).astype(np.float32)
    lightness, green_red, blue_yellow = _SOFTEN
    cube = green_red @ cube @ blue_yellow
    return (lightness @ cube.reshape(*shares.shape[:-1], _BINS[0], -1)).reshape(shares.shape)


def unlikeness(first: list[Look], second: list[Look]) -> np.ndarray:
    """(F, S) from 0 to 1: how little colour is shared by the least alike of the parts that both show."""
    ours, theirs = (np.stack([look.parts for look in looks], 1).astype(np.float32) for looks in (first, second))
    compared = ours.max(-1)[:, :, None] * theirs.max(-1)[:, None] > 0
    apart = (1 - ours @ theirs.swapaxes(1, 2)) * _PART_WEIGHTS[:, None, None]
    return np.where(compared.any(0), (apart * compared).max(0), 1)


def _pixels_per_metre(points: np.ndarray, guesses: np.ndarray) -> float:
    marks = [*_EARS, *_TORSO]
    spread, true_spread = (np.sqrt(values[marks, :2].var(0).sum()) for values in (points, guesses))
    return max(float(spread / max(true_spread, 0.1)), 1.0)


def _ledge(person: np.ndarray, bottom: int, points: np.ndarray, scale: float) -> float:
    """The mask ends at the row `bottom`. It is cut off if the skeleton goes on, and the frame too."""
    if bottom > 0.98 * len(person) or points[_ANKLES, 1].min() < bottom + _SHIN * scale:
        return np.inf
    # Hands that lie on a desk reach lower than its far edge.
    left, right = (points[_HIPS, 0].mean() + np.array([-1, 1]) * _HEAD_RADIUS * scale).astype(int).clip(0)
    trunk = person[:bottom, left:right][::-1]
    above = np.median(trunk.argmax(0)) if trunk.size else 0
    return float(bottom - min(above, _REACH * scale) - _BONE_RADIUS * scale)


def _crispness(grey: np.ndarray, where: np.ndarray) -> float:
    def steepest(image: np.ndarray) -> float:
        across, down = (slope[where].astype(np.float32) for slope in cv2.spatialGradient(image))
        return float(np.linalg.norm(np.square(across) + np.square(down))) ** 0.5

    return 1 - steepest(cv2.GaussianBlur(grey, (0, 0), 1.5)) / max(steepest(grey), 1e-3)


def describe(image: np.ndarray, mask: np.ndarray, points: np.ndarray, guesses: np.ndarray) -> Look | None:
    """From a view, its rough mask and its row of the observations. None if the mask is all but empty."""
    points = points[LANDMARK_GROUPS["body"]]
    person = cv2.threshold(mask, 127, 255, cv2.THRESH_BINARY)[1]
    if (area := cv2.countNonZero(person)) < _FEWEST_PIXELS:
        return None
    scale, zoom = _pixels_per_metre(points, guesses), (_WORKING_AREA / area) ** 0.5
    left, top, width, height = cv2.boundingRect(person)
    ledge = _ledge(person, top + height, points, scale)
    corners = np.vstack([points, (left, top), (left + width, top + height)])
    low, high = (np.clip(ends, 0, mask.shape[::-1]).astype(int) for ends in (corners.min(0) - 4, corners.max(0) + 4))
    image, person = (_resized(layer[low[1] : high[1], low[0] : high[0]], zoom) for layer in (image, person))
    inside, joints = person > 127, ((points - low) * zoom).clip(-1e4, 1e4).astype(np.int32)

    def drawn(chains: list[list[int]], metres: float, *, torso: bool = False, head: float = 0) -> np.ndarray:
        canvas, pixels = np.zeros_like(person), min(scale * zoom, 2000)
        cv2.polylines(canvas, [joints[chain] for chain in chains], False, 1, max(1, round(2 * metres * pixels)))
        if torso:
            cv2.fillConvexPoly(canvas, cv2.convexHull(joints[_TORSO]), 1)
        if head:
            cv2.circle(canvas, joints[_EARS].mean(0).astype(int).tolist(), round(head * pixels), 1, cv2.FILLED)
        return canvas > 0

    lab = cv2.cvtColor(image, cv2.COLOR_RGB2LAB).clip(_RANGES[::2], np.subtract(_RANGES[1::2], 1)).astype(np.uint8)

    def shares(where: np.ndarray) -> np.ndarray:
        counts = np.ravel(cv2.calcHist([lab], [0, 1, 2], where.view(np.uint8), _BINS, _RANGES))
        return counts / max(counts.sum(), 1) * (counts.sum() >= _FEWEST_PIXELS)

    top_half = drawn(_UPPER_ARMS, _LIMB_RADIUS, torso=True)
    regions = drawn([], 0, head=_HEAD_RADIUS), top_half, drawn(_LEGS, _LIMB_RADIUS) & ~top_half
    parts = softened(np.stack([shares(region & inside) for region in regions]))
    bones = drawn(_UPPER_ARMS + _LEGS, _BONE_RADIUS, torso=True, head=_HEAD_RADIUS / 2)
    reach = drawn([*_LIMBS, _TORSO], _REACH, torso=True, head=_HEAD_RADIUS + _REACH / 2)
    grey, (sideways, _, depth) = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), leftward(guesses[None], "shoulder")[0]
    return Look(
        parts=np.sqrt(parts / np.maximum(parts.sum(1, keepdims=True), 1e-9)).astype(np.float16),
        colours=shares(inside | bones).astype(np.float16),
        centre=points[_SHOULDERS].mean(0),
        scale=scale,
        size=area**0.5,
        yaw=float(np.arctan2(depth, sideways)),
        spill=float((inside & ~reach).sum() / max(inside.sum(), 1)),
        gaps=float((bones & ~inside).sum() / max(bones.sum(), 1)),
        ledge=ledge,
        brightness=float(np.quantile(grey[person > 0], 0.98)),
        crispness=_crispness(grey, person > 0),
    )


def _resized(image: np.ndarray, zoom: float) -> np.ndarray:
    size = [max(2, round(side * zoom)) for side in image.shape[1::-1]]
    # Averaging over areas is slow, so it starts from no more than twice the size.
    return cv2.resize(cv2.resize(image, [2 * side for side in size]), size, interpolation=cv2.INTER_AREA)
