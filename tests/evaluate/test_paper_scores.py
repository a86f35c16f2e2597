"""ExAvatar's protocols: PSNR and SSIM against torchmetrics, and what each picture holds."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torchmetrics.functional.image import peak_signal_noise_ratio, structural_similarity_index_measure

from splatar.avatar.model import Avatar
from splatar.avatar.player import straight_rgba
from splatar.evaluate.descent import Surroundings, descend
from splatar.evaluate.geometry import depth_normals, geometry_scores
from splatar.evaluate.paper_scores import Judge, face_crop, scored_picture, whitened
from splatar.evaluate.sheet import over_white
from splatar.geometry.cameras import intrinsics
from splatar.render.triangles import rasterize_triangles
from splatar.train.targets import Target

from ..train.studio import small_run

JUDGE = Judge({}, torch.device("cpu"))


@pytest.fixture
def avatar(tmp_path_factory):
    return Avatar.load(small_run(tmp_path_factory)[1] / "avatar.safetensors")


@pytest.mark.parametrize("differing", [np.s_[:], np.s_[30:45, 20:33], np.s_[:4, -3:], np.s_[12:14, 7:9]])
def test_psnr_and_ssim_are_torchmetrics(differing):
    random = np.random.default_rng(0)
    photo = random.integers(0, 256, (70, 60, 3), np.uint8)
    render = photo.copy()
    render[differing] = photo[differing] // 2 + random.integers(0, 60, photo[differing].shape, np.uint8)
    pair = [torch.from_numpy(picture).permute(2, 0, 1)[None] / 255 for picture in (render, photo)]
    expected = {
        "psnr": float(peak_signal_noise_ratio(*pair, data_range=1.0)),
        "ssim": float(structural_similarity_index_measure(*pair, data_range=1.0)),
    }
    assert JUDGE.whole(render, photo) == pytest.approx(expected, rel=1e-5)


def test_errors_outside_the_mask_vanish_and_white_counts_as_perfect():
    photo, render = np.full((2, 40, 40, 3), [[[[100]]], [[[0]]]], np.uint8)
    mask = np.pad(np.full((20, 20), 255, np.uint8), 10)
    render[mask > 0] = 151
    scores = JUDGE.whole(whitened(render, mask), whitened(photo, mask))
    assert scores["psnr"] == pytest.approx(-10 * np.log10(0.2**2 / 4), abs=1e-4)


def test_solid_pixels_come_from_the_avatar_alone_and_the_rest_from_the_scene():
    alpha = torch.tensor([[0.95, 0.85]])
    alone, scene = (0.2 * alpha[..., None].expand(1, 2, 3), alpha), (torch.full((1, 2, 3), 0.6), torch.ones(1, 2))
    assert scored_picture(alone, scene)[0, :, 0].tolist() == [round(255 * 0.24), round(255 * 0.6)]
    assert scored_picture(alone, None)[0, :, 0].tolist() == [round(255 * 0.24), round(255 * 0.32)]


@pytest.mark.parametrize(("turn", "shown"), [(0, True), (0.6, True), (2.2, False), (3.14, False)])
def test_the_face_is_cropped_only_while_it_shows(avatar, turn, shown):
    pose = avatar.pose({"pelvis": (0, turn, 0)})
    camera, mesh = avatar.camera(pose, 800, 800, avatar.body.regions["head"]), avatar.posed_mesh(pose)
    crop = face_crop(avatar.body, mesh, camera)
    assert (crop is not None) == shown
    if crop:
        x, y = camera.project(mesh[avatar.body.regions["face"]]).T
        assert crop[1].start < x.min() < x.max() < crop[1].stop < x.max() + 100
        assert crop[0].start < y.min() < y.max() <= crop[0].stop


def test_the_normals_of_a_planes_depth_map_are_the_planes():
    K, normal = intrinsics(50, 30, 20), torch.nn.functional.normalize(torch.tensor([0.3, -0.4, -1]), dim=0)
    y, x = torch.meshgrid(torch.arange(20) + 0.5, torch.arange(30) + 0.5, indexing="ij")
    depth = -2 / (torch.stack([x, y, torch.ones_like(x)], -1) @ K.inverse().T @ normal)
    depth[:, 20:] = 0
    normals, defined = depth_normals(depth, K)
    assert defined[:, :19].all() and not defined[:, 19:].any()
    torch.testing.assert_close(normals[defined], normal.expand(20 * 19, 3), atol=1e-4, rtol=0)


def test_an_avatar_has_the_geometry_of_its_own_mesh_and_a_shift_shows(avatar):
    pose = avatar.pose()
    camera = avatar.camera(pose, 400, 400)
    depth = rasterize_triangles(avatar.posed_mesh(pose), avatar.body.faces, camera.viewmat, camera.K, 400, 400).depth
    own, shifted = (
        geometry_scores(avatar, pose, camera, (depth + far).nan_to_num(posinf=0).numpy()) for far in (0, 0.1)
    )
    assert own["iou"] > 0.88 and own["depth_mm"] < 12 and own["normals"] > 0.93
    assert shifted["depth_mm"] == pytest.approx(100, abs=12)


def test_descent_finds_the_pose_of_the_picture(avatar):
    true = avatar.pose()
    camera = avatar.camera(true, 128, 128)
    rgba = straight_rgba(*avatar.render(true, camera)).numpy()
    start = replace(true, translation=true.translation + torch.tensor([0.02, 0, 0]))
    found = descend(avatar, Target.of(rgba[..., :3], rgba[..., 3].copy(), camera), start, 40, None, 0)

    def miss(pose):
        return (camera.project(avatar.posed_mesh(pose)) - camera.project(avatar.posed_mesh(true))).norm(dim=1).mean()

    assert miss(found) < 0.3 * miss(start)


def test_in_a_scene_the_uncut_photo_pulls_on_the_pose(avatar):
    true = avatar.pose()
    camera = avatar.camera(true, 128, 128)
    start = replace(true, translation=true.translation + torch.tensor([0.02, 0, 0]))
    photo, rgba = over_white(*avatar.render(true, camera)), straight_rgba(*avatar.render(start, camera)).numpy()
    target = Target.of(rgba[..., :3], rgba[..., 3].copy(), camera)  # which is content with the start
    white = SimpleNamespace(render=lambda crop: (torch.ones(crop.height, crop.width, 3), None))
    alone, in_scene = (
        descend(avatar, target, start, 20, None, 0, around).translation[0] - start.translation[0]
        for around in (None, Surroundings.of(white, photo, camera, target.camera))
    )
    assert in_scene < -2 * alone.abs()
