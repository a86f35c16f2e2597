"""Moves a rough mask's outline to where the colours say the person ends. Lengths are in `person_unit`s."""

import cv2
import numpy as np

from splatar.perceive.local_colour import ColourModel, local_model
from splatar.perceive.plate import Plate

BAND = 5.0  # how far from the rough outline the true one is sought
_GAP_WIDTH = 8.0  # the widest gap, between the legs or under an arm, that the detector overlooks
_FINGER_REACH = 3.0  # around a hand's bones, the rough outline counts for less
_SURE_INSIDE, _SURE_OUTSIDE = 1.2, 1.8  # colours are sampled beyond these distances
_CELL = 7  # samples, about a unit apart, along the side of a colour model's cell
_SMOOTHING = 0.35

# Evidence is in log odds of person against background.
_PER_UNIT, _MAX_PRIOR, _MAX_EVIDENCE = 2.5, 8.0, 10.0
_FINGER_PRIOR = 3.0
_GAP_PRIOR = 1.0
_SHADOW_SHARE, _SHADOW_COST = 0.1, 3.5

_PERSON_NOISE, _PLATE_NOISE, _BACKGROUND_NOISE = 5.0, 2.5, 4.0  # grey levels
_PLATE_MATCH, _PLATE_NEAR_MATCH = 6.0, 16.0
_COLOUR_BINS = 32
_ALIEN_RATIO, _MIN_SHARE = 5.0, 2e-4
_LIGHTS = (1.0, 0.85, 0.7, 0.55)


def _signed_distance(inside: np.ndarray) -> np.ndarray:
    """Pixels to the outline, positive inside. The image's border is not an outline."""
    mask = inside.astype(np.uint8)
    distance = cv2.distanceTransform(mask, cv2.DIST_L2, 3) - cv2.distanceTransform(1 - mask, cv2.DIST_L2, 3)
    return np.clip(distance - (mask - np.float32(0.5)), -1e4, 1e4)


def _morph(region: np.ndarray, operation: int, side: float) -> np.ndarray:
    return cv2.morphologyEx(region.astype(np.uint8), operation, np.ones((int(side) | 1,) * 2, np.uint8)) > 0


def _alien_colours(image: np.ndarray, samples: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """Where `image` has a colour that is common just outside the person, or in its shade, and rare on them."""

    def shares(colours: np.ndarray, where: np.ndarray) -> np.ndarray:
        counts = cv2.calcHist([colours], [0, 1, 2], where.astype(np.uint8), [_COLOUR_BINS] * 3, [0, 256] * 3)
        return counts.reshape((_COLOUR_BINS,) * 3) / max(1, int(np.count_nonzero(where)))

    around = (depth < -_SURE_OUTSIDE) & (depth > -2 * BAND)
    background = np.max([shares(cv2.convertScaleAbs(samples, alpha=light), around) for light in _LIGHTS], axis=0)
    alien = background > _ALIEN_RATIO * shares(samples, depth > _SURE_INSIDE) + _MIN_SHARE
    table = cv2.Mat(alien.astype(np.float32), wrap_channels=False)
    return cv2.calcBackProject([image], [0, 1, 2], table, [0, 256] * 3, 1) > 0


def _overlooked_gaps(
    image: np.ndarray, inside: np.ndarray, alien: np.ndarray, plate: Plate | None, unit: float
) -> np.ndarray:
    """Narrow parts of `inside` that look like background. Wide ones are clothes or skin of the same colour."""
    alike = similar = alien
    if plate is not None:
        difference = cv2.absdiff(image, plate.image)
        alike, similar = (
            alien | (plate.seen & (cv2.inRange(difference, np.zeros(3), np.full(3, limit)) > 0))
            for limit in (_PLATE_MATCH, _PLATE_NEAR_MATCH)
        )
    return alike & _morph(similar & inside, cv2.MORPH_TOPHAT, _GAP_WIDTH * unit)


def _keep_anchored(region: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """The connected parts of `region` that hold one of `anchors`."""
    count, labels = cv2.connectedComponents(region.astype(np.uint8), connectivity=4)
    anchored = np.zeros(count, bool)
    anchored[labels[anchors & region]] = True
    return region if anchored[1:].all() else anchored.take(np.asarray(labels, np.int32))


def tidy(person: np.ndarray, rough: np.ndarray) -> np.ndarray:
    """Without specks away from the uint8 `rough` mask, and without holes where that has no doubt."""
    return ~_keep_anchored(~_keep_anchored(person, rough > 200), rough < 230)


def segment(image: np.ndarray, rough: np.ndarray, fingers: np.ndarray, plate: Plate | None, unit: float) -> np.ndarray:
    """(H, W) bool. `rough` is uint8, and `fingers` marks the bones of the detected hands."""
    height, width = rough.shape
    step = round(unit)

    def thin_out(layer: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(layer[::step, ::step])

    samples, sample_depth = thin_out(image), _signed_distance(thin_out(rough) > 127) * (step / unit)
    to_samples = np.array([[1 / step, 0, 0], [0, 1 / step, 0]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    depth = cv2.warpAffine(sample_depth, to_samples, (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    gaps = _overlooked_gaps(image, depth > 0, _alien_colours(image, samples, sample_depth), plate, unit)
    hands = _morph(fingers, cv2.MORPH_DILATE, 2 * _FINGER_REACH * unit)

    pixels = np.flatnonzero((np.abs(depth) < BAND) | gaps | hands)
    rows, columns = np.divmod(pixels.astype(np.int32), width)

    def at_pixels(layer: np.ndarray) -> np.ndarray:
        return layer.reshape(height * width, -1).take(pixels, axis=0).T.astype(np.float32, order="C")

    def model(values: np.ndarray, where: np.ndarray) -> ColourModel:
        return local_model(values, where, _CELL, rows // step, columns // step)

    on_person = ((sample_depth > _SURE_INSIDE) | thin_out(fingers)) & ~thin_out(gaps)
    on_background = (sample_depth < -_SURE_OUTSIDE) & ~thin_out(hands)
    noise: float | np.ndarray = _BACKGROUND_NOISE
    if plate is None:
        background = model(samples, on_background)
    else:  # Modelling the difference from the plate follows changes of exposure and the person's shadow.
        change = model(samples.astype(np.int16) - thin_out(plate.image), on_background)
        background = ColourModel(change.mean + at_pixels(plate.image), change.covariance)
        noise = np.where(plate.seen[rows, columns], np.float32(_PLATE_NOISE), np.float32(_BACKGROUND_NOISE))

    colours = at_pixels(image)
    lit, shaded = background.surprise(colours, noise), background.shaded(_SHADOW_SHARE).surprise(colours, noise)
    odds = np.minimum(lit, shaded + _SHADOW_COST) - model(samples, on_person).surprise(colours, _PERSON_NOISE)
    prior = np.clip(_PER_UNIT * depth.take(pixels), -_MAX_PRIOR, np.where(gaps.take(pixels), _GAP_PRIOR, _MAX_PRIOR))
    prior = np.where(hands.take(pixels), np.maximum(prior, -_FINGER_PRIOR), prior)
    prior = np.where(fingers.take(pixels), np.maximum(prior, _FINGER_PRIOR), prior)

    votes = (depth > 0) * np.uint8(255)
    votes.put(pixels, np.clip(128 + (odds + prior) * (128 / _MAX_EVIDENCE), 0, 255).astype(np.uint8))
    return tidy(cv2.GaussianBlur(votes, (0, 0), _SMOOTHING * unit) > 127, rough)
