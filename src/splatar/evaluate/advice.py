"""What held an avatar back, in plain words, and what to film next time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from splatar.fit.summary import FitSummary
from splatar.formats.landmarks import LANDMARK
from splatar.formats.observations import Observations
from splatar.formats.skeleton import SIDES

SMALL_FACE = 50  # pixels from forehead to chin
_FACE_PER_BRIDGE = 1.4  # that height, over the height of the bridge of the nose
MANY_REJECTED = 0.2  # of the frames
POOR_FIT, MANY_POOR = 0.015, 0.1  # metres in a frame; the share of such frames
LARGE_DRIFT = 0.06  # metres; a good take drifts by about a third of this, mostly in depth


@dataclass(frozen=True)
class Findings:
    no_scene_reason: str | None  # why a moving camera's path is unknown
    unlocated_share: float  # of the cameras: those that were interpolated
    unseen_sides: tuple[str, ...]
    resting_joints: tuple[str, ...]
    face_pixels: float | None  # None if no frame shows the face
    rejected_share: float
    poorly_fitted_share: float
    pose_drift: float  # metres


class Advice(NamedTuple):
    problem: str
    effect: str
    remedy: str


def face_pixels(observations: Observations) -> float | None:
    """From forehead to chin, in the closest tenth of the frames that show the face."""
    ends = [LANDMARK["face_168"], LANDMARK["face_152"]]  # every estimator has the bridge of the nose
    shown = observations.valid & (observations.confidence[:, ends] > 0).all(1)
    bridge, chin = observations.points[shown][:, ends].swapaxes(0, 1)
    return _FACE_PER_BRIDGE * float(np.quantile(np.linalg.norm(bridge - chin, axis=-1), 0.9)) if shown.any() else None


def fit_errors(summary: FitSummary) -> np.ndarray:
    """(N,) metres: the larger of each view's two errors; NaN where neither was measured."""
    return np.fmax(*np.array([(view.landmark_error, view.outline_error) for view in summary.views], float).T)


def advise(found: Findings) -> list[Advice]:
    return [*_about_the_video(found), *_about_the_body(found), *_about_the_tracking(found)]


def _about_the_video(found: Findings) -> Iterator[Advice]:
    if found.no_scene_reason:
        yield Advice(
            "There is no 3D background",
            found.no_scene_reason,
            "Fix the camera, or walk slowly round the person, in a place with plenty of detail.",
        )
    if found.unlocated_share > MANY_REJECTED:
        yield Advice(
            "The camera was often lost",
            f"In {found.unlocated_share:.0%} of the frames its place is a guess, so the background may be smeared.",
            "Move the camera slowly, and keep some of the background in the picture.",
        )
    if found.face_pixels is None:
        yield Advice(
            "The face was never found",
            "It keeps an average shape, and its features may sit in the wrong place.",
            "Look into the camera for a few seconds, close up and in good light.",
        )
    elif found.face_pixels < SMALL_FACE:
        yield Advice(
            "The face is small",
            f"It is about {found.face_pixels:.0f} pixels tall in the frames used, so close-ups are soft.",
            "Hold the phone upright and fill the picture with the person. For 4K video, raise frames.max_side.",
        )


def _about_the_body(found: Findings) -> Iterator[Advice]:
    if found.unseen_sides:
        *others, last = found.unseen_sides
        yield Advice(
            f"The {', '.join(others)}{' and ' if others else ''}{last} never faced the camera",
            "Shape and colours there are partly or wholly guessed.",
            "Turn slowly through one full circle, with the arms a little away from the body.",
        )
    if legs := _resting(found, "knee", "leg"):
        yield Advice(
            f"{legs} never in full view",
            "What lay outside the picture has an average shape and guessed colours.",
            "Step back until the picture holds the whole person, from hair to shoes.",
        )
    if hands := _resting(found, "wrist", "hand"):
        yield Advice(
            f"{hands} never in clear view",
            "An unseen hand has an average shape, and its colour is a guess.",
            "Hold up both hands with the fingers spread, and show the palms, then the backs.",
        )


def _about_the_tracking(found: Findings) -> Iterator[Advice]:
    if found.rejected_share > MANY_REJECTED:
        yield Advice(
            "Many frames could not be used",
            f"In {found.rejected_share:.0%} of the frames the person was missing or could not be followed.",
            "Keep one person in the picture from start to end, with nothing in front of them.",
        )
    if found.poorly_fitted_share > MANY_POOR:
        yield Advice(
            "The body fits the video poorly",
            f"It is over {100 * POOR_FIT:g} cm off in {found.poorly_fitted_share:.0%} of the frames, so detail blurs.",
            "Wear close-fitting clothes that stand out from the background, and hold nothing in the hands.",
        )
    if found.pose_drift > LARGE_DRIFT:
        yield Advice(
            "The poses were uncertain",
            f"Training moved the joints by {100 * found.pose_drift:.1f} cm on average, so detail may be smeared.",
            "Move slowly, in bright and even light, so that every frame is sharp.",
        )


def _resting(found: Findings, joint: str, limb: str) -> str | None:
    """'The legs were' or 'The left leg was', if the joint rests on both sides or on one."""
    sides = [side for side in SIDES if f"{side}_{joint}" in found.resting_joints]
    return None if not sides else f"The {limb}s were" if len(sides) > 1 else f"The {sides[0]} {limb} was"
