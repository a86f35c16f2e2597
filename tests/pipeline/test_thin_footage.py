"""The fit, training and evaluation finish with a usable avatar on the least that perception may hand them."""

import pytest
import torch

from splatar import Avatar, Motion
from splatar.evaluate.scores import Metrics
from splatar.fit.summary import FitSummary
from splatar.formats.landmarks import LANDMARK, LANDMARK_GROUPS
from splatar.formats.skeleton import FINGER_JOINTS
from splatar.geometry.cameras import Camera, intrinsics, look_at

from ..fit.truth import demo_person
from ..train.studio import CAMERA, Studio


def finish(studio, out, **training):
    studio.fit(out)
    studio.train(out, **{"steps": 4, "alignments": 1} | training)
    studio.evaluate(out, steps=1)
    avatar = Avatar.load(out / "avatar.safetensors")
    image, alpha = avatar.render(avatar.pose(), avatar.camera(avatar.pose(), 64, 64))
    assert image.isfinite().all()
    assert alpha.mean() > 0.05
    return Motion.load(out / "motion.npz"), Metrics.load(out / "eval" / "metrics.json").protocols


@pytest.fixture
def film(tmp_path_factory):
    return lambda *arguments, **options: Studio.film(tmp_path_factory.mktemp("studio"), *arguments, **options)


def test_one_frame_one_step_and_nothing_held_out(film, tmp_path):
    motion, protocols = finish(film([0]), tmp_path, steps=1)
    assert len(motion.poses) == 1
    assert not protocols


def test_two_frames_between_held_out_ones(film, tmp_path):
    protocols = finish(film([0, 1, 2, 3], held_out=[0, 3]), tmp_path, max_frames=1)[1]
    assert list(protocols["strict"].frames) == [0, 3]
    assert protocols["strict"].mean["iou"] > 0.8


def test_face_and_hands_only_in_a_held_out_frame(film, tmp_path, body_model):
    studio = film([0, 1, 2], held_out=[1])
    studio.overlook(rows=[0, 2], landmarks=slice(LANDMARK_GROUPS["body"].stop, None))
    motion, protocols = finish(studio, tmp_path)
    assert protocols["fitted"].mean["iou"] > 0.8
    assert "left_index1" in FitSummary.load(tmp_path / "fit" / "fit.json").resting_joints
    for fingers in FINGER_JOINTS.values():
        assert (motion.poses.rotations[:, fingers] == body_model.rig.rest_pose[fingers]).all()


def test_nobody_in_the_held_out_frames_nor_in_the_first(film, tmp_path):
    studio = film([0, 1, 2, 3, 4], held_out=[2, 4])
    studio.overlook(rows=[0, 2, 4])
    studio.erase_masks([0, 2, 4])
    motion, protocols = finish(studio, tmp_path)
    assert motion.poses.translation.abs().max() < 1.2
    assert not protocols


def test_a_training_frame_with_landmarks_but_no_mask(film, tmp_path):
    studio = film([0, 1, 2, 3], held_out=[2])
    studio.erase_masks([1])
    assert finish(studio, tmp_path)[1]["strict"].mean["iou"] > 0.8


def test_a_face_that_fills_a_full_hd_frame(film, tmp_path):
    person = demo_person()
    nose = person.landmarks(person.motion(50).poses[1])[LANDMARK["nose"]] + torch.tensor([0, 0.03, 0])
    camera = Camera(look_at(nose + torch.tensor([0, 0, 0.36]), nose), intrinsics(2500, 1920, 1080), 1920, 1080)
    protocols = finish(film([0, 1, 2], held_out=[1], camera=camera), tmp_path, alignments=2)[1]
    assert protocols["fitted"].mean["iou"] > 0.8


def test_a_person_forty_pixels_tall(film, tmp_path):
    protocols = finish(film([0, 1, 2], held_out=[1], camera=CAMERA.resized(36, 48)), tmp_path)[1]
    assert protocols["strict"].mean["iou"] > 0.5
