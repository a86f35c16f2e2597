"""Cameras, plate and mattes of a drawn figure, whose true coverage is known."""

import cv2
import numpy as np
import pytest

from splatar.formats.cameras import Cameras
from splatar.formats.capture import CAPTURE_FILE, Capture, View
from splatar.formats.images import read_image, write_image
from splatar.formats.landmarks import LANDMARK_GROUPS, LANDMARK_NAMES
from splatar.formats.observations import OBSERVATIONS_FILE, Observations
from splatar.perceive.cameras import estimate_cameras
from splatar.perceive.masks import MASKS_FILE, MaskSummary, refine_masks, sharpness
from splatar.perceive.matte import finger_bones, refine_matte
from splatar.perceive.plate import Plate, build_plate

SIDE, COUNT, HELD_OUT = 400, 10, (4, 5)
SKIN, GREEN = (215, 160, 130), np.full((SIDE, SIDE, 3), (60, 130, 60), np.uint8)
POINTS, UNSEEN = np.zeros((len(LANDMARK_NAMES), 2)), np.zeros(len(LANDMARK_NAMES))
NO_FINGERS = np.zeros((SIDE, SIDE), bool)


def clutter(seed=0):
    tiles = np.random.default_rng(seed).integers(20, 235, (SIDE // 8, SIDE // 8, 3), np.uint8)
    return cv2.GaussianBlur(cv2.resize(tiles, (SIDE, SIDE), interpolation=cv2.INTER_NEAREST), (0, 0), 0.7)


def shoot(background, x=200, seed=0):
    """A photo of the figure, its coverage, and a detector's mask: swollen, shifted and with the legs merged."""
    figure = np.zeros((4 * SIDE, 4 * SIDE, 4), np.uint8)
    strokes = [((-19, 230), (-19, 360), 30, (40, 50, 110)), ((19, 230), (19, 360), 30, (40, 50, 110))]
    strokes += [((0, 120), (-95, 190), 20, SKIN), ((0, 130), (0, 200), 76, (170, 30, 40)), ((0, 62), (0, 72), 48, SKIN)]
    for (x0, y0), (x1, y1), width, colour in strokes:
        cv2.line(figure, (4 * (x + x0), 4 * y0), (4 * (x + x1), 4 * y1), (*colour, 255), 4 * width)
    figure = cv2.resize(figure, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    alpha = figure[..., 3]
    photo = figure[..., :3] + background * (1 - alpha[..., None] / 255)
    photo += np.random.default_rng(seed).normal(0, 1.5, photo.shape)
    rough = cv2.GaussianBlur(cv2.dilate(np.roll(alpha, 1, axis=1), np.ones((5, 5), np.uint8)), (0, 0), 3)
    return photo.clip(0, 255).round().astype(np.uint8), alpha, rough


def iou(first, second):
    return ((first > 127) & (second > 127)).sum() / ((first > 127) | (second > 127)).sum()


def run_stages(folder, shots):
    frames, landmarks = folder / "frames", folder / "landmarks"
    views = tuple(View(image=f"{frame:06d}.jpg", frame=frame, held_out=frame in HELD_OUT) for frame in range(COUNT))
    Capture(fps=5, frame_count=COUNT, width=SIDE, height=SIDE, views=views).save(frames / CAPTURE_FILE)
    rows = (np.stack([row] * COUNT) for row in (POINTS, UNSEEN, np.zeros((len(POINTS), 3)), True))
    Observations(*rows).save(landmarks / OBSERVATIONS_FILE)
    for view, (photo, _, rough) in zip(views, shots, strict=True):
        write_image(frames / view.image, photo)
        write_image(landmarks / view.png_name, rough)
    estimate_cameras(frames, landmarks, folder / "cameras.json")
    refine_masks(frames, landmarks, folder / "cameras.json", folder / "masks", threads=2)
    return Cameras.load(folder / "cameras.json")


def walk(backgrounds):
    return [shoot(background, 115 + 25 * frame, frame) for frame, background in enumerate(backgrounds)]


@pytest.mark.parametrize(
    ("backgrounds", "static"),
    [
        ([clutter()] * COUNT, True),
        ([GREEN] * COUNT, True),
        ([clutter() * (1 - 0.01 * frame) for frame in range(COUNT)], True),
        ([np.roll(clutter(), frame, axis=1) for frame in range(COUNT)], False),
        ([clutter(frame) for frame in range(COUNT)], False),
    ],
    ids=["tripod", "featureless", "fading", "slow pan", "walking round"],
)
def test_camera_motion_is_told_from_the_persons(tmp_path, backgrounds, static):
    cameras = run_stages(tmp_path, walk(backgrounds))
    assert cameras.static == static
    assert len(cameras.views) == COUNT
    seen = np.array(cameras.views[0].K) @ (np.array(cameras.views[0].viewmat) @ (0.1, 0.2, -2, 1))[:3]
    assert seen[:2] / seen[2] == pytest.approx([224, 152])  # up and to the right


def test_held_out_frames_change_no_shared_output(tmp_path):
    shots = walk([clutter()] * COUNT)
    altered = [shoot(clutter(frame), 120) if frame in HELD_OUT else shot for frame, shot in enumerate(shots)]
    assert run_stages(tmp_path / "a", shots) == run_stages(tmp_path / "b", altered)
    first, second = tmp_path / "a" / "masks", tmp_path / "b" / "masks"
    differing = {path.name for path in first.iterdir() if path.read_bytes() != (second / path.name).read_bytes()}
    assert differing == {MASKS_FILE, "000004.png", "000005.png"}
    scores = [np.delete(MaskSummary.load(folder / MASKS_FILE).sharpness, HELD_OUT) for folder in (first, second)]
    assert np.array_equal(*scores)
    assert iou(read_image(first / "000004.png"), shots[4][1]) > 0.98


def test_the_plate_is_the_background():
    plate = build_plate((photo, rough) for photo, _, rough in walk([clutter()] * COUNT))
    assert plate.seen.mean() > 0.99
    assert np.abs(plate.image.astype(int) - clutter())[plate.seen].max() < 8


def test_what_is_never_uncovered_is_filled_in_and_marked():
    photo, alpha, rough = shoot(GREEN)
    plate = build_plate([(photo, rough)] * 5)
    assert not plate.seen[alpha > 0].any()
    assert np.abs(plate.image.astype(int) - GREEN)[alpha > 0].max() <= 2


@pytest.mark.parametrize(("background", "with_plate"), [(GREEN, False), (clutter(), True)])
def test_the_matte_finds_the_outline_and_the_gap_between_the_legs(background, with_plate):
    photo, alpha, rough = shoot(background)
    matte = refine_matte(photo, rough, NO_FINGERS, Plate(background, alpha >= 0) if with_plate else None)
    assert iou(rough, alpha) < 0.9
    assert iou(matte, alpha) > 0.99
    assert matte.sum() / alpha.sum() == pytest.approx(1, abs=0.015)
    assert matte[280:350, 200].mean() < 25


def test_clutter_without_a_plate_still_improves_on_the_detector():
    photo, alpha, rough = shoot(clutter())
    assert iou(refine_matte(photo, rough, NO_FINGERS, None), alpha) > iou(rough, alpha) + 0.02


def test_a_shadow_is_not_the_person():
    shadow = cv2.GaussianBlur(cv2.ellipse(np.ones((SIDE, SIDE)), (200, 370), (70, 16), 0, 0, 360, 0.6, -1), (0, 0), 3)
    photo, alpha, rough = shoot(GREEN * shadow[..., None])
    matte = refine_matte(photo, rough, NO_FINGERS, Plate(GREEN, alpha >= 0))
    assert iou(matte[350:], alpha[350:]) > 0.97


@pytest.mark.parametrize("lighter", [0, 3, 5, 12])
def test_skin_on_a_wall_of_its_own_colour_is_kept(lighter):
    wall = np.full_like(GREEN, SKIN) + lighter
    photo, alpha, rough = shoot(wall)
    matte = refine_matte(photo, rough, NO_FINGERS, Plate(wall, alpha >= 0))
    assert (matte[alpha == 255] > 127).mean() > 0.99


def test_a_finger_that_only_the_landmarks_know_is_kept():
    photo, _, rough = shoot(GREEN)
    cv2.line(photo, (105, 190), (70, 190), SKIN, 5)
    points, confidence, hand = POINTS.copy(), UNSEEN.copy(), LANDMARK_GROUPS["right_hand"]
    points[hand], confidence[hand] = (105, 190), 1
    points[hand][5:9, 0] = 95, 87, 79, 71
    assert refine_matte(photo, rough, finger_bones(rough.shape, points, confidence), None)[190, 72:105].min() > 200


@pytest.mark.parametrize("value", [0, 255])
def test_an_empty_or_full_mask_stays_so(value):
    assert (refine_matte(clutter(), np.full((SIDE, SIDE), value, np.uint8), NO_FINGERS, None) == value).all()


def test_sharpness_is_the_persons_alone():
    inside, image = shoot(GREEN)[1], clutter()
    blurred = cv2.GaussianBlur(image, (0, 0), 1.5)
    assert sharpness(blurred, inside) < 0.7 * sharpness(image, inside)
    assert sharpness(np.where(inside[..., None] > 0, image, blurred), inside) == sharpness(image, inside)
