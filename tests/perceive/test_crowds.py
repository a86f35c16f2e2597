"""The real detector on videos with more than one person in them, with a seated one, and with nothing wrong."""

from copy import copy
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from splatar.body.postures import symmetric_pose
from splatar.demo.paint import Palette
from splatar.demo.video import demo_camera
from splatar.formats.dropped import DROPPED_FILE, Dropped
from splatar.formats.images import read_image
from splatar.formats.landmarks import LANDMARK
from splatar.formats.video import write_video

from ..fit.truth import demo_person
from .test_landmarks import detect

WIDTH, HEIGHT = 560, 280


def portrait(pose=None, **colours):
    """(H, W, 4) over black, from 0 to 1."""
    person = copy(demo_person())
    person.palette = Palette(**colours)
    colour, coverage = person.render(pose or person.motion(2).poses[0], demo_camera((210, HEIGHT)))
    return torch.dstack([colour, coverage]).numpy()


def staged(*people):
    """A picture of (portrait, x, zoom) from the back to the front, and the pixels that each covers."""
    image, masks = np.full((HEIGHT, WIDTH, 3), 0.75, np.float32), []
    for layer, x, zoom in people:
        placing = np.array([[zoom, 0, x - zoom * layer.shape[1] / 2], [0, zoom, 0]], np.float32)
        layer = cv2.warpAffine(layer, placing, (WIDTH, HEIGHT))
        image = layer[..., :3] + (1 - layer[..., 3:]) * image
        masks.append(layer[..., 3] > 0.5)
    return cv2.convertScaleAbs(image, alpha=255), masks


def test_the_subject_is_followed_past_a_larger_person_who_was_there_first_and_crosses_in_front(tmp_path):
    subject, other = (portrait(), 280, 1), portrait(shirt=(0.8, 0.15, 0.1), trousers=(0.75, 0.7, 0.3))
    shots = [staged((other, 280, 1.3))]
    shots += [staged(subject, (other, x, 1.3)) for x in (70, 70, 80, 240, 310, 480, 490)] + [staged(subject)] * 6
    write_video(tmp_path / "take.mkv", [image for image, _ in shots], 2)
    capture, seen = detect(tmp_path / "take.mkv", tmp_path, 99)
    assert np.flatnonzero(~seen.valid).tolist() == [0, 4, 5]
    assert seen.points[seen.valid, LANDMARK["nose"], 0] == pytest.approx(280, abs=5)
    for row in np.flatnonzero(seen.valid):
        found, true = read_image(tmp_path / "landmarks" / capture.views[row].png_name) > 127, shots[row][1][0]
        assert (found & true).sum() / (found | true).sum() > 0.8


@pytest.mark.slow
def test_a_seated_person_loses_no_frame(tmp_path):
    person = demo_person()
    pose, bend = person.motion(2).poses[0], symmetric_pose({"left_hip": (-1.45, 0, 0.15), "left_knee": (1.5, 0, 0)})
    poses = [
        replace(pose, rotations=pose.rotations + bend + symmetric_pose({"pelvis": (0, yaw, 0)}))
        for yaw in np.linspace(-0.8, 0.8, 8).tolist()
    ]
    write_video(tmp_path / "take.mkv", [staged((portrait(person.grounded(pose)), 280, 1))[0] for pose in poses], 4)
    assert detect(tmp_path / "take.mkv", tmp_path, 99)[1].valid.all()


@pytest.mark.slow
@pytest.mark.parametrize("clip", ["turn-green", "turn-room", "turn-short", "talking-head", "handheld", "smile"])
def test_an_ordinary_clip_loses_no_frame(samples, tmp_path, clip):
    detect(samples / "clips" / f"{clip}.mp4", tmp_path, 24)
    assert not Dropped.load(tmp_path / "landmarks" / DROPPED_FILE).losses
