"""The clean plate: what a static camera sees when the person is not in the way."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from splatar.formats.capture import View
from splatar.formats.images import read_image
from splatar.perceive.local_colour import local_mean

BYSTANDERS_FOLDER = "bystanders"  # beside the rough masks: everybody else's, for the views that have any
_MIN_SIGHTINGS = 3  # the fewest of which a median rejects one
_FILL_CELL = 4


@dataclass(frozen=True)
class Plate:
    image: np.ndarray  # (H, W, 3) uint8
    seen: np.ndarray  # (H, W) bool; elsewhere the image is filled in from its surroundings

    def crop(self, box: tuple[slice, slice]) -> "Plate":
        return Plate(self.image[box].copy(), self.seen[box].copy())


def person_unit(mask: np.ndarray) -> float:
    """The length, in pixels, by which distances near the outline scale: about 8 mm on a whole standing person."""
    return max(1.0, float(np.sqrt(np.count_nonzero(mask > 127))) / 100)


def everybody(landmarks: Path, view: View) -> np.ndarray:
    """(H, W) uint8: the rough mask of the person and of any bystanders."""
    mask, others = read_image(landmarks / view.png_name), landmarks / BYSTANDERS_FOLDER / view.png_name
    return np.maximum(mask, read_image(others)) if others.exists() else mask


def clear_of_person(mask: np.ndarray, units: float = 3) -> np.ndarray:
    """(H, W) bool: further from the mask than its outline is likely to be wrong."""
    side = 2 * round(units * person_unit(mask)) + 1
    return cv2.dilate(mask, np.ones((side, side), np.uint8)) <= 64


def _sort_in_place(layers: list[np.ndarray]) -> None:
    # Odd-even transposition on whole images is several times faster than numpy's sort of each pixel.
    for sweep in range(len(layers)):
        for low in range(sweep % 2, len(layers) - 1, 2):
            pair = layers[low], layers[low + 1]
            layers[low], layers[low + 1] = np.minimum(*pair), np.maximum(*pair)


def build_plate(samples: Iterable[tuple[np.ndarray, np.ndarray]]) -> Plate:
    """Each pixel's median over those (image, rough mask) samples, at most 255, in which it is clear of the person."""
    layers, clear = [], []
    for image, mask in samples:
        covered = ~clear_of_person(mask)
        layers.append(image | (covered[..., None] * np.uint8(255)))  # sorts last
        clear.append(~covered)
    sightings = np.add.reduce(clear, dtype=np.uint8)
    _sort_in_place(layers)
    median = layers[0]
    for rank in range(1, len(layers) // 2 + 1):
        cv2.copyTo(layers[rank], (sightings // 2 == rank).astype(np.uint8), median)
    seen = sightings >= min(_MIN_SIGHTINGS, len(layers))
    height, width = seen.shape
    filled = cv2.resize(local_mean(median.astype(np.float32), seen, _FILL_CELL), None, fx=_FILL_CELL, fy=_FILL_CELL)
    return Plate(np.where(seen[..., None], median, filled[:height, :width].round().astype(np.uint8)), seen)
