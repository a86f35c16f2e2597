"""A moving camera's path is recovered without a word from held-out frames; a pan is not, and the reason is given."""

from dataclasses import replace

import numpy as np
import pycolmap
import pytest
import roma
import torch

from splatar.demo.video import handheld_cameras
from splatar.errors import SplatarError
from splatar.formats.cameras import Cameras
from splatar.formats.capture import Capture, View
from splatar.formats.colmap import read_colmap
from splatar.formats.images import write_image
from splatar.geometry.cameras import CameraPath, look_at
from splatar.perceive.cameras import estimate_cameras
from splatar.perceive.reconstruction import NoReconstruction, checked
from splatar.settings.scene import CameraSettings

from .room import film, speckled_corner

CAMERAS, HELD_OUT = handheld_cameras((192, 256), 9), 3


def recover(folder, **settings):
    estimate_cameras(folder, folder, folder / "cameras.json", CameraSettings(**{"key_frames": 6} | settings))
    return Cameras.load(folder / "cameras.json")


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("promenade à pied")
    film(folder, CAMERAS, speckled_corner, [HELD_OUT])
    return folder, recover(folder)


def test_the_path_is_within_two_percent_of_its_length(walk):
    found = walk[1]
    assert found.source == "reconstructed" and found.no_scene_reason is None
    assert all(view.located for view in found.views)
    ours, true = CameraPath.of(found).viewmats.inverse()[:, :3, 3], torch.stack([one.position for one in CAMERAS])
    turn, shift, scale = roma.rigid_points_registration(ours, true, compute_scaling=True)
    assert (scale * ours @ turn.T + shift - true).norm(dim=1).max() < 0.02 * true.diff(dim=0).norm(dim=1).sum()
    assert found.views[0].K[0][0] == pytest.approx(float(CAMERAS[0].K[0, 0]), rel=0.05)


def test_a_held_out_frame_changes_only_its_own_camera(walk):
    folder, before = walk
    write_image(folder / f"{HELD_OUT:06d}.jpg", np.zeros((256, 192, 3), np.uint8))
    after = recover(folder)
    assert after.points == before.points
    assert [one == other for one, other in zip(after.views, before.views, strict=True)] == [
        row != HELD_OUT for row in range(len(CAMERAS))
    ]
    assert not after.views[HELD_OUT].located


@pytest.mark.parametrize(("motion", "reason"), [("auto", "only pans"), ("ignore", "cameras.motion")])
def test_a_pan_gets_one_camera_and_a_reason(tmp_path, motion, reason):
    aims = [torch.tensor([0.1 * step, 0.9, 0]) for step in range(4)]
    film(tmp_path, [replace(CAMERAS[4], viewmat=look_at(CAMERAS[4].position, aim)) for aim in aims], speckled_corner)
    found = recover(tmp_path, motion=motion)
    assert reason in found.no_scene_reason
    assert not found.static and len({view.viewmat for view in found.views}) == 1


def synthetic_model(points=200, lens="PINHOLE", values=(900, 800, 500, 380)):
    pycolmap.set_random_seed(0)
    options = pycolmap.SyntheticDatasetOptions(num_rigs=1, num_frames_per_rig=4, num_points3D=points)
    options.camera_model_id, options.camera_params = pycolmap.CameraModelId(lens), list(values)
    model = pycolmap.synthesize_dataset(options)
    for key, image in model.images.items():
        image.name = f"image{10 - key}.jpg"
    return model


@pytest.mark.parametrize(
    ("model", "key_frames", "reason"),
    [
        ({}, 6, "only 4 of 6"),
        ({"points": 54}, 4, "only 54 points"),
        ({"values": (23000, 512, 384)}, 4, "focal length"),
    ],
)
def test_nonsense_is_not_believed(model, key_frames, reason):
    with pytest.raises(NoReconstruction, match=reason):
        checked(synthetic_model(**{"lens": "SIMPLE_PINHOLE", "values": (900, 512, 384)} | model), key_frames)


NAMES = [f"{number:05d}.png" for number in range(6, 11)]  # the model lacks the last


def half_size_capture(held_out=(), width=512):
    views = [View(image=name, frame=row, held_out=row in held_out) for row, name in enumerate(NAMES)]
    return Capture(fps=10, frame_count=5, width=width, height=384, views=views)


@pytest.mark.parametrize("form", ["text", "binary", "text with CRLF"])
def test_supplied_cameras_put_the_points_on_their_pixels(tmp_path, form):
    model, folder = synthetic_model(), tmp_path / "modèle" / "0"
    folder.mkdir(parents=True)
    (model.write_binary if form == "binary" else model.write_text)(folder)
    for file in folder.iterdir() if "CRLF" in form else ():
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    cameras = read_colmap(folder.parent, half_size_capture(), NAMES)
    assert [view.located for view in cameras.views] == [True] * 4 + [False] and len(cameras.points) == 200
    for row in range(4):
        seen = model.find_image_with_name(f"image{row + 6}.jpg").get_observation_points2D()
        points = torch.tensor(np.float32([model.points3D[one.point3D_id].xyz for one in seen]))
        np.testing.assert_allclose(CameraPath.of(cameras)[row].project(points), [one.xy / 2 for one in seen], atol=0.01)


def test_points_that_need_a_held_out_view_are_left_out(tmp_path):
    synthetic_model().write(tmp_path)
    assert not read_colmap(tmp_path, half_size_capture(held_out=(0, 1, 2)), NAMES).points


@pytest.mark.parametrize(
    ("model", "width", "names", "message"),
    [
        (None, 512, NAMES, "is not a COLMAP model"),
        ({"lens": "SIMPLE_RADIAL", "values": (900, 512, 384, 0.05)}, 512, NAMES, "lens distortion"),
        ({}, 400, NAMES, "another shape"),
        ({}, 512, list("abcde"), "no cameras for these images"),
    ],
)
def test_a_model_that_cannot_be_used_gets_one_sentence(tmp_path, model, width, names, message):
    if model is not None:
        synthetic_model(**model).write(tmp_path)
    with pytest.raises(SplatarError, match=message):
        read_colmap(tmp_path, half_size_capture(width=width), names)
