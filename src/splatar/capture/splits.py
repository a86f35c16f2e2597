"""Which source frames are held out, and which of the others are tracked."""

import numpy as np

from splatar.errors import SplatarError
from splatar.settings.sections import SplitSettings

MIN_TRAINING_FRAMES = 4
MAX_HELD_OUT_FRAMES = 10_000
_HELD_OUT_SHARE = 0.05
_RUNS = 4
_RUN_FRAMES = (2, 30)  # fewer runs rather than shorter ones; and more frames than this add time, not information


def _default_ranges(frame_count: int) -> list[tuple[int, int]]:
    shortest, longest = _RUN_FRAMES
    total = round(_HELD_OUT_SHARE * frame_count) or int(frame_count >= 2 * MIN_TRAINING_FRAMES)
    runs = min(_RUNS, max(1, total // shortest))
    length = min(longest, round(total / runs))
    firsts = [round((run + 0.5) * frame_count / runs - length / 2) for run in range(runs)]
    return [(first, first + length - 1) for first in firsts if length]


def held_out_frames(frame_count: int, split: SplitSettings) -> list[int]:
    """Rising source indices. A range that runs past the video's end stops there."""
    held_out = np.zeros(frame_count, bool)
    for first, last in _default_ranges(frame_count) if split.test_frames is None else split.test_frames:
        if first > last:
            raise SplatarError(f"The range [{first}, {last}] in split.test_frames ends before it starts.")
        if first >= frame_count:
            raise SplatarError(
                f"The range [{first}, {last}] in split.test_frames lies past the video's last frame, {frame_count - 1}."
            )
        held_out[first : last + 1] = True
    if (left := int((~held_out).sum())) < MIN_TRAINING_FRAMES:
        raise SplatarError(
            f"split.test_frames leaves {left} of the video's {frame_count} frames to train on; "
            f"at least {MIN_TRAINING_FRAMES} are needed."
        )
    if held_out.sum() > MAX_HELD_OUT_FRAMES:
        raise SplatarError(f"split.test_frames holds out {held_out.sum()} frames; the limit is {MAX_HELD_OUT_FRAMES}.")
    return np.flatnonzero(held_out).tolist()


def spread(items: list[int], count: int) -> list[int]:
    """At most `count` evenly spaced items, from the first to the last."""
    return [items[round(position)] for position in np.linspace(0, len(items) - 1, min(count, len(items)))]
