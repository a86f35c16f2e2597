"""Takes the detector's mistakes out of a track: left/right flips, phantom faces, unseen points."""

import numpy as np

from splatar.formats.landmarks import LANDMARK, LANDMARK_GROUPS
from splatar.formats.observations import Observations
from splatar.formats.skeleton import SIDES
from splatar.perceive.directions import face_axes, head_forward, leftward, ramp

_BODY, _FACE = LANDMARK_GROUPS["body"], LANDMARK_GROUPS["face"]
_HIPS = [LANDMARK[f"{side}_hip"] for side in SIDES]
_LEGS = slice(LANDMARK["left_knee"], _BODY.stop)

_MIN_VISIBILITY = 0.3
_BORDER = 0.02  # of the frame: the detector pulls joints that are just outside it into this margin

_YAW_NOISE, _MAX_STEP, _MAX_DETOUR = np.radians(25), np.radians(120), np.radians(60)
_FAST_TURN, _UNSEEN_TURN = np.radians(720), np.radians(180)  # a second: from view to view, and across dropped views
_JUMP_COST = 0.8  # seconds of video worth dropping to avoid one impossible turn
_UNRELATED_SECONDS = 0.5


def _angle(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.arccos(np.clip((first * second).sum(axis=-1), -1, 1))


def _unflipped(shoulders: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """Which views to keep: the longest-lasting chain of them in which the shoulders never turn impossibly fast.

    A flip jumps by half a turn and later jumps back, so dropping it is cheaper than paying for both jumps.
    A real turn, however short, passes through the directions in between.
    """
    count = len(seconds)
    if count < 2:
        return np.ones(count, bool)
    worth = float(np.median(np.diff(seconds)))
    score, previous = np.full(count, worth), np.full(count, -1)
    for view in range(1, count):
        elapsed = seconds[view] - seconds[:view]
        allowed = _YAW_NOISE + _UNSEEN_TURN * elapsed
        unrelated = elapsed[-1] > _UNRELATED_SECONDS
        allowed[-1] = np.pi if unrelated else min(_MAX_STEP, _YAW_NOISE + _FAST_TURN * elapsed[-1])
        turned = _angle(shoulders[:view], shoulders[view])
        options = score[:view] - _JUMP_COST * (turned > allowed)
        if options[best := int(options.argmax())] > 0:
            score[view], previous[view] = options[best] + worth, best
    keep, view = np.zeros(count, bool), int(score.argmax())
    while view >= 0:
        keep[view], view = True, previous[view]
    return keep


def _spikes(shoulders: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """Views that turn away and straight back: the detector was half way to a flip."""
    before, view, after = shoulders[:-2], shoulders[1:-1], shoulders[2:]
    direct = _angle(before, after)
    detour = _angle(before, view) + _angle(view, after) - direct
    spikes = np.zeros(len(seconds), bool)
    spikes[1:-1] = (detour > np.maximum(_MAX_DETOUR, 2 * direct)) & (seconds[2:] - seconds[:-2] < _UNRELATED_SECONDS)
    return spikes


def face_confidence(raw: Observations) -> np.ndarray:
    """(N,) The face network draws a face on anything, the back of a head included, and is poor in profile."""
    forward, up = face_axes(raw.guesses)
    mesh_turn, head_turn = np.degrees(np.arccos(np.clip([-forward[:, 2], -head_forward(raw.guesses)[:, 2]], -1, 1)))
    frontal = ramp(mesh_turn, zero=80, one=55) * ramp(head_turn, zero=90, one=65)
    apart = np.linalg.norm(raw.points[:, LANDMARK["face_1"]] - raw.points[:, LANDMARK["nose"]], axis=-1)
    return frontal * (apart < 0.35 * np.linalg.norm(up, axis=-1))


def repair(raw: Observations, seconds: np.ndarray, width: int, height: int) -> Observations:
    """`seconds` is (N,), rising. Invalid views keep no confidence."""
    points, confidence, guesses = raw.points, raw.confidence.copy(), raw.guesses
    confidence[:, _FACE] *= face_confidence(raw)[:, None]

    inset = np.minimum(points / (width, height), 1 - points / (width, height)).min(axis=-1)
    confidence[:, _BODY] = ramp(confidence[:, _BODY], _MIN_VISIBILITY, 1) * ramp(inset[:, _BODY], 0, _BORDER)
    confidence[inset < 0] = 0
    confidence[~confidence[:, _HIPS].any(axis=1), _LEGS] = 0

    valid = raw.valid & confidence.any(axis=1)
    shoulders = leftward(guesses, "shoulder")
    valid[valid] = _unflipped(shoulders[valid], seconds[valid])
    valid[valid] = ~_spikes(shoulders[valid], seconds[valid])
    confidence[~valid] = 0
    return Observations(points, confidence, guesses, valid)
