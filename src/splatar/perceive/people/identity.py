"""Which sightings of one camera are of the same person, in the same clothes."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from splatar.capture.splits import spread
from splatar.formats.capture import Capture
from splatar.perceive.people.crowd import Sighting
from splatar.perceive.people.looks import Look, unlikeness

_SAME, _RELATED = 0.3, 0.45  # in `unlikeness`: of one person from one side, and from the next side
_NEW_SIDE = np.radians(25)
_REFERENCES = 300  # sightings that are all compared with each other
_MOST_CANDIDATES = 6
_STEP, _SPEED = 0.25, 1.5  # metres, and metres a second, by which the shoulders may move from view to view
_LOST_SECONDS = 0.7
_OFF_CENTRE = 0.3  # of the frame's width: a person this far out counts for 60%
SIDES_OF_A_TURN = 12


@dataclass(frozen=True)
class Person:
    sides: list[Look]  # one for each direction from which they were seen
    sightings: list[Sighting]  # in order of time, and no two in one view
    weight: float  # how much the video is about them


def side_of(look: Look) -> int:
    return round(look.yaw / (2 * np.pi) * SIDES_OF_A_TURN) % SIDES_OF_A_TURN


def _prominence(sighting: Sighting, capture: Capture) -> float:
    off_centre = (sighting.look.centre[0] / capture.width - 0.5) / _OFF_CENTRE
    return sighting.look.size**0.5 * float(np.exp(-0.5 * off_centre**2))


def _trails(sightings: list[Sighting], capture: Capture) -> dict[Sighting, int]:
    """A number for each sighting, which it shares with those that it follows without a leap or a change of look."""
    by_row = defaultdict(list)
    for sighting in sightings:
        by_row[sighting.row].append(sighting)
    trail: dict[Sighting, int] = {}
    ends: list[Sighting] = []
    for row, present in sorted(by_row.items()):
        waits = {end: (capture.views[row].frame - capture.views[end.row].frame) / capture.fps for end in ends}
        ends = [end for end in ends if waits[end] <= max(_LOST_SECONDS, min(waits.values()))]
        pairs = [(end, new) for end in ends for new in present]
        moves = [np.linalg.norm(end.look.centre - new.look.centre) / end.look.scale for end, new in pairs]
        for index in np.argsort(moves, kind="stable"):
            end, new = pairs[index]
            near = end in ends and new not in trail and moves[index] < _STEP + _SPEED * waits[end]
            if near and unlikeness([end.look], [new.look]).item() < _RELATED:
                trail[new] = trail[end]
                ends.remove(end)
        for new in present:
            trail.setdefault(new, len(trail))
        ends += present
    return trail


def _sides(seed: int, references: list[Sighting], apart: np.ndarray, trail: dict[Sighting, int]) -> list[Look]:
    """A back may be unlike a front, so a look may change; but only by steps, and only as the person turns."""
    yaws, trails = np.array([[one.look.yaw, trail[one]] for one in references]).T
    chosen = [seed]
    while True:
        turned = np.abs(np.angle(np.exp(1j * (yaws[:, None] - yaws[chosen])))).min(1)
        nearest = apart[:, chosen].min(1)
        followed = np.isin(trails, trails[nearest < _SAME]) & (nearest < _RELATED)
        if not len(options := np.flatnonzero(followed & (turned > _NEW_SIDE))):
            return [references[index].look for index in chosen]
        chosen.append(int(options[nearest[options].argmin()]))


def _matching(
    sides: list[Look], sightings: list[Sighting], trail: dict[Sighting, int], capture: Capture, sure: Collection
) -> list[Sighting]:
    """Those that look like one of `sides`. Of lookalikes in one view, the one on a `sure` or a longer trail wins."""
    groups = defaultdict(list)
    for sighting, apart in zip(sightings, unlikeness([one.look for one in sightings], sides).min(1), strict=True):
        if apart < _SAME:
            groups[trail[sighting]].append(sighting)

    def claim(group: list[Sighting]) -> tuple[int, float]:
        return sum(one in sure for one in group), sum(_prominence(one, capture) for one in group)

    taken: dict[int, Sighting] = {}
    for group in sorted(groups.values(), key=claim, reverse=True):
        if not any(one.row in taken for one in group):
            taken |= {one.row: one for one in group}
    return [taken[row] for row in sorted(taken)]


def people(sightings: list[Sighting], capture: Capture, first: Sighting | None = None) -> Iterator[Person]:
    """The few who are seen most, starting with the person in `first`. `sightings` are in order of time."""
    trail, left = _trails(sightings, capture), sightings
    for _ in range(_MOST_CANDIDATES):
        if not left:
            return
        references = [left[index] for index in spread(list(range(len(left))), _REFERENCES)]
        references += [first] if first else []
        apart = unlikeness(*[[one.look for one in references]] * 2)
        support = np.maximum(_SAME - apart, 0) @ [_prominence(one, capture) for one in references]
        seed = len(references) - 1 if first else int(support.argmax())
        sides = _sides(seed, references, apart, trail)
        own = _matching(sides, left, trail, capture, sure={first} if first else ())
        # Somebody who turns round in front of a camera is being filmed.
        turn = len({side_of(one.look) for one in own}) / SIDES_OF_A_TURN
        if own:
            yield Person(sides, own, (1 + turn) * sum(_prominence(one, capture) for one in own))
        done, first = {references[seed], *own}, None
        left = [one for one in left if one not in done]


def recognised(person: Person, sightings: list[Sighting], capture: Capture) -> list[Sighting]:
    """The person among more sightings than they were learnt from."""
    return _matching(person.sides, sightings, _trails(sightings, capture), capture, sure=set(person.sightings))
