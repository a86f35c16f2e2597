"""Scoring a render against a photo."""

import cv2
import numpy as np

from splatar.evaluate.scores import Scores, mean_values

_OUTLINE_SHARE = 1 / 120  # of the person's height: the band that `inside` leaves out


def psnr(first: np.ndarray, second: np.ndarray) -> float:
    return float(-10 * np.log10(np.square(first - second).mean() + 1e-10))


def ssim(first: np.ndarray, second: np.ndarray) -> float:
    """Wang et al. (2004) for each channel, in 11x11 Gaussian windows reflected at the border, averaged."""
    moments = (first, second, first * first + second * second, first * second)
    a, b, squares, products = (cv2.GaussianBlur(moment, (11, 11), 1.5) for moment in moments)
    brightness = (2 * a * b + 0.01**2) / (a * a + b * b + 0.01**2)
    return float((brightness * (2 * (products - a * b) + 0.03**2) / (squares - a * a - b * b + 0.03**2)).mean())


def score(image: np.ndarray, alpha: np.ndarray, photo: np.ndarray, mask: np.ndarray) -> Scores:
    """For a render over black, (H, W, 3) and (H, W) from 0 to 1, and a uint8 photo and mask that is not empty."""
    person = mask > 127
    left, top, width, height = cv2.boundingRect(person.view(np.uint8))
    box = np.s_[top : top + height, left : left + width]
    render = (image[box] + 1 - alpha[box][..., None]).clip(0, 1).astype(np.float64)
    truth = np.where(person[box][..., None], photo[box] / 255, 1)
    depth = cv2.distanceTransform(person.view(np.uint8), cv2.DIST_L2, 3)[box]
    inside = depth >= min(1 + max(2, _OUTLINE_SHARE * height), depth.max())
    iou = (person & (alpha > 0.5)).sum() / (person | (alpha > 0.5)).sum()
    return Scores(
        psnr=psnr(render, truth), ssim=ssim(render, truth), inside=psnr(render[inside], truth[inside]), iou=iou
    )


def mean_scores(scores: list[Scores]) -> Scores:
    return Scores(**mean_values([one.model_dump() for one in scores]))
