"""The image loss in three passes over bands of rows."""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from splatar.avatar.kernels import arrays
from splatar.render.cpu.buffers import empty
from splatar.render.cpu.lanes import LANES, Lanes, full, where
from splatar.render.cpu.machine import inline, stack_array
from splatar.render.cpu.memory import load, store, store_sums
from splatar.render.formulas.vectors import Triple
from splatar.render.threads import kernel
from splatar.train.cpu.common import INCLUDES, formulas, scalars
from splatar.train.formulas import SSIM_WEIGHT, WINDOW

_WINDOW, _RADIUS = np.array(WINDOW, np.float32), len(WINDOW) // 2
_BAND = 16  # rows for one thread at a time


def image_loss(image: Tensor, alpha: Tensor, target: Tensor, background: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    height, width = alpha.shape
    # Five planes with a border of zeros: both brightnesses, then the three factors of SSIM's gradient.
    planes = empty((5, height + 2 * _RADIUS, (-(-width // LANES) + 2) * LANES))
    planes[:, :_RADIUS] = planes[:, -_RADIUS:] = planes[..., :LANES] = planes[..., LANES + width :] = 0
    d_image, d_alpha, losses = empty((height, width, 3)), empty((height, width)), np.zeros((2, height), np.float32)
    pixels = arrays(image.flatten(1), alpha, target.flatten(1), background)
    _brightness(*pixels, planes)
    _similarity(planes, width, losses[0])
    _gradients(*pixels, planes, d_image.reshape(height, -1), d_alpha, losses[1])
    return torch.from_numpy(losses).sum(), torch.from_numpy(d_image), torch.from_numpy(d_alpha)


@kernel(parallel=True, includes=INCLUDES)
def _brightness(
    image: np.ndarray, alpha: np.ndarray, target: np.ndarray, background: np.ndarray, planes: np.ndarray
) -> None:
    for y in prange(len(alpha)):
        ours, theirs = planes[0, y + _RADIUS, LANES:], planes[1, y + _RADIUS, LANES:]
        rgb, cover, photo = image[y], alpha[y], target[y].view(np.uint32)
        behind = background[0], background[1], background[2]
        for x in range(len(cover)):
            ours[x] = scalars.brightness((rgb[3 * x], rgb[3 * x + 1], rgb[3 * x + 2]), cover[x], behind)
        for x in range(len(cover)):
            color, mask = _unpack(photo[x])
            theirs[x] = scalars.brightness(color, mask, behind)


@inline
def _level(bits: np.uint32) -> np.float32:
    return np.float32(np.int32(bits & 255)) * scalars.LEVEL


@inline
def _unpack(pixel: np.uint32) -> tuple[Triple, np.float32]:
    return (_level(pixel), _level(pixel >> 8), _level(pixel >> 16)), _level(pixel >> 24)


@inline
def _blur(values: np.ndarray, offset: int, stride: int) -> Lanes:
    total = full(0)
    for tap in range(len(_WINDOW)):
        total += _WINDOW[tap] * load(values, offset + (tap - _RADIUS) * stride)
    return total


@kernel(parallel=True, includes=INCLUDES)
def _similarity(planes: np.ndarray, width: int, losses: np.ndarray) -> None:
    for band in prange((len(losses) + _BAND - 1) // _BAND):
        columns = np.zeros((4, planes.shape[2]), np.float32)
        for y in range(band * _BAND, min((band + 1) * _BAND, len(losses))):
            _similarity_row(planes, np.int64(y), width, columns, losses)


@inline
def _similarity_row(planes: np.ndarray, y: int, width: int, columns: np.ndarray, losses: np.ndarray) -> None:
    stride, plane = planes.shape[2], planes.shape[1] * planes.shape[2]
    for x in range(LANES, LANES + width, LANES):
        ours, theirs, squares, products = full(0), full(0), full(0), full(0)
        for tap in range(len(_WINDOW)):
            a, b = load(planes, (y + tap) * stride + x), load(planes, plane + (y + tap) * stride + x)
            weighted_a, weighted_b = _WINDOW[tap] * a, _WINDOW[tap] * b
            ours, theirs = ours + weighted_a, theirs + weighted_b
            squares, products = squares + weighted_a * a + weighted_b * b, products + weighted_a * b
        store(columns, x, ours)
        store(columns, stride + x, theirs)
        store(columns, 2 * stride + x, squares)
        store(columns, 3 * stride + x, products)

    lane_numbers, loss = stack_array(LANES, np.float32), full(0)
    for lane in range(LANES):
        lane_numbers[lane] = lane
    for x in range(LANES, LANES + width, LANES):
        a, b = _blur(columns, x, 1), _blur(columns, stride + x, 1)
        squares, products = _blur(columns, 2 * stride + x, 1), _blur(columns, 3 * stride + x, 1)
        weight = where(load(lane_numbers, 0) < LANES + width - x, SSIM_WEIGHT, 0)
        part, factors = formulas.dissimilarity(a, b, squares, products, weight)
        loss += part
        for k, factor in enumerate(factors):
            store(planes, (2 + k) * plane + (y + _RADIUS) * stride + x, factor)
    store_sums(losses, y, (loss,))


@kernel(parallel=True, includes=INCLUDES)
def _gradients(
    image: np.ndarray,
    alpha: np.ndarray,
    target: np.ndarray,
    background: np.ndarray,
    planes: np.ndarray,
    d_image: np.ndarray,
    d_alpha: np.ndarray,
    losses: np.ndarray,
) -> None:
    for band in prange((len(losses) + _BAND - 1) // _BAND):
        columns = np.zeros((4, planes.shape[2]), np.float32)
        for y in range(band * _BAND, min((band + 1) * _BAND, len(losses))):
            _brightness_gradient(planes, np.int64(y), alpha.shape[1], columns)
            photo = target[y].view(np.uint32)
            losses[y] = _pixel_gradients(image[y], alpha[y], photo, background, columns[3], d_image[y], d_alpha[y])


@inline
def _brightness_gradient(planes: np.ndarray, y: int, width: int, columns: np.ndarray) -> None:
    """Leaves the row's gradient in the last of the `columns`."""
    stride, plane = planes.shape[2], planes.shape[1] * planes.shape[2]
    row = (y + _RADIUS) * stride
    for x in range(LANES, LANES + width, LANES):
        for k in range(3):
            store(columns, k * stride + x, _blur(planes, (2 + k) * plane + row + x, stride))
    for x in range(LANES, LANES + width, LANES):
        gradient = _blur(columns, x, 1) + _blur(columns, stride + x, 1) * load(planes, row + x)
        store(
            columns,
            3 * stride + x - LANES,
            gradient + _blur(columns, 2 * stride + x, 1) * load(planes, plane + row + x),
        )


@kernel(includes=INCLUDES)
def _pixel_gradients(
    rgb: np.ndarray,
    alpha: np.ndarray,
    photo: np.ndarray,
    background: np.ndarray,
    d_brightness: np.ndarray,
    d_rgb: np.ndarray,
    d_alpha: np.ndarray,
) -> np.float32:
    loss, behind = np.float32(0), (background[0], background[1], background[2])
    for x in range(len(alpha)):
        ours, (color, mask) = (rgb[3 * x], rgb[3 * x + 1], rgb[3 * x + 2]), _unpack(photo[x])
        part, d_ours, d_alpha[x] = scalars.pixel_loss(ours, alpha[x], color, mask, behind, d_brightness[x])
        d_rgb[3 * x], d_rgb[3 * x + 1], d_rgb[3 * x + 2] = d_ours
        loss += part
    return loss
