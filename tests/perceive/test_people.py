"""One person is followed throughout, spoilt frames are left out, and hopeless videos are refused with a picture."""

import re
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from splatar.capture.footage import Footage
from splatar.errors import SplatarError
from splatar.formats.dropped import DROPPED_FILE, DROPPED_PICTURE, Dropped, Reason
from splatar.formats.images import read_image
from splatar.formats.landmarks import LANDMARK
from splatar.formats.observations import OBSERVATIONS_FILE, Observations
from splatar.perceive import landmarks
from splatar.perceive.plate import everybody
from splatar.settings.estimators import ScreeningSettings

from .extras import BLUE, HEIGHT, WIDTH, YELLOW, Extra, Film, room, turning

STRANGER = Extra(front=BLUE, legs=YELLOW)


@pytest.fixture
def observe(tmp_path, monkeypatch):
    """Run the stage on a film; give the subject's place in each view, NaN if it is invalid, and the dropped views."""

    def run(film, **settings):
        film.save(tmp_path / "frames")
        monkeypatch.setattr(landmarks, "_detect", lambda frames, capture, masks, threads: film.sightings(masks))
        landmarks.detect_landmarks(tmp_path / "frames", out := tmp_path / "out", 1, None, ScreeningSettings(**settings))
        seen, losses = Observations.load(out / OBSERVATIONS_FILE), Dropped.load(out / DROPPED_FILE).losses
        assert sorted(row for loss in losses for row in loss.views) == np.flatnonzero(~seen.valid).tolist()
        assert not seen.confidence[~seen.valid].any()
        assert (out / DROPPED_PICTURE).exists() == bool(losses)
        places = seen.points[:, [LANDMARK["left_hip"], LANDMARK["right_hip"]], 0].mean(1) / WIDTH
        return np.where(seen.valid, places, np.nan), {loss.reason: list(loss.views) for loss in losses}

    return run


def alone(extras):
    return [[extra] for extra in extras]


@pytest.mark.parametrize("wait", [0, 40])
def test_a_back_unlike_the_front_is_the_same_person_even_after_a_long_wait(observe, wait):
    assert not observe(Film(alone([Extra(back=BLUE)] * wait + turning(back=BLUE))))[1]


@pytest.mark.parametrize("other", [STRANGER, Extra(front=BLUE), Extra(180, legs=YELLOW)], ids=["person", "top", "legs"])
def test_a_cut_to_another_person_or_outfit_is_left_out_and_the_user_is_told(observe, capsys, other):
    dropped = observe(Film(alone([other] * 6 + turning() + [other] * 3), held_out=[2, 12]))[1]
    assert dropped == {Reason.OTHER: [*range(6), 30, 31, 32]}
    assert re.search(r"Left out 9 frames in which .*\(at 0.0 to 1.2, 7.5 to 8.0 s\)", capsys.readouterr().err)


@pytest.mark.parametrize(
    "other", [replace(STRANGER, x=0.15, scale=140), Extra(180, x=0.8, scale=70)], ids=["larger", "mirrored"]
)
def test_a_bystander_costs_no_frame_whomever_the_detector_finds_first(observe, tmp_path, other):
    film = Film([[one, other][:: -1 if row % 8 < 4 else 1] for row, one in enumerate(turning(16))], held_out=[5])
    assert observe(film)[0] == pytest.approx(0.5)
    own, theirs = film.shoot(5)[1]
    assert (read_image(tmp_path / "out" / "000005.png") == own).all()
    assert (everybody(tmp_path / "out", film.capture.views[5]) == own | theirs).all()


@pytest.mark.parametrize(("order", "merged"), [(1, False), (1, True), (-1, True)], ids=["hides", "in front", "behind"])
def test_a_passer_by_whom_the_detector_misses_spoils_only_the_frames_of_the_overlap(observe, order, merged):
    scenes = alone(turning())
    for row, x in enumerate([0.1, 0.25, 0.42, 0.47, 0.56, 0.75, 0.9], start=9):
        scenes[row] = [*scenes[row], replace(STRANGER, x=x, noticed=False, merged=merged and 0.4 < x < 0.6)][::order]
    places, _ = observe(Film(scenes))
    assert {12, 13} <= set(np.flatnonzero(np.isnan(places))) <= {11, 12, 13}


def test_walking_in_from_the_lens_and_out_at_the_side_is_left_out(observe):
    arriving = [Extra(scale=scale) for scale in (330, 240, 170)]
    leaving = [Extra(x=x) for x in (0.62, 0.74, 0.86, 0.98)]
    dropped = observe(Film([[], [], *alone(arriving + turning() + leaving), []]))[1]
    assert dropped == {Reason.NOBODY: [0, 1, 33], Reason.PASSING: [2, 3, 4, 32]}


