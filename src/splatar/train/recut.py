"""Mending a mask, once the background says what lies behind the person and the avatar where they end.

A pixel changes sides only on the background's word. Where that is the person's colour too, the mask stands.
"""

import cv2
import numpy as np

from splatar.perceive.matte import refine_matte
from splatar.perceive.plate import Plate, person_unit

_REACH = 5.0  # `person_unit`s from the mask or the avatar
_NOISE, _SLIDE = 3.0, 0.7  # grey levels; pixels by which the background's edges may be off
_SAME, _OTHER, _CLEARLY_OTHER = 2.0, 3.0, 4.0  # standard deviations
_DEEPEST_SHADOW = 0.35  # of the light


def _disc(radius: float) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(radius) + 1,) * 2)


def _grown(region: np.ndarray, radius: float) -> np.ndarray:
    return cv2.dilate(region.view(np.uint8), _disc(radius)) > 0


def _without_slivers(region: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(region.view(np.uint8), cv2.MORPH_OPEN, _disc(1)) > 0


def _parts_touching(region: np.ndarray, other: np.ndarray) -> np.ndarray:
    count, labels = cv2.connectedComponents(region.view(np.uint8))
    touches = np.zeros(count, bool)
    touches[labels[region & other]] = True
    return touches.take(np.asarray(labels, np.int32))


def _surprise(image: np.ndarray, behind: np.ndarray, clear: np.ndarray, unit: float) -> tuple[np.ndarray, np.ndarray]:
    """How unlike the background each pixel is, in standard deviations: as it is, and if a shadow may fall on it."""
    photo, scene = image.astype(np.float32), behind.astype(np.float32)

    def dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return cv2.transform(first * second, np.full((1, 3), 1 / 3))

    shade = (dot(photo, scene) / (dot(scene, scene) + 1)).clip(_DEEPEST_SHADOW, 1)
    lit, shaded = (dot(miss, miss) for miss in (photo - scene, photo - shade[..., None] * scene))
    window = (2 * round(2 * _REACH * unit) + 1,) * 2
    nearby = cv2.blur(shaded * clear, window) / (cv2.blur(clear.astype(np.float32), window) + 1e-3)
    edges = cv2.morphologyEx(scene, cv2.MORPH_GRADIENT, _disc(1)) * (_SLIDE / 2)
    variance = _NOISE**2 + np.maximum(nearby, 0) + dot(edges, edges)
    return np.sqrt(lit / variance), np.sqrt(shaded / variance)


def recut_mask(image: np.ndarray, mask: np.ndarray, behind: np.ndarray, avatar: np.ndarray) -> np.ndarray:
    """All are whole frames of uint8: the photo, its mask, the background's render and the avatar's alpha."""
    unit, whole = person_unit(mask), mask.copy()
    left, top, width, height = cv2.boundingRect(np.maximum(mask, avatar))
    margin = round(3 * _REACH * unit)
    box = np.s_[max(top - margin, 0) : top + height + margin, max(left - margin, 0) : left + width + margin]
    image, mask, behind, avatar = (np.ascontiguousarray(layer[box]) for layer in (image, mask, behind, avatar))

    inside, expected = mask > 127, avatar > 127
    near = cv2.distanceTransform((~(inside | expected)).view(np.uint8), cv2.DIST_L2, 3) < _REACH * unit
    lit, shaded = _surprise(image, behind, ~near, unit)
    removed = _without_slivers(inside & (lit < _SAME) & ~_grown(avatar > 64, 1))
    # Video smears the person's colour a pixel or two outwards, so only what goes beyond that counts.
    beyond = ~_grown(inside, 1 + unit / 4)
    strange = _without_slivers(beyond & (shaded > _CLEARLY_OTHER))
    strange &= ~_parts_touching(strange, ~near)  # what goes on further is something else, such as a ball
    missed = strange | _without_slivers(beyond & expected & (lit > _OTHER))
    added = _grown(missed, 2 + unit / 4) & (lit > _OTHER) & (missed | ~beyond)
    person = (inside | added) & ~removed
    person = _parts_touching(person, inside)

    changed = _grown(person != inside, 2 + unit / 3)
    soft = refine_matte(image, person * np.uint8(255), None, Plate(behind, np.ones_like(person)))
    whole[box] = np.where(changed, soft, mask)
    return whole
