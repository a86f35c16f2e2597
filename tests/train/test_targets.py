"""A cut-out holds the person's own colour and no background, and its camera sees what it shows."""

import numpy as np
import pytest
import torch

from splatar.geometry.cameras import Camera, intrinsics
from splatar.train.targets import Target

CAMERA = Camera(torch.eye(4), intrinsics(100.0, 120, 100), 120, 100)
RED, GREEN = np.array([200, 30, 60]), np.array([20, 220, 40])


def pixel_centres(height, width):
    return np.stack(np.meshgrid(np.arange(width), np.arange(height)), -1) + 0.5


def red_disc_on_green(centre, radius=20):
    mask = np.clip(0.5 + (radius - np.linalg.norm(pixel_centres(100, 120) - centre, axis=-1)) / 3, 0, 1)
    image = (GREEN + mask[..., None] * (RED - GREEN)).round().astype(np.uint8)
    return Target.of(image, (255 * mask).round().astype(np.uint8), CAMERA)


@pytest.mark.parametrize("centre", [(70.3, 44.6), (3, 98)])
def test_the_green_fringe_is_removed(centre):
    pixels = red_disc_on_green(centre).pixels.numpy()
    assert ((pixels[..., 3] > 50) & (pixels[..., 3] < 200)).sum() > 40
    # Multiplying the photo by the mask would leave 47 levels of green where the mask is one half.
    assert np.abs(pixels[..., :3] - pixels[..., 3:] / 255 * RED).max() < 12
    assert not pixels[pixels[..., 3] == 0].any()


@pytest.mark.parametrize("factor", [1, 2, 3, 4])
def test_the_camera_follows_the_crop_and_the_shrinking(factor):
    target = red_disc_on_green((70.3, 44.6)).shrunk(factor)
    alpha = target.pixels[..., 3:].double().numpy()
    assert alpha.shape[:2] == (target.camera.height, target.camera.width)
    centroid = (alpha * pixel_centres(*alpha.shape[:2])).sum((0, 1)) / alpha.sum()
    np.testing.assert_allclose(centroid, target.camera.project(torch.tensor([[0.103, -0.054, 1]]))[0], atol=0.02)


def test_an_empty_mask_gives_an_empty_target():
    target = red_disc_on_green((-90, 0)).shrunk(4)
    assert target.pixels.shape == (25, 30, 4)
    assert not target.pixels.any()
