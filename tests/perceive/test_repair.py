"""On made-up tracks, the repairs remove the detector's typical mistakes and nothing else."""

import numpy as np
import pytest

from splatar.formats.capture import Capture, View
from splatar.formats.landmarks import LANDMARK, LANDMARK_GROUPS
from splatar.formats.observations import Observations
from splatar.perceive.landmarks import tracking_runs
from splatar.perceive.masks import MASKS_FILE, MaskSummary
from splatar.perceive.repair import repair
from splatar.perceive.selection import choose_training_views

SIZE = 1000
BODY, FACE = LANDMARK_GROUPS["body"], LANDMARK_GROUPS["face"]
STANDING = {"ear": (0.08, -0.65), "shoulder": (0.2, -0.5), "hip": (0.1, 0), "knee": (0.1, 0.4), "ankle": (0.1, 0.8)}
MESH = {454: (30, 0, 0), 234: (-30, 0, 0), 10: (0, -40, 0), 152: (0, 40, 0), 1: (0, 0, -30)}


def person(degrees, face_degrees=None):
    """Someone turned by `degrees` in each view, with a face found in all of them."""

    def turned(shape, angles):
        cos, sin = np.cos(np.radians(angles))[:, None], np.sin(np.radians(angles))[:, None]
        x, y, z = shape.T
        return np.stack([cos * x - sin * z, y + 0 * cos, sin * x + cos * z], axis=-1)

    shape = np.zeros((len(LANDMARK), 3))
    shape[LANDMARK["nose"]] = 0, -0.65, -0.1
    for name, (x, y) in STANDING.items():
        shape[[LANDMARK[f"left_{name}"], LANDMARK[f"right_{name}"]]] = (x, y, 0), (-x, y, 0)
    for index, point in MESH.items():
        shape[LANDMARK[f"face_{index}"]] = point
    guesses = turned(shape, degrees)
    points = 500 + 400 * guesses[..., :2]
    guesses[:, FACE] = turned(shape[FACE], degrees if face_degrees is None else face_degrees) + np.array([500, 240, 0])
    points[:, FACE] = guesses[:, FACE, :2]
    confidence = np.zeros(points.shape[:2])
    confidence[:, BODY] = confidence[:, FACE] = 1
    return Observations(points, confidence, guesses, np.ones(len(degrees), bool))


def repaired(raw, fps=30, height=SIZE):
    return repair(raw, np.arange(len(raw.valid)) / fps, SIZE, height)


def capture_of(count, held_out=()):
    views = tuple(View(image=f"{frame}.jpg", frame=frame, held_out=frame in held_out) for frame in range(count))
    return Capture(fps=30, frame_count=count, width=SIZE, height=SIZE, views=views)


@pytest.mark.parametrize("fps", [6, 12.5, 30, 120])
@pytest.mark.parametrize(("start", "end"), [(3.0, 3.17), (3.0, 4.0), (0.0, 0.5)])
def test_flips_are_dropped_at_any_frame_rate(fps, start, end):
    seconds = np.arange(0, 8, 1 / fps)
    flipped = (seconds >= start) & (seconds < end)
    noise = np.random.default_rng(0).normal(0, 3, len(seconds))
    result = repaired(person(45 * seconds + noise + 180 * flipped), fps)
    assert flipped.any()
    assert (result.valid == ~flipped).all()
    assert not result.confidence[flipped].any()


@pytest.mark.parametrize("fps", [6, 12.5, 30, 120])
@pytest.mark.parametrize("turn", [180, 360, 1080])
def test_fast_real_turns_survive(fps, turn):
    seconds = np.arange(0, 5, 1 / fps)
    assert repaired(person(np.clip(650 * (seconds - 2), 0, turn)), fps).valid.all()


def test_a_lone_half_flip_is_dropped():
    degrees = np.full(30, 180.0)
    degrees[12] += 45
    assert np.flatnonzero(~repaired(person(degrees)).valid).tolist() == [12]


def test_a_cut_in_the_video_keeps_both_sides():
    assert repaired(person(np.repeat([0, 180], 90))).valid.all()


def test_faces_count_only_from_the_front_and_on_the_head():
    raw = person(np.array([0, 40, 85, 180, 0]), face_degrees=np.array([0, 40, 85, 0, 0]))
    raw.points[4, FACE] += 60
    result = repaired(raw, fps=1)
    assert result.valid.all()
    assert result.confidence[:, FACE].max(axis=1).tolist() == [1, 1, 0, 0, 0]


def test_a_half_body_gets_no_hips_or_legs():
    raw = person(np.zeros(5))
    raw.points[:, LANDMARK["left_knee"]] = 500, 400  # invented inside the frame
    raw.confidence[:, LANDMARK["left_elbow"]] = 0.2
    raw.points[:, LANDMARK["left_elbow"]] = 600, 400
    seen = repaired(raw, height=450).confidence > 0
    assert seen[:, LANDMARK["left_shoulder"]].all()
    assert not seen[:, [LANDMARK["left_elbow"], *range(LANDMARK["left_hip"], BODY.stop)]].any()


def test_no_tracker_sees_both_kinds_of_view():
    capture = capture_of(300, [*range(40, 50), *range(200, 280)])
    runs = tracking_runs(capture)
    assert sorted(row for run in runs for row in run) == list(range(300))
    assert all(len({capture.views[row].held_out for row in run}) == 1 for run in runs)


def choose(folder, observations, count, sharpness=None, held_out=()):
    views = len(observations.valid)
    MaskSummary(sharpness=tuple(np.ones(views) if sharpness is None else sharpness)).save(folder / MASKS_FILE)
    return choose_training_views(capture_of(views, held_out), observations, folder, count)


def test_training_views_cover_a_brief_turn_after_a_long_wait(tmp_path):
    degrees = np.concatenate([np.zeros(150), np.arange(0, 360, 8)])
    chosen = np.sort(degrees[choose(tmp_path, repaired(person(degrees)), 16)] % 360)
    assert np.diff(chosen, append=chosen[0] + 360).max() <= 48


def test_training_views_avoid_blur_but_not_a_plain_back(tmp_path):
    degrees = np.arange(0, 360, 3)
    back, blurred = np.abs(degrees - 180) < 60, np.arange(120) % 3 == 0
    chosen = choose(tmp_path, repaired(person(degrees)), 24, np.where(back, 1, 5) * np.where(blurred, 0.6, 1))
    assert not blurred[chosen].any()
    assert np.diff(degrees[chosen]).max() < 40  # taking the back for blurred would leave a gap of 120 degrees


def test_a_rare_expression_is_chosen(tmp_path):
    observations = repaired(person(np.zeros(100)))
    observations.guesses[37, LANDMARK["face_14"], 1] += 10
    assert 37 in choose(tmp_path, observations, 3)


def test_training_views_are_valid_and_owe_nothing_to_held_out_ones(tmp_path):
    degrees, held_out = np.arange(60) * 4.0, range(20, 30)
    observations = person(degrees)
    observations.valid[5] = False
    assert choose(tmp_path, observations, 99, held_out=held_out) == sorted({*range(60)} - {5, *held_out})
    chosen = choose(tmp_path, observations, 12, held_out=held_out)
    observations.guesses[held_out] *= -3
    assert choose(tmp_path, observations, 12, np.where(np.isin(range(60), held_out), 9, 1), held_out) == chosen
    assert len(set(chosen)) == 12
