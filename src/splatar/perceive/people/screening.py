"""Choosing the subject, and the views of them that are fit to use."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from splatar.formats.capture import Capture
from splatar.formats.dropped import Reason
from splatar.formats.landmarks import LANDMARK, LANDMARK_GROUPS
from splatar.formats.observations import Observations
from splatar.perceive.people import flaws
from splatar.perceive.people.crowd import Sighting
from splatar.perceive.people.identity import Person, people, recognised
from splatar.perceive.people.refusals import Refusal, rivals
from splatar.perceive.repair import face_confidence, repair
from splatar.settings.estimators import ScreeningSettings

_LOWER_BODY = slice(LANDMARK["left_hip"], LANDMARK_GROUPS["body"].stop)
_RIVAL = 2 / 3  # of the subject's weight


@dataclass(frozen=True)
class Screened:
    observations: Observations
    subject: dict[int, Sighting]  # by row, in the dropped views too
    reasons: dict[int, Reason]  # by row, for each invalid view
    hidden_below: dict[int, int] = field(default_factory=dict)  # as in `Dropped`


def _subject(sightings: list[Sighting], capture: Capture, settings: ScreeningSettings) -> Person | None:
    if settings.follow and sightings:
        second, across = settings.follow

        def distance(one: Sighting) -> tuple[float, float]:
            return abs(capture.seconds(one.row) - second), abs(one.look.centre[0] / capture.width - across)

        return next(people(sightings, capture, first=min(sightings, key=distance)), None)
    ranked = sorted(people(sightings, capture), key=lambda person: -person.weight)
    if settings.strict and len(ranked) > 1 and ranked[1].weight > _RIVAL * ranked[0].weight:
        raise Refusal(*rivals(ranked[0].sightings, ranked[1].sightings, capture))
    return ranked[0] if ranked else None


def _judged(own: list[Sighting], capture: Capture, *, strict: bool) -> tuple[Observations, dict[int, Reason]]:
    """A row for each of one person's sightings, and the reason for each view that is dropped."""
    rows, seconds = np.array([one.row for one in own]), np.array([capture.seconds(one.row) for one in own])
    points, confidence, guesses = map(
        np.stack, zip(*((one.points, one.confidence, one.guesses) for one in own), strict=True)
    )
    raw = Observations(points, confidence, guesses, kept := np.ones(len(own), bool))
    training, faces = np.array([not capture.views[row].held_out for row in rows]), face_confidence(raw) > 0
    size, reasons = (capture.width, capture.height), dict[int, Reason]()
    tests: dict[Reason, Callable[[list[Sighting]], np.ndarray]] = {
        Reason.OTHER_SHOT: lambda left: flaws.other_shots(left, training[kept], seconds[kept]),
        Reason.PASSING: lambda left: flaws.passing(left, training[kept], seconds[kept], faces[kept], size),
        Reason.OBSTRUCTED: lambda left: flaws.obstructed(left, training[kept], seconds[kept]),
    }
    for reason, test in tests.items():
        if strict and training[kept].any():
            flagged = test(list(compress(own, kept)))
            reasons |= dict.fromkeys(rows[kept][flagged].tolist(), reason)
            kept[np.flatnonzero(kept)[flagged]] = False
    repaired = repair(raw, seconds, *size)
    return repaired, reasons | dict.fromkeys(rows[kept & ~repaired.valid].tolist(), Reason.FLIPPED)


def _hide_legs(found: Screened, own: list[Sighting], held_out: np.ndarray) -> None:
    """If something cuts the person off in most training views, its edge takes the place of the frame's."""
    own = [one for one in own if found.observations.valid[one.row]]
    ledges = [one.look.ledge for one in own if not held_out[one.row]]
    if np.isfinite(ledges).sum() <= len(ledges) / 2:
        return
    for one in own:
        if np.isfinite(one.look.ledge):
            found.hidden_below[one.row] = max(1, int(one.look.ledge))
            found.observations.confidence[one.row, _LOWER_BODY] *= one.points[_LOWER_BODY, 1] < one.look.ledge


def screen(sightings: list[Sighting], capture: Capture, settings: ScreeningSettings) -> Screened:
    """Camera by camera. Training views are judged among themselves, and held-out views among all."""
    held_out = np.array([view.held_out for view in capture.views])
    found = Screened(Observations.empty(len(held_out)), {}, {})

    def note(own: list[Sighting], wanted: np.ndarray) -> None:
        observations, reasons = _judged(own, capture, strict=settings.strict)
        rows = np.array([one.row for one in own])
        for name, array in vars(observations.select(wanted[rows])).items():
            getattr(found.observations, name)[rows[wanted[rows]]] = array
        found.subject.update({one.row: one for one in own})
        found.reasons.update({row: reason for row, reason in reasons.items() if wanted[row]})

    for camera in capture.by_camera():
        seen = [one for one in sightings if capture.views[one.row].camera == camera]
        if person := _subject([one for one in seen if not held_out[one.row]], capture, settings):
            note(person.sightings, ~held_out)
            if tested := [one for one in recognised(person, seen, capture) if held_out[one.row]]:
                note(sorted(person.sightings + tested, key=lambda one: one.row), held_out)
            _hide_legs(found, [one for one in seen if one is found.subject.get(one.row)], held_out)
    peopled = {one.row for one in sightings}
    for row in np.flatnonzero(~found.observations.valid).tolist():
        found.reasons.setdefault(row, Reason.OTHER if row in peopled else Reason.NOBODY)
    return found
