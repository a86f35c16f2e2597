"""The scores in closed form, and SSIM against its definition window by window."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal.windows import gaussian

from splatar.evaluate.metrics import psnr, score, ssim

RANDOM = np.random.default_rng(0)
PHOTO = RANDOM.integers(0, 200, (60, 50, 3), np.uint8)
MASK = np.pad(np.full((40, 20), 255, np.uint8), ((10, 10), (15, 15)))
ALPHA = MASK / 255
PERFECT = PHOTO / 255 * ALPHA[..., None]


def test_psnr_of_an_even_error():
    assert psnr(PERFECT, PERFECT + 0.1) == pytest.approx(20)
    assert psnr(PERFECT, PERFECT - 0.01) == pytest.approx(40)
    assert 80 < psnr(PERFECT, PERFECT) < np.inf


def test_ssim_of_even_images_is_the_brightness_term():
    dark, light = np.full((2, 12, 12, 3), [[[[0.2]]], [[[0.6]]]])
    assert ssim(dark, light) == pytest.approx((2 * 0.2 * 0.6 + 1e-4) / (0.2**2 + 0.6**2 + 1e-4))


def test_ssim_is_wangs_definition():
    images = PHOTO / 255, PHOTO / 300 + RANDOM.normal(0, 0.1, PHOTO.shape)
    padded = (np.pad(image, ((5, 5), (5, 5), (0, 0)), "reflect") for image in images)
    x, y = (sliding_window_view(image, (11, 11), (0, 1)).reshape(-1, 121) for image in padded)
    window = np.outer(gaussian(11, 1.5), gaussian(11, 1.5)).ravel()
    window /= window.sum()
    mx, my = x @ window, y @ window
    dx, dy = x - mx[:, None], y - my[:, None]
    luminance = (2 * mx * my + 1e-4) / (mx**2 + my**2 + 1e-4)
    structure = (2 * (dx * dy) @ window + 9e-4) / ((dx**2 + dy**2) @ window + 9e-4)
    assert ssim(*images) == pytest.approx(np.mean(luminance * structure))


def test_the_background_of_the_photo_plays_no_part():
    scores = score(PERFECT, ALPHA, PHOTO, MASK)
    assert min(scores.psnr, scores.inside) > 80
    assert (scores.ssim, scores.iou) == pytest.approx((1, 1))


def test_psnr_is_taken_on_the_masks_box():
    assert score(PERFECT + 0.1 * ALPHA[..., None], ALPHA, PHOTO, MASK).psnr == pytest.approx(20)


def test_a_wrong_outline_costs_psnr_and_iou_but_not_inside():
    alpha = np.roll(ALPHA, 2, axis=1)
    scores = score(PHOTO / 255 * alpha[..., None], alpha, PHOTO, MASK)
    assert scores.iou == pytest.approx(18 / 22)
    assert scores.psnr < 20 < 80 < scores.inside


def test_the_render_is_never_masked():
    holed = MASK.copy()
    holed[20:30, 20:30] = 0
    assert score(PERFECT, ALPHA, PHOTO, holed).psnr < 20


@pytest.mark.parametrize("person", [np.s_[:], np.s_[5, 5]], ids=["whole frame", "one pixel"])
def test_extreme_masks_are_scored(person):
    mask = np.zeros_like(MASK)
    mask[person] = 255
    scores = score(PHOTO / 255 + 0.1, np.ones(MASK.shape), PHOTO, mask)
    assert (scores.psnr, scores.inside) == pytest.approx((20, 20))
