"""Views that show the right person, but would harm the avatar.

Each function takes one person's N sightings in order of time, and gives (N,) flags. What is usual is learnt from the
(N,) `training` ones alone.
"""

from itertools import compress, count, pairwise, product

import numpy as np
from scipy.ndimage import binary_propagation

from splatar.capture.splits import spread
from splatar.formats.landmarks import LANDMARK
from splatar.formats.skeleton import SIDES
from splatar.perceive.people.crowd import Sighting
from splatar.perceive.people.identity import side_of
from splatar.perceive.people.looks import softened

_OWN_COLOUR, _OFTEN = 0.004, 0.25  # a colour is the person's if it covers this share of them, this often
_MOST_FOR_A_SIDE = 0.08  # of the views: a long wait must not outvote the rest of a turn
# By how much each share must exceed its usual value for something to be in the way, and to still be. From
# behind, the detector often draws both legs in the gap between them, which alone makes gaps of 0.2.
_STRANGE_COLOURS, _SPILL, _GAPS = (0.08, 0.015), (0.1, 0.015), (0.25, 0.05)
_ECLIPSE_SECONDS = 1.0  # for this long, somebody who passes right behind the person may go unnoticed

_CUT_LEVELS, _NOISE_LEVELS, _CUT_RATIO = 12.0, 2.0, 3.0  # grey levels; and against the camera's own movement
_FEWEST_CELLS, _SHOT_SAMPLES = 60, 4

_JOINTS = [LANDMARK[f"{side}_{name}"] for side in SIDES for name in ("ear", "shoulder", "hip", "knee", "ankle")]
_CLOSE = 1.25  # times the usual scale
_HALF_OUT = 0.15  # metres from the middle of the shoulders to the frame's side, and as much less than usual
_WALKING = 0.3  # a second: metres sideways, or the logarithm of scale


def oddities(own: list[Sighting], training: np.ndarray) -> np.ndarray:
    """(3, N) by how much the shares of strange colours, of spill and of gaps exceed their usual values."""
    colours, sides = np.stack([one.look.colours for one in own]), np.array([side_of(one.look) for one in own])
    counts = np.bincount(sides[training])[sides[training]]
    votes = np.minimum(1, max(1, _MOST_FOR_A_SIDE * training.sum()) / counts)
    familiar = votes @ (softened(colours[training]) > _OWN_COLOUR) > _OFTEN * votes.sum()
    shares = np.array([colours[:, ~familiar].sum(1), *np.array([(one.look.spill, one.look.gaps) for one in own]).T])
    return shares - np.median(shares[:, training], axis=1, keepdims=True)


def obstructed(own: list[Sighting], training: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """Somebody or something hides the person, or has got into their mask."""
    excess, (clear, slight) = oddities(own, training), np.transpose([_STRANGE_COLOURS, _SPILL, _GAPS])[..., None]
    touched, company = np.array([(one.touched, one.company) for one in own], int).T
    sure = (excess > clear).any(0) | (touched > 0)
    for before, after in pairwise(np.flatnonzero(touched)):
        if seconds[after] - seconds[before] < _ECLIPSE_SECONDS:
            sure[before:after] |= company[before:after] < company[before]
    return binary_propagation(sure, mask=sure | (excess > slight).any(0))


def _change(first: Sighting, second: Sighting) -> float:
    """Grey levels by which the more changed part of the background differs, exposure apart; NaN if too little shows."""
    shown = (first.backdrop[..., 3] == 0) & (second.backdrop[..., 3] == 0)
    if shown.sum() < _FEWEST_CELLS:
        return np.nan
    before, after = (one.backdrop[shown, :3] + np.float32(1) for one in (first, second))
    gain = np.clip(np.median(after / before), 2 / 3, 3 / 2)
    return float(np.quantile(np.abs(after - gain * before).max(1), 0.7))


def other_shots(own: list[Sighting], training: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """The background changes at a stroke. Only the set-up with the most training views is kept."""
    changes, waits = np.nan_to_num([_change(*pair) for pair in pairwise(own)]), np.diff(seconds)
    drift, cuts = np.maximum(changes - _NOISE_LEVELS, 0) / waits, []
    for step in np.flatnonzero(changes > _CUT_LEVELS):
        around = [*drift[max(0, step - 3) : step], *drift[step + 1 : step + 4]]
        if len(around) > 2 and changes[step] > _CUT_RATIO * np.median(around) * waits[step]:
            cuts.append(step + 1)

    # A shot may return to an earlier set-up, and somebody who passes close to the lens looks like two cuts.
    numbers, set_ups = np.zeros(len(own), int), list[list[Sighting]]()
    for shot in np.split(np.arange(len(own)), cuts):
        samples = [own[index] for index in spread(shot.tolist(), _SHOT_SAMPLES)]
        alike = (any(_change(*pair) < _CUT_LEVELS for pair in product(earlier, samples)) for earlier in set_ups)
        numbers[shot] = number = next(compress(count(), alike), len(set_ups))
        set_ups += [samples] * (number == len(set_ups))
    return numbers != np.bincount(numbers[training]).argmax()


def passing(
    own: list[Sighting], training: np.ndarray, seconds: np.ndarray, faces: np.ndarray, size: tuple[int, int]
) -> np.ndarray:
    """On the way in or out: nearer than usual or at the frame's side, and cut off. A close-up of the face is kept."""
    joints = np.stack([one.points[_JOINTS] for one in own])
    framed = ((joints > 0) & (joints < size)).all(-1).sum(1)
    scales, across = np.array([(one.look.scale, one.look.centre[0]) for one in own]).T
    close = scales > _CLOSE * np.median(scales[training])
    margins = np.minimum(across, size[0] - across) / scales
    aside = margins < min(_HALF_OUT, np.median(margins[training]) - _HALF_OUT)
    cut_off = close & (framed < np.median(framed[training]))
    if len(own) < 2:
        return cut_off
    speed = np.maximum(np.abs(np.gradient(np.log(scales), seconds)), np.abs(np.gradient(across, seconds)) / scales)
    return (cut_off | aside) & ~(faces & (speed < _WALKING))
