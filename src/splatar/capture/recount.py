"""Packets are not frames in field-coded video, or before the first keyframe of a cut stream. Only decoding tells."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from splatar.capture.probe import damaged


class _MiscountError(Exception):
    """The decoder gave more or fewer frames of a video than the probe counted."""


def exactly(count: int, pictures: Iterator[np.ndarray], video: Path) -> Iterator[np.ndarray]:
    """The video's decoded `pictures`, for work inside `recounting`. Take them to their end."""
    for _ in range(count):
        if (picture := next(pictures, None)) is None:
            raise _MiscountError(video)
        yield picture
    if next(pictures, None) is not None:
        raise _MiscountError(video)


def recounting(work: Callable[[bool], None]) -> None:
    """Do `work(count_by_decoding)` the quick way, and again the sure way if a count was wrong."""
    for count_by_decoding in (False, True):
        try:
            return work(count_by_decoding)
        except _MiscountError as error:
            (video,) = error.args
    raise damaged(video)
