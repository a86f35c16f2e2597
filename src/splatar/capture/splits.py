"""Which source frames are used, which of those are held out, and which of the others are tracked."""

from bisect import bisect_left
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from splatar.errors import SplatarError
from splatar.settings.sections import FrameSettings, SplitSettings

MIN_TRAINING_FRAMES = 4
MAX_HELD_OUT_FRAMES = 10_000
_HELD_OUT_SHARE = 0.05
_RUNS = 4
_RUN_FRAMES = (2, 30)  # fewer runs rather than shorter ones; and more frames than this add time, not information
_ROUNDING = 6e-4  # seconds; Matroska keeps times in milliseconds


def chosen_frames(source: Path, seconds: Sequence[float], frames: FrameSettings) -> range:
    """Which of the rising `seconds` lie from `frames.start` until before `frames.end`."""
    chosen = range(*(bisect_left(seconds, time - _ROUNDING) for time in (frames.start, frames.end or np.inf)))
    if len(chosen) < MIN_TRAINING_FRAMES:
        raise SplatarError(
            f"frames.start and frames.end leave {len(chosen)} frames of {source}, whose last is at "
            f"{seconds[-1]:.2f} s; at least {MIN_TRAINING_FRAMES} are needed."
        )
    return chosen


def _default_ranges(chosen: range) -> list[tuple[int, int]]:
    frame_count, (shortest, longest) = len(chosen), _RUN_FRAMES
    total = round(_HELD_OUT_SHARE * frame_count) or int(frame_count >= 2 * MIN_TRAINING_FRAMES)
    runs = min(_RUNS, max(1, total // shortest))
    length = min(longest, round(total / runs))
    firsts = [chosen.start + round((run + 0.5) * frame_count / runs - length / 2) for run in range(runs)]
    return [(first, first + length - 1) for first in firsts if length]


def held_out_frames(frame_count: int, split: SplitSettings, chosen: range | None = None) -> list[int]:
    """Rising source indices among the `chosen`, by default all. A range that runs past their end stops there."""
    held_out, chosen = np.zeros(frame_count, bool), chosen or range(frame_count)
    for first, last in _default_ranges(chosen) if split.test_frames is None else split.test_frames:
        if first > last:
            raise SplatarError(f"The range [{first}, {last}] in split.test_frames ends before it starts.")
        if first >= frame_count:
            raise SplatarError(
                f"The range [{first}, {last}] in split.test_frames lies past the video's last frame, {frame_count - 1}."
            )
        if first > chosen[-1] or last < chosen[0]:
            raise SplatarError(
                f"The range [{first}, {last}] in split.test_frames lies outside the frames from {chosen[0]} to "
                f"{chosen[-1]}, which frames.start and frames.end leave."
            )
        held_out[max(first, chosen.start) : min(last + 1, chosen.stop)] = True
    if (left := len(chosen) - int(held_out.sum())) < MIN_TRAINING_FRAMES:
        raise SplatarError(
            f"split.test_frames leaves {left} of the video's {len(chosen)} frames to train on; "
            f"at least {MIN_TRAINING_FRAMES} are needed."
        )
    if held_out.sum() > MAX_HELD_OUT_FRAMES:
        raise SplatarError(f"split.test_frames holds out {held_out.sum()} frames; the limit is {MAX_HELD_OUT_FRAMES}.")
    return np.flatnonzero(held_out).tolist()


def split_frames(
    source: Path, numbers: list[int], fps: float, tested: Collection[int], frames: FrameSettings, split: SplitSettings
) -> tuple[list[int], list[int]]:
    """Of the rising frame `numbers`, which may have gaps, those to train on and those to hold out.

    The settings decide, or else the dataset's own `tested` frames do, or else it goes as for a video.
    """
    count, chosen = numbers[-1] + 1, chosen_frames(source, [(number - numbers[0]) / fps for number in numbers], frames)
    numbers = numbers[chosen.start : chosen.stop]
    if split.test_frames is not None:
        held_out = set(held_out_frames(count, split, range(numbers[0], numbers[-1] + 1))).intersection(numbers)
    else:
        held_out = set(tested).intersection(numbers) or {numbers[row] for row in held_out_frames(len(numbers), split)}
    training = [number for number in numbers if number not in held_out]
    if len(training) < MIN_TRAINING_FRAMES:
        raise SplatarError(f"{source} has {len(training)} frames to train on; {MIN_TRAINING_FRAMES} are needed.")
    return training, sorted(held_out)


def spread(items: Sequence[int], count: int) -> list[int]:
    """At most `count` evenly spaced items, from the first to the last."""
    return [items[round(position)] for position in np.linspace(0, len(items) - 1, min(count, len(items)))]
