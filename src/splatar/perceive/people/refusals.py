"""Videos that cannot give a good avatar: the reason, and the views that show it."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from splatar.capture.splits import spread
from splatar.formats.capture import Capture
from splatar.formats.dropped import Loss, Reason
from splatar.formats.landmarks import LANDMARK
from splatar.formats.observations import Observations
from splatar.formats.skeleton import SIDES
from splatar.perceive.people.crowd import Sighting
from splatar.perceive.people.exhibits import Exhibit, examples

_FEWEST_VIEWS = 3  # fewer are the detector's fancies
_FEWEST_SECONDS, _SMALLEST_SHARE = 1.5, 0.25  # a remnant of the video that is under both is too little
_SMALLEST_SCALE = 90  # pixels a metre: about 150 for a standing adult, whose face is then 20
_DARKEST = 40  # grey levels
_LEAST_CRISPNESS = 0.2
_BEST = 0.75  # the quantile of the views by which a video is judged
_FROM_BEHIND = np.radians(120)
_ANYWAY = "set screening.strict=false to go on all the same"


class Refusal(Exception):
    def __init__(self, sentence: str, exhibits: list[Exhibit]) -> None:
        super().__init__(sentence)
        self.exhibits = exhibits


def rivals(first: list[Sighting], second: list[Sighting], capture: Capture) -> tuple[str, list[Exhibit]]:
    exhibits, choices = [], []
    for number, own in enumerate(sorted([first, second], key=lambda own: own[len(own) // 2].look.centre[0]), start=1):
        one = min(own, key=lambda one: (one.touched, abs(one.look.yaw)))
        choices.append(f"'screening.follow=[{capture.seconds(one.row):.2f},{one.look.centre[0] / capture.width:.2f}]'")
        exhibits.append(Exhibit(one.row, f"person {number}", one.mask))
    return (
        "The video is as much of one person as of another, or of one in two outfits; "
        f"choose person 1 with --set {choices[0]}, or person 2 with --set {choices[1]}",
        exhibits,
    )


def check_amount(
    capture: Capture, valid: np.ndarray, losses: Sequence[Loss], shown: dict[int, Sighting], *, strict: bool
) -> None:
    """`valid` is (N,), and `shown` has somebody for each view with anybody in it."""
    training = [row for row, view in enumerate(capture.views) if not view.held_out]
    times, kept = ({capture.seconds(row) for row in rows} for rows in (training, compress(training, valid[training])))
    share = len(kept) / len(times)
    remnant = share < _SMALLEST_SHARE and share * (max(times) - min(times)) < _FEWEST_SECONDS
    if valid[training].sum() >= _FEWEST_VIEWS and not (strict and remnant):
        return
    if len(shown) < _FEWEST_VIEWS or not losses:
        raise Refusal("No person was found in the video", [Exhibit(row, Reason.NOBODY) for row in spread(training, 6)])
    raise Refusal(
        f"Only {len(kept)} of the {len(times)} frames show one person clearly, since there are {losses[0]}; "
        f"film them alone for ten seconds or more, or {_ANYWAY}",
        examples(losses, shown),
    )


def check_quality(capture: Capture, own: list[Sighting]) -> None:
    """`own` are the subject's sightings in the valid training views."""
    scale, brightness, crispness = np.quantile(
        [(one.look.scale / capture.scale[1], one.look.brightness, one.look.crispness) for one in own], _BEST, axis=0
    )
    if scale < _SMALLEST_SCALE:
        fault = "too small", f"about {1.7 * scale:.0f} pixels tall; come closer, so that they fill the picture"
    elif brightness < _DARKEST:
        fault = "too dark", f"at most {brightness / 255:.0%} of white; film with the light in front of them"
    elif crispness < _LEAST_CRISPNESS:
        fault = "blurred", "in most frames; focus on them, add light, and have them move slowly"
    else:
        return
    exhibits = [Exhibit(own[index].row, fault[0], own[index].mask) for index in spread(list(range(len(own))), 3)]
    raise Refusal(f"The person is {fault[0]}, {fault[1]}, or {_ANYWAY}", exhibits)


def unseen_parts(own: list[Sighting], observations: Observations) -> list[str]:
    """What the avatar will have to guess. That is no reason to refuse, but worth knowing before the training."""
    knees = observations.confidence[[one.row for one in own]][:, [LANDMARK[f"{side}_knee"] for side in SIDES]]
    shown = {"back": any(abs(one.look.yaw) > _FROM_BEHIND for one in own), "legs": knees.max() > 0.5}
    return [part for part, seen in shown.items() if not seen]
