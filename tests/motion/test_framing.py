"""The camera keeps the person in the picture, and large in it."""

from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

from splatar.geometry.cameras import project
from splatar.motion.builtin import BUILT_IN
from splatar.motion.framing import cameras_at, fitted_to, framed
from splatar.settings.outputs import AnimationSettings


def shot(avatar, poses, region=slice(None), **settings):
    """The cameras, and the (t, V, 2) places of the vertices as shares of the picture."""
    cameras = framed(avatar, poses, 30, AnimationSettings(**settings))
    some = cameras.select(slice(None, None, 10))
    pixels = project(some.to_camera(avatar.posed_mesh(poses[::10])[:, region]), some.K)
    return cameras, pixels / torch.tensor([cameras.width, cameras.height])


def heights(shares):
    return shares[..., 1].amax(1) - shares[..., 1].amin(1)


@pytest.fixture
def travelling(avatar):
    poses = BUILT_IN["turntable"](avatar).poses
    poses.translation[:] += torch.linspace(0, 1, len(poses))[:, None] * torch.tensor([5, 0, 3])
    return poses


@pytest.mark.parametrize(
    "settings", [{}, {"camera": "orbit", "elevation": 30}, {"size": (360, 640), "azimuth": 70}, {"size": (640, 200)}]
)
def test_a_traveller_stays_whole_and_large(avatar, travelling, settings):
    shares = shot(avatar, travelling, **settings)[1]
    assert 0 < shares.min() < shares.max() < 1
    assert heights(shares).min() > 0.55


def test_the_camera_stands_still_unless_it_has_to_follow(avatar, travelling):
    for poses, kind in (BUILT_IN["turntable"](avatar).poses, "auto"), (travelling, "fixed"):
        cameras, shares = shot(avatar, poses, camera=kind)
        assert (cameras.viewmats == cameras.viewmats[0]).all()
        assert 0 < shares.min() < shares.max() < 1


def test_angles_place_the_camera(avatar):
    poses = BUILT_IN["wave"](avatar).poses
    x, y, z = shot(avatar, poses, azimuth=90, elevation=45)[0][0].position
    assert x > 1 and y > 2 and abs(z) < 0.3
    orbit = shot(avatar, poses, camera="orbit")[0]
    assert orbit[0].position[2] > 1 > -1 > orbit[60].position[2]


def test_what_moves_or_was_filmed_fills_the_picture(avatar):
    head = avatar.body.regions["head"]
    assert heights(shot(avatar, BUILT_IN["expressions"](avatar).poses, head)[1]).min() > 0.55
    assert 0.15 < heights(shot(avatar, BUILT_IN["wave"](avatar).poses, head)[1]).min() < 0.4
    assert heights(shot(replace(avatar, filmed=head), BUILT_IN["turntable"](avatar).poses, head)[1]).min() > 0.7


def test_given_cameras_are_interpolated_and_fitted_to_the_size(avatar):
    orbit = shot(avatar, BUILT_IN["wave"](avatar).poses, camera="orbit", size=(200, 100))[0]
    known = torch.arange(0, 120, 2)
    again = cameras_at(orbit.select(known), known, torch.arange(119))
    assert_close(again.viewmats, orbit.viewmats[:119], atol=0.01, rtol=0)
    point = torch.tensor([[0.1, 1.2, 0.0]])
    assert_close(fitted_to(orbit, (100, 100))[0].project(point), orbit[0].project(point) / 2 + torch.tensor([0, 25]))