def test_somebody_who_sits_at_the_side_of_the_picture_throughout_is_not_leaving(observe):
    assert not observe(Film(alone([Extra(x=0.12, scale=300), Extra(x=0.15, scale=300)] * 3)))[1]


def test_only_the_main_shot_is_kept_on_both_sides_of_an_insert(observe):
    rooms = [room()] * 9 + [room(1)] * 6 + [room()] * 9
    assert observe(Film(alone(turning()), rooms))[1] == {Reason.OTHER_SHOT: list(range(9, 15))}


def test_a_pan_and_a_jump_in_exposure_are_no_cuts(observe):
    assert not observe(Film(alone(turning()), [np.roll(room(), 15 * row, axis=1) for row in range(24)]))[1]
    assert not observe(Film(alone(turning()), [room()] * 12 + [cv2.convertScaleAbs(room(), alpha=0.8)] * 12))[1]


@pytest.mark.parametrize("other", [STRANGER, Extra()], ids=["strangers", "twins"])
def test_two_equals_are_refused_and_the_advice_picks_either(observe, tmp_path, other):
    film = Film([[one, replace(other, degrees=one.degrees, x=0.7)] for one in turning(12, x=0.3)], held_out=[3])
    with pytest.raises(SplatarError, match="as much of one person as of another") as refusal:
        observe(film)
    for place, choice in zip((0.3, 0.7), re.findall(r"follow=\[(.*?),(.*?)\]", str(refusal.value)), strict=True):
        assert observe(film, follow=choice)[0] == pytest.approx(place)
    assert not list(tmp_path.glob("*refused*"))


@pytest.mark.parametrize(
    ("film", "words"),
    [
        (Film(alone(turning(6, scale=50))), "too small, about 85 pixels"),
        (Film(alone(turning(6)), grade=lambda image: image // 7), "too dark"),
        (Film(alone(turning(6)), grade=lambda image: cv2.GaussianBlur(image, (0, 0), 3)), "blurred"),
        (Film([[]] * 16 + [[Extra()]] * 4), "Only 4 of the 20 frames"),
    ],
    ids=["tiny", "dark", "blurred", "a glimpse"],
)
def test_a_refusal_has_a_reason_and_a_picture_and_can_be_overruled(observe, tmp_path, film, words):
    with pytest.raises(SplatarError, match=words) as refusal:
        observe(film)
    assert read_image(Path(str(refusal.value).rpartition("See ")[2])).std() > 10
    assert not (tmp_path / "out").exists()
    assert np.isfinite(observe(film, strict=False)[0][-1])


def test_two_seconds_from_the_front_are_enough_but_get_a_warning(observe, capsys):
    assert not observe(Film([[Extra()]] * 8))[1]
    assert "back" in capsys.readouterr().err
    observe(Film(alone(turning(8))))
    assert not capsys.readouterr().err


@pytest.mark.parametrize("desk", [80, 105, HEIGHT])
def test_the_edge_of_a_desk_is_neither_outline_nor_background(observe, tmp_path, desk):
    assert not observe(Film([[Extra()]] * 4, desk=desk))[1]
    footage = Footage.load(tmp_path / "frames", tmp_path / "out", tmp_path / "out")
    rows = footage.mask(2)[footage.unhidden(2)]
    assert desk - 5 < len(rows) <= desk
    assert rows[-1].any() == (desk < HEIGHT)
    assert footage.observations.confidence[:, LANDMARK["left_knee"]].any() == (desk == HEIGHT)


def test_held_out_frames_have_no_say_in_who_is_followed(observe):
    film = Film(alone([Extra()] * 5 + [STRANGER] * 14 + [Extra()] * 5), held_out=range(5, 19))
    assert observe(film)[1] == {Reason.OTHER: list(range(5, 19))}


def test_each_camera_of_a_rig_is_judged_alone_and_one_may_see_nobody(observe):
    scenes = [scene for one in turning(8) for scene in ([one], [replace(one, degrees=one.degrees + 180, x=0.3)], [])]
    places, dropped = observe(Film(scenes, [room(0), room(1), room(2)] * 8, held_out=[3], cameras="abc"))
    assert places[0::3] == pytest.approx(0.5) and places[1::3] == pytest.approx(0.3)
    assert dropped == {Reason.NOBODY: list(range(2, 24, 3))}


def test_flips_in_held_out_frames_change_nothing_else(observe):
    plain, flipped = (alone([Extra()] * 6 + [Extra(degrees)] * 12 + [Extra()] * 2) for degrees in (0, 180))
    first, second = (observe(Film(scenes, held_out=range(6, 18)))[0] for scenes in (plain, flipped))
    assert np.delete(first, range(6, 18)).tolist() == np.delete(second, range(6, 18)).tolist()
