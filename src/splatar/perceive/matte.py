"""A soft matte from a frame, the detector's rough mask and its landmarks."""

import cv2
import numpy as np

from splatar.formats.landmarks import LANDMARK_GROUPS
from splatar.formats.skeleton import SIDES
from splatar.perceive.plate import Plate, person_unit
from splatar.perceive.segment import BAND, segment

_FINGER_CHAINS = [[0, *range(first, first + 4)] for first in (1, 5, 9, 13, 17)]
_MIN_CONTRAST = 20.0  # grey levels between person and background below which colour says little about coverage
_CRISPNESS = 1.4  # takes out some of the lens's and the codec's blur, which the avatar's colours should not inherit
_EDGE_BLUR = 0.7
# RGB to luma and weighted chroma; video stores chroma at half the resolution, so it places an edge less well.
_LUMA_CHROMA = np.array([[0.299, 0.587, 0.114], [0.7, -0.587, -0.113], [-0.237, -0.463, 0.7]], np.float32)


def finger_bones(shape: tuple[int, ...], points: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """(H, W) bool, from a view's row of the observations."""
    bones = np.zeros(shape, np.uint8)
    for side in SIDES:
        columns = LANDMARK_GROUPS[f"{side}_hand"]
        if confidence[columns].max() > 0.5:
            hand = points[columns]
            palm = np.linalg.norm(hand[[5, 9, 17]] - hand[0], axis=1).max()
            chains = [np.floor(hand[chain]).astype(np.int32) for chain in _FINGER_CHAINS]
            cv2.polylines(bones, chains, False, 1, max(1, int(palm / 12)))
    return bones > 0


def _soften(image: np.ndarray, person: np.ndarray, plate: Plate | None, unit: float) -> np.ndarray:
    """Coverage along the outline: where each pixel's colour lies between the person's and the background's."""
    reach = max(1, round(unit / 3))
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * reach + 1, 2 * reach + 1))
    hard = person * np.uint8(255)
    inner, outer = cv2.erode(hard, disc), cv2.dilate(hard, disc)
    edge = np.flatnonzero(outer != inner)

    def at_edge(layer: np.ndarray) -> np.ndarray:
        return layer.reshape(person.size, -1).take(edge, axis=0).astype(np.float32)

    def nearby(layer: np.ndarray, where: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean of `layer` over `where` around each edge pixel, and whether there is any."""
        masked = cv2.copyTo(cv2.cvtColor(layer, cv2.COLOR_RGB2RGBA), where)
        sums = at_edge(cv2.boxFilter(masked, cv2.CV_32S, (4 * reach + 3, 4 * reach + 3), normalize=False))
        return sums[:, :3] * 255 / np.maximum(sums[:, 3:], 1), sums[:, 3] > 0

    front, has_front = nearby(image, inner)
    if plate is None:
        back, has_back = nearby(image, 255 - outer)
    else:
        change, has_back = nearby(cv2.addWeighted(image, 1, plate.image, -1, 128), 255 - outer)
        back = at_edge(plate.image) + change - 128
    offset, span = (at_edge(image) - back) @ _LUMA_CHROMA.T, (front - back) @ _LUMA_CHROMA.T
    span *= (has_front & has_back)[:, None]
    guess = at_edge(cv2.GaussianBlur(hard, (5, 5), 0.8))[:, 0] / 255
    coverage = ((offset * span).sum(1) + _MIN_CONTRAST**2 * guess) / ((span * span).sum(1) + _MIN_CONTRAST**2)
    hard.put(edge, np.rint(255 * coverage.clip(0, 1)).astype(np.uint8))
    soft = cv2.GaussianBlur(hard, (0, 0), _EDGE_BLUR)
    return cv2.addWeighted(soft, _CRISPNESS, soft, 0, 127.5 * (1 - _CRISPNESS))


def refine_matte(image: np.ndarray, rough: np.ndarray, fingers: np.ndarray | None, plate: Plate | None) -> np.ndarray:
    """(H, W) uint8, 255 = person. With the `finger_bones` the outline is sought anew; without, it is only softened."""
    left, top, width, height = cv2.boundingRect(((rough > 127) | (fingers is not None and fingers)).astype(np.uint8))
    matte = np.zeros_like(rough)
    if not width:
        return matte
    unit = person_unit(rough)
    margin = round(2 * BAND * unit)
    box = np.s_[max(0, top - margin) : top + height + margin, max(0, left - margin) : left + width + margin]
    image, plate = np.ascontiguousarray(image[box]), plate and plate.crop(box)
    person = rough[box] > 127 if fingers is None else segment(image, rough[box], fingers[box], plate, unit)
    matte[box] = _soften(image, person, plate, unit)
    return matte
