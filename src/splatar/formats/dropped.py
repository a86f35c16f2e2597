"""Which frames, and parts of frames, the landmarks stage left out, and why."""

from enum import StrEnum
from typing import Literal

import numpy as np

from splatar.formats.capture import Capture
from splatar.formats.documents import Document

DROPPED_FILE = "dropped.json"
DROPPED_PICTURE = "dropped.jpg"  # examples, if there are any
_MOST_SPANS = 4


class Reason(StrEnum):
    NOBODY = "nobody was found"
    OTHER = "the person found is somebody else, in other clothes or mostly hidden"
    OTHER_SHOT = "the shot is another one"
    PASSING = "the person is walking in or out"
    OBSTRUCTED = "somebody or something overlaps the person"
    FLIPPED = "the detector mixed up left and right"


class Loss(Document):
    reason: Reason
    views: tuple[int, ...]  # rows of the capture's
    spans: tuple[tuple[float, float], ...]  # the first and last second of each unbroken stretch

    def __str__(self) -> str:
        times = [f"{first:.1f}" + f" to {last:.1f}" * (last > first) for first, last in self.spans[:_MOST_SPANS]]
        count, more = len(self.views), " and later" * (len(self.spans) > _MOST_SPANS)
        return f"{count} frame{'s' * (count > 1)} in which {self.reason} (at {', '.join(times)} s{more})"


class Dropped(Document):
    version: Literal[1] = 1
    losses: tuple[Loss, ...]  # the largest first
    hidden_below: dict[int, int]  # by view: the row of pixels from which a desk or the like hides the person

    @staticmethod
    def of(reasons: dict[int, Reason], hidden_below: dict[int, int], capture: Capture) -> "Dropped":
        """From the reason for each dropped view."""
        losses, times = [], np.array(capture.pose_rows())
        for reason in Reason:
            if rows := sorted(row for row in reasons if reasons[row] == reason):
                stretches = np.split(np.array(rows), np.flatnonzero(np.diff(times[rows]) > 1) + 1)
                spans = tuple((capture.seconds(some[0]), capture.seconds(some[-1])) for some in stretches)
                losses.append(Loss(reason=reason, views=tuple(rows), spans=spans))
        return Dropped(losses=tuple(sorted(losses, key=lambda loss: -len(loss.views))), hidden_below=hidden_below)
