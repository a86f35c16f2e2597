"""A trained avatar stays whole in new poses and at any zoom, and its eyes and mouth work."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from splatar import Avatar, Motion
from splatar.avatar.rows import COLOR
from splatar.motion.poses import BODY_POSES, named_pose
from splatar.render.triangles import rasterize_triangles

from ..train.studio import small_run


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return small_run(tmp_path_factory)[1]


@pytest.fixture(scope="module")
def avatar(results):
    return Avatar.load(results / "avatar.safetensors")


def opacity_inside(avatar, pose, camera):
    """Alpha at the pixels well inside the mesh's silhouette."""
    view = camera.viewmat, camera.K, camera.width, camera.height
    covered = (rasterize_triangles(avatar.posed_mesh(pose), avatar.body.faces, *view).face >= 0).numpy()
    return avatar.render(pose, camera)[1].numpy()[cv2.erode(covered.view(np.uint8), np.ones((9, 9))) > 0]


def area_of(avatar, region, pose, camera):
    """How many pixels' worth of the picture a region's splats make."""
    rows = avatar.rows.clone()
    rows[:, COLOR] = avatar.body.regions[region][avatar.binding.corners[:, :1]].float()
    return replace(avatar, rows=rows, shading=0 * avatar.shading).render(pose, camera)[0][..., 0].sum()


@pytest.mark.parametrize("name", BODY_POSES)
def test_hard_poses_do_not_tear(avatar, name):
    pose = named_pose(avatar, body=name)
    assert np.quantile(opacity_inside(avatar, pose, avatar.camera(pose, 512, 512)), 0.002) > 0.9


def test_zooming_in_opens_no_holes(avatar):
    camera = avatar.camera(avatar.pose(), 400, 400, avatar.body.regions["face"])
    assert np.quantile(opacity_inside(avatar, avatar.pose(), camera), 0.002) > 0.9


def test_zooming_out_does_not_shimmer(avatar):
    camera = avatar.camera(avatar.pose(), 48, 48)
    shifted = [camera.cropped(shift, shift, 48, 48) for shift in (0, 0.2, 0.4, 0.6, 0.8)]
    brightness = torch.stack([avatar.render(avatar.pose(), view)[0].sum() for view in shifted])
    assert brightness.std() < 0.01 * brightness.mean()


def test_a_blink_hides_the_eyes_and_an_open_mouth_shows_teeth_and_tongue(avatar):
    rest = avatar.pose()
    camera = avatar.camera(rest, 256, 256, avatar.body.regions["face"])
    changed = avatar.pose({"jaw": (0.35, 0, 0)}, {"eyeBlinkLeft": 1, "eyeBlinkRight": 1})
    assert area_of(avatar, "eyes", changed, camera) < 0.15 * area_of(avatar, "eyes", rest, camera)
    for region in ("teeth", "tongue"):
        assert area_of(avatar, region, changed, camera) > 50 + 3 * area_of(avatar, region, rest, camera)


def test_correctives_act_in_filmed_poses_and_fade_far_from_them(avatar, results):
    filmed = Motion.load(results / "motion.npz").poses[0]
    strange = replace(filmed, rotations=filmed.rotations + 0.8)
    assert avatar.correctives.at(strange).abs().max() < 0.01 * avatar.correctives.at(filmed).abs().max()
