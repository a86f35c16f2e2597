"""Everybody in a run of views. Holistic follows one person, so each is painted out before it looks for the next."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from splatar.formats.images import read_image, write_image
from splatar.perceive.holistic import Detection, Tracker
from splatar.perceive.local_colour import local_mean
from splatar.perceive.people.looks import Look, describe

MOST_PEOPLE = 3  # in one view
_PROBE_EVERY = 8  # views
_SKETCH_SIDE = 256
_BACKDROP_SIZE = (32, 32)
_PAINT_MARGIN, _TOUCH_MARGIN = 0.05, 0.03  # of a person's size
_MOST_PAINTED = 0.5  # of a real person's mask; the detector also sees ghosts in the paint
_ADRIFT = 0.7  # with these `gaps`, the tracker has stayed where the person no longer is
_DISTANT = 0.5  # of somebody's scale: a person smaller than this is far behind them, or a picture on the wall


@dataclass(eq=False)
class Sighting:
    """One person in one view."""

    row: int  # of the capture's views
    points: np.ndarray  # these three as in `Detection`
    confidence: np.ndarray
    guesses: np.ndarray
    mask: Path
    look: Look
    backdrop: np.ndarray  # (32, 32, 4) uint8: the view, and how much of each cell somebody covers
    company: int = 0  # how many others were found in the view
    touched: bool = False  # by one of them, in the picture


def sketch(mask: np.ndarray) -> np.ndarray:
    """A small copy of a mask, of 0 and 255."""
    size = [max(1, round(side * _SKETCH_SIDE / max(mask.shape))) for side in mask.shape[::-1]]
    return cv2.threshold(cv2.resize(mask, size), 127, 255, cv2.THRESH_BINARY)[1]


def backdrop(image: np.ndarray, covered: np.ndarray) -> np.ndarray:
    small = np.dstack([cv2.resize(image, covered.shape[::-1]), _grown(covered, _PAINT_MARGIN)])
    return cv2.resize(small, _BACKDROP_SIZE, interpolation=cv2.INTER_AREA)


def _grown(mask: np.ndarray, share: float) -> np.ndarray:
    return cv2.dilate(mask, np.ones((2 * round(share * cv2.countNonZero(mask) ** 0.5) + 3,) * 2, np.uint8))


def _painted_out(image: np.ndarray, people: list[np.ndarray]) -> np.ndarray:
    """The surroundings are smeared over the sketched `people`. A flat colour would leave their silhouettes to find."""
    if not people:
        return image
    covered, size = _grown(np.maximum.reduce(people), _PAINT_MARGIN), image.shape[1::-1]
    paint = local_mean(cv2.resize(image, covered.shape[::-1]).astype(np.float32), covered == 0, 4).astype(np.uint8)
    return cv2.copyTo(cv2.resize(paint, size), cv2.resize(covered, size), image.copy())


def find_people(
    images: dict[int, Path], jumps: np.ndarray, masks: Path, advance: Callable[[], object]
) -> list[Sighting]:
    """Track the `images`, by row, once for each person in them. Rough masks go into the folder `masks`.

    `jumps` are as in `Tracker.follow`, and `advance` is called once for each image.
    """
    found: dict[int, list[Sighting]] = {row: [] for row in images}
    sketches: dict[int, list[np.ndarray]] = {row: [] for row in images}

    def search(tracker: Tracker, row: int, image: np.ndarray, *, jump: bool) -> tuple[Detection, Look] | None:
        """The next person in a view, if there is one."""
        painted = _painted_out(image, sketches[row])
        while True:
            fresh = not tracker.following
            if not (seen := tracker.follow(painted, jump=jump)):
                return None
            look, own = describe(image, seen.mask, seen.points, seen.guesses), sketch(seen.mask) > 0
            ghost = any(
                (_grown(other, _PAINT_MARGIN) > 0)[own].sum() > _MOST_PAINTED * own.sum() for other in sketches[row]
            )
            if look and look.gaps < _ADRIFT and not ghost:
                return seen, look
            tracker.forget()
            if fresh:
                return None

    def note(row: int, image: np.ndarray, seen: Detection, look: Look) -> None:
        own, path = sketch(seen.mask), masks / f"{row}-{len(found[row])}.png"
        write_image(path, seen.mask)
        behind = backdrop(image, np.maximum.reduce([own, *sketches[row]]))
        new = Sighting(row, seen.points, seen.confidence, seen.guesses, path, look, behind, len(found[row]))
        for other, theirs in zip(found[row], sketches[row], strict=True):
            other.backdrop, other.company = behind, new.company
            if (_grown(own, _TOUCH_MARGIN) & _grown(theirs, _TOUCH_MARGIN)).any():
                new.touched |= other.look.scale > _DISTANT * look.scale
                other.touched |= look.scale > _DISTANT * other.look.scale
        found[row].append(new)
        sketches[row].append(own)

    with Tracker() as tracker:

        def somebody_else(row: int) -> bool:
            tracker.forget()
            return bool(search(tracker, row, read_image(images[row]), jump=False))

        for known in range(MOST_PEOPLE):
            rows = [row for row in images if len(found[row]) == known]
            if known and not any(map(somebody_else, rows[len(rows) // 2 % _PROBE_EVERY :: _PROBE_EVERY])):
                break
            tracker.forget()
            for (row, path), jump in zip(images.items(), jumps, strict=True):
                if len(found[row]) == known:
                    image = read_image(path)
                    if person := search(tracker, row, image, jump=jump):
                        note(row, image, *person)
                if not known:
                    advance()
    return [sighting for sightings in found.values() for sighting in sightings]
