"""Projection against OpenCV, and what crops, resizes and zooms do to it."""

import cv2
import numpy as np
import torch
from torch.testing import assert_close

from splatar.formats.cameras import Cameras, ViewCamera
from splatar.geometry.cameras import Camera, CameraPath, intrinsics, look_at

EYE, TARGET = torch.tensor([1.0, 1.5, 3.0]), torch.tensor([0.1, 0.9, 0.0])
CAMERA = Camera(look_at(EYE, TARGET), intrinsics(500.0, 640, 480), 640, 480)
POINTS = TARGET + torch.rand(20, 3, generator=torch.Generator().manual_seed(0)) - 0.5
PATH = CameraPath(torch.stack([CAMERA.viewmat, look_at(-EYE, TARGET)]), CAMERA.K.repeat(2, 1, 1), 640, 480)


def test_projection_is_opencvs():
    camera = CAMERA.resized(300, 400)
    viewmat, K = camera.viewmat.double().numpy(), camera.K.double().numpy()
    pixels = cv2.projectPoints(POINTS.double().numpy(), cv2.Rodrigues(viewmat[:3, :3])[0], viewmat[:3, 3], K, None)[0]
    np.testing.assert_allclose(camera.project(POINTS), pixels[:, 0], atol=1e-3)


def test_a_camera_centres_its_target_upright_and_unmirrored():
    centre, above, left_hand = CAMERA.project(TARGET + torch.tensor([[0, 0, 0], [0, 0.3, 0], [0.3, 0, 0]]))
    assert_close(centre, torch.tensor([320.0, 240.0]))
    assert_close(above[0], centre[0])
    assert above[1] < centre[1]
    assert left_hand[0] > centre[0]
    assert_close(CAMERA.position, EYE)
    assert_close(CAMERA.viewmat.det(), torch.tensor(1.0))


def test_cropping_and_resizing_commute_with_projection():
    changed = CAMERA.cropped(30, -10, 200, 100).resized(50, 300)
    expected = (CAMERA.project(POINTS) - torch.tensor([30, -10])) * torch.tensor([0.25, 3])
    assert_close(changed.project(POINTS), expected, atol=1e-3, rtol=0)
    assert (changed.width, changed.height) == (50, 300)


def test_a_zoom_scales_the_picture_about_its_centre():
    centre = torch.tensor([320, 240])
    assert_close(PATH.zoomed(2)[1].project(POINTS) - centre, 2 * (PATH[1].project(POINTS) - centre), atol=1e-3, rtol=0)


def test_to_world_undoes_to_camera():
    positions = torch.stack([EYE, -EYE])[:, None]
    assert_close(PATH.to_world(PATH.to_camera(POINTS.expand(2, -1, -1))) + positions, POINTS.expand(2, -1, -1))


def test_a_path_survives_its_file(tmp_path):
    views = [ViewCamera(frame=frame, K=np.eye(3).tolist(), viewmat=np.eye(4).tolist()) for frame in (3, 8)]
    PATH.written_into(Cameras(width=640, height=480, static=False, views=views)).save(tmp_path / "cameras.json")
    loaded = Cameras.load(tmp_path / "cameras.json")
    assert [view.frame for view in loaded.views] == [3, 8]
    assert torch.equal(CameraPath.of(loaded).viewmats, PATH.viewmats)
    assert torch.equal(CameraPath.of(loaded).K, PATH.K)
