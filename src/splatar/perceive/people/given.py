"""When other keypoints, or the user's masks, already say who the subject is."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from splatar.formats.capture import Capture
from splatar.formats.dropped import Reason
from splatar.formats.images import read_image
from splatar.formats.landmarks import LANDMARK_GROUPS
from splatar.formats.observations import Observations
from splatar.perceive.people.crowd import Sighting
from splatar.perceive.people.screening import Screened

_BODY = LANDMARK_GROUPS["body"]
_HOLISTICS_OWN: set[Reason] = {Reason.NOBODY, Reason.FLIPPED}  # failures that say nothing about other keypoints


def _mostly_on(mask: Path, points: np.ndarray, confidence: np.ndarray) -> bool:
    image = read_image(mask)
    x, y = points[_BODY][confidence[_BODY] > 0].astype(int).clip(0, np.subtract(image.shape[::-1], 1)).T
    return bool(len(x) and np.median(image[y, x]) > 127)


def pointed_out(
    sightings: list[Sighting], capture: Capture, given: Observations | None, masks: Path | None
) -> list[Sighting]:
    """Those of the person whom other keypoints, or the user's masks, point out."""
    if given:
        return [one for one in sightings if _mostly_on(one.mask, given.points[one.row], given.confidence[one.row])]
    if masks:
        names = [view.png_name for view in capture.views]
        return [one for one in sightings if _mostly_on(masks / names[one.row], one.points, one.confidence > 0.5)]
    return sightings


def with_given(found: Screened, given: Observations, capture: Capture) -> Screened:
    """Holistic lends the `given` keypoints its guesses of the body, and its verdict on the views that it judged."""
    guesses, lends = given.guesses.copy(), found.observations.valid
    for rows in capture.by_camera().values():
        lenders = np.array([row for row in rows if lends[row] and not capture.views[row].held_out])
        for row in rows if len(lenders) else ():
            lender = row if lends[row] else lenders[np.abs(lenders - row).argmin()]
            guesses[row, _BODY] = found.observations.guesses[lender, _BODY]
    reasons = {row: why for row, why in found.reasons.items() if why not in _HOLISTICS_OWN}
    reasons |= dict.fromkeys(np.flatnonzero(~given.valid).tolist(), Reason.NOBODY)
    valid = ~np.isin(np.arange(len(lends)), list(reasons))
    observations = Observations(given.points, given.confidence * valid[:, None], guesses, valid)
    return replace(found, observations=observations, reasons=reasons)
