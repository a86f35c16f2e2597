"""Which views to train on."""

from pathlib import Path

import numpy as np

from splatar.formats.capture import Capture
from splatar.formats.landmarks import LANDMARK, LANDMARK_GROUPS
from splatar.formats.observations import Observations
from splatar.formats.skeleton import SIDES
from splatar.perceive.directions import face_axes, leftward, unit_vectors
from splatar.perceive.masks import MASKS_FILE, MaskSummary

_LIMBS = (("shoulder", "elbow"), ("elbow", "wrist"), ("hip", "knee"), ("knee", "ankle"))
# Pairs of face points: the mouth's opening and width, each eye's opening, each brow's height.
_FACE_SPANS = ((13, 14), (61, 291), (159, 145), (386, 374), (105, 133), (334, 362))
_FINGERTIPS = [4, 8, 12, 16, 20]
_NEIGHBOURS = 8
_SHARPNESS_POWER = 4


def _held(values: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """(N, D) `values`, with the mean of the seen ones where unseen, so that a lost part is no novelty."""
    return np.where(seen[:, None], values, values[seen].mean(axis=0) if seen.any() else 0)


def _describe(observations: Observations) -> np.ndarray:
    """(N, D) features, in which a distance of 1 is about a radian of turning, or a wide-open mouth."""
    guesses, seen = observations.guesses, observations.confidence > 0
    features = [leftward(guesses, "shoulder")]
    for side in SIDES:
        for names in _LIMBS:
            start, end = (LANDMARK[f"{side}_{name}"] for name in names)
            features.append(0.4 * _held(unit_vectors(guesses[:, end] - guesses[:, start]), seen[:, end]))
        columns = LANDMARK_GROUPS[f"{side}_hand"]
        reach = np.linalg.norm(guesses[:, columns] - guesses[:, columns.start, None], axis=-1)
        features.append(0.2 * _held(reach[:, _FINGERTIPS] / (reach[:, 9:10] + 1e-9), seen[:, columns].max(axis=1)))

    face, has_face = guesses[:, LANDMARK_GROUPS["face"]], seen[:, LANDMARK_GROUPS["face"]].max(axis=1)
    forward, up = face_axes(guesses)
    spans = np.stack([np.linalg.norm(face[:, a] - face[:, b], axis=-1) for a, b in _FACE_SPANS], axis=1)
    features += [_held(forward, has_face), 6 * _held(spans / (np.linalg.norm(up, axis=-1)[:, None] + 1e-9), has_face)]
    return np.concatenate(features, axis=1)


def choose_training_views(capture: Capture, observations: Observations, masks: Path, count: int) -> list[int]:
    """At most `count` rising indices into `capture.views`: valid, not held out, sharp, and unlike each other.

    A rig's views of one time are taken together, so that its pose is aligned from all sides; at least one time is.
    """
    rows = np.array(observations.training_rows(capture), int)
    if len(rows) <= count:
        return rows.tolist()
    # A little of time itself spreads the choice over a video in which nothing else changes.
    features = np.column_stack([_describe(observations.select(rows)), np.linspace(0, 0.2, len(rows))])

    def distances(index: int) -> np.ndarray:
        return np.linalg.norm(features - features[index], axis=1)

    # A plain back has less detail than a face, so a view is only blurred by comparison with views like it.
    sharpness = np.array(MaskSummary.load(masks / MASKS_FILE).sharpness)[rows] + 1e-6
    usual = [np.median(sharpness[np.argsort(distances(index))[: _NEIGHBOURS + 1]]) for index in range(len(rows))]
    quality = np.minimum(sharpness / usual, 1.05) ** _SHARPNESS_POWER

    frames = np.array([capture.views[row].frame for row in rows])
    chosen: list[int] = []
    novelty = np.full(len(rows), 1e3)
    while True:
        together = np.flatnonzero(frames == frames[np.argmax(novelty * quality)])
        if chosen and len(chosen) + len(together) > count:
            break
        chosen += together.tolist()
        novelty = np.min([novelty, *map(distances, together.tolist())], axis=0)
    return rows[sorted(chosen)].tolist()
