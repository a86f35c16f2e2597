"""Splits hold out what was asked, always leave frames to train on, and refuse ranges that mean nothing."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from splatar.capture.splits import MIN_TRAINING_FRAMES, held_out_frames, spread
from splatar.errors import SplatarError
from splatar.settings.sections import SplitSettings


@settings(derandomize=True, deadline=None)
@given(st.integers(4, 200) | st.integers(200, 216_000))
def test_the_default_is_a_few_short_inner_runs(count):
    frames = held_out_frames(count, SplitSettings())
    assert count - len(frames) >= MIN_TRAINING_FRAMES
    assert bool(frames) == (count >= 8)
    assert all(0 < frame < count - 1 for frame in frames)
    assert (np.diff(frames) > 1).sum() <= 3
    assert abs(len(frames) - min(0.05 * count, 120)) <= 2.5


def test_ranges_are_inclusive_may_overlap_and_stop_at_the_end():
    assert held_out_frames(20, SplitSettings(test_frames=[[18, 99], [2, 4], [3, 5]])) == [2, 3, 4, 5, 18, 19]
    assert held_out_frames(20, SplitSettings(test_frames=[])) == []


@pytest.mark.parametrize(
    ("ranges", "message"),
    [([[5, 3]], "ends before it starts"), ([[20, 25]], "last frame, 19"), ([[0, 17]], "leaves 2 of")],
)
def test_meaningless_ranges_are_refused(ranges, message):
    with pytest.raises(SplatarError, match=message):
        held_out_frames(20, SplitSettings(test_frames=ranges))


@settings(derandomize=True, deadline=None)
@given(st.integers(2, 2000), st.integers(2, 500))
def test_spread_is_even_and_keeps_both_ends(length, count):
    chosen = spread(list(range(length)), count)
    assert len(set(chosen)) == min(length, count)
    assert (chosen[0], chosen[-1]) == (0, length - 1)
    assert np.ptp(np.diff(chosen)) <= 1
