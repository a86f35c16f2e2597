"""The demo's truth agrees with its pictures, and the real detector recognises the person in them."""

import math
from dataclasses import replace

import imageio_ffmpeg
import numpy as np
import pytest
import torch

from splatar.demo.person import DemoPerson
from splatar.demo.room import render_room
from splatar.demo.video import demo_camera, film, make_demo_video
from splatar.errors import SplatarError
from splatar.formats.landmarks import LANDMARK, LANDMARK_GROUPS
from splatar.formats.motion import Motion
from splatar.formats.skeleton import JOINT
from splatar.perceive.holistic import track


@pytest.fixture(scope="module")
def person(body_model):
    return DemoPerson(body_model)


def test_the_person_turns_once_on_the_floor_in_view_and_within_limits(person):
    poses, camera = person.motion(30).poses, demo_camera()
    assert poses.rotations[-1, 0, 1] - poses.rotations[0, 0, 1] == pytest.approx(2 * math.pi)
    low, high = person.body.rig.pose_limits
    assert ((low - 1e-6 <= poses.rotations) & (poses.rotations <= high + 1e-6)).all()
    for index in range(len(poses)):
        surface = person.surface(poses[index])
        assert surface[:, 1].min().abs() < 1e-4
        pixels = camera.project(surface)
        assert ((pixels > 0) & (pixels < torch.tensor([camera.width, camera.height]))).all()


@pytest.mark.parametrize("azimuth", [0.0, 2.0])
def test_the_mask_spans_the_true_surface(person, azimuth):
    pose, camera = person.motion(10).poses[8], demo_camera((135, 180), azimuth)
    colour, coverage = person.render(pose, camera)
    assert (colour <= coverage[..., None] + 1e-6).all()
    covered, pixels = coverage.nonzero().flip(1) + 0.5, camera.project(person.surface(pose))
    torch.testing.assert_close(covered.aminmax(dim=0), pixels.aminmax(dim=0), atol=1.5, rtol=0)


def test_a_crop_of_the_camera_is_a_crop_of_the_picture(person):
    pose, camera = person.motion(2).poses[0], demo_camera((135, 180))
    whole = person.render(pose, camera)[0]
    assert (person.render(pose, camera.cropped(50, 20, 40, 60))[0] - whole[20:80, 50:90]).abs().mean() < 1e-3
    assert not person.render(replace(pose, translation=torch.tensor([9.0, 0, 0])), camera)[1].any()


@pytest.mark.parametrize("azimuth", [0.0, 1.5, 2.8])
def test_every_camera_sees_the_floor_below_its_horizon(azimuth):
    floor = render_room(demo_camera((45, 60), azimuth))[1]
    assert floor[-5:].all()
    assert not floor[:20].any()


def test_holistic_finds_the_true_landmarks(person):
    poses, camera = person.motion(11).poses[[0, 7]], demo_camera()
    for index, found in enumerate(track(film(person, [poses[0], poses[1]], camera), [True, True])):
        misses = np.linalg.norm(found.points - camera.project(person.landmarks(poses[index])).numpy(), axis=1)
        for group, columns in LANDMARK_GROUPS.items():
            assert found.confidence[columns].min() > 0.5, group
            assert np.median(misses[columns]) < {"body": 6, "face": 1.5}.get(group, 3), group


def test_the_video_comes_with_its_true_motion(person, tmp_path):
    video, truth = tmp_path / "a demo.mp4", tmp_path / "truth.npz"
    make_demo_video(person.body, video, size=(48, 64), frame_count=5, truth=truth)
    reader = imageio_ffmpeg.read_frames(str(video))
    assert next(reader)["size"] == (48, 64)
    assert len(list(reader)) == 5
    torch.testing.assert_close(Motion.load(truth).poses.rotations, person.motion(5).poses.rotations)


def test_the_skirt_moves_clear_of_a_striding_thigh(body_model):
    person, stride = DemoPerson(body_model, skirt=True), body_model.rig.at_rest()
    stride.rotations[[JOINT["left_hip"], JOINT["right_hip"]], 0] = torch.tensor([-0.6, 0.4])
    hem, knees = person.surface(stride)[-len(person.skirt.band) :], [LANDMARK["left_knee"], LANDMARK["right_knee"]]
    front, back = person.landmarks(stride)[knees, 2]
    assert hem[:, 2].min() < back - 0.04 < front + 0.04 < hem[:, 2].max()
    assert hem.diff(dim=0).norm(dim=1).max() < 0.05


def test_an_odd_size_is_refused(body_model, tmp_path):
    with pytest.raises(SplatarError, match="even width"):
        make_demo_video(body_model, tmp_path / "demo.mp4", size=(45, 60))
