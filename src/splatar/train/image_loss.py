"""The image loss and its gradient in one go: L1, 1 - SSIM of the brightness, and the squared mask error.

Render and photo are both laid over one background colour. The loss is a sum over pixels, so a splat's gradient does
not depend on the size of the crop. SSIM is Wang et al.'s (2004), in 11x11 Gaussian windows padded with zeros.
"""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from splatar.render.cpu import lanes, machine, memory
from splatar.render.cpu.buffers import empty
from splatar.render.cpu.lanes import LANES, Lanes, full, where
from splatar.render.cpu.machine import inline, stack_array
from splatar.render.cpu.memory import load, store, store_sums
from splatar.render.threads import kernel, start_threads

L1_WEIGHT, SSIM_WEIGHT, MASK_WEIGHT = 0.8, 0.2, 0.5
L1_ROUNDING = 0.01  # errors below about this are squared, so that noise does not rattle the splats
_RADIUS = 5
_WINDOW = np.exp(-0.5 * (np.arange(-_RADIUS, _RADIUS + 1) / 1.5) ** 2).astype(np.float32)
_WINDOW /= _WINDOW.sum()
_BAND = 16  # rows for one thread at a time
_INCLUDES = (lanes, machine, memory)


def image_loss(image: Tensor, alpha: Tensor, target: Tensor, background: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The loss, and its gradients by the (H, W, 3) `image` over black and its (H, W) `alpha`.

    `target` is (H, W, 4) uint8, also over black; `background` is (3,) float32.
    """
    start_threads()
    height, width = alpha.shape
    # Five planes with a border of zeros: both brightnesses, then SSIM's derivatives by three window means.
    planes = empty((5, height + 2 * _RADIUS, (-(-width // LANES) + 2) * LANES))
    planes[:, :_RADIUS] = planes[:, -_RADIUS:] = planes[..., :LANES] = planes[..., LANES + width :] = 0
    d_image, d_alpha, losses = empty((height, width, 3)), empty((height, width)), np.zeros((2, height), np.float32)
    pixels = (
        image.detach().numpy().reshape(height, -1),
        alpha.detach().numpy(),
        target.numpy().reshape(height, -1),
        background.numpy(),
    )
    _brightness(*pixels, planes)
    _similarity(planes, width, losses[0])
    _gradients(*pixels, planes, d_image.reshape(height, -1), d_alpha, losses[1])
    return torch.from_numpy(losses).sum(), torch.from_numpy(d_image), torch.from_numpy(d_alpha)


@kernel(parallel=True)
def _brightness(
    image: np.ndarray, alpha: np.ndarray, target: np.ndarray, background: np.ndarray, planes: np.ndarray
) -> None:
    third, level = np.float32(1 / 3), np.float32(1 / 255)
    grey = (background[0] + background[1] + background[2]) * third
    for y in prange(len(alpha)):
        ours, theirs = planes[0, y + _RADIUS, LANES:], planes[1, y + _RADIUS, LANES:]
        rgb, cover, photo = image[y], alpha[y], target[y].view(np.uint32)
        for x in range(len(cover)):
            ours[x] = (rgb[3 * x] + rgb[3 * x + 1] + rgb[3 * x + 2]) * third + grey - cover[x] * grey
        for x in range(len(cover)):
            red, green, blue, mask = _unpack(photo[x])
            theirs[x] = (red + green + blue) * third * level + grey - mask * level * grey


@inline
def _unpack(pixel: np.uint32) -> tuple[np.float32, np.float32, np.float32, np.float32]:
    red, green, blue, mask = pixel & 255, (pixel >> 8) & 255, (pixel >> 16) & 255, pixel >> 24
    return (
        np.float32(np.int32(red)),
        np.float32(np.int32(green)),
        np.float32(np.int32(blue)),
        np.float32(np.int32(mask)),
    )


@inline
def _blur(values: np.ndarray, offset: int, stride: int) -> Lanes:
    total = full(0)
    for tap in range(len(_WINDOW)):
        total += _WINDOW[tap] * load(values, offset + (tap - _RADIUS) * stride)
    return total


@kernel(parallel=True, includes=_INCLUDES)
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
        agreement, energy = 2 * a * b, a * a + b * b
        structure = 2 * _blur(columns, 3 * stride + x, 1) - agreement + 9e-4
        contrast = _blur(columns, 2 * stride + x, 1) - energy + 9e-4
        agreement, energy = agreement + 1e-4, energy + 1e-4
        weight = where(load(lane_numbers, 0) < LANES + width - x, SSIM_WEIGHT, 0)
        inverse = weight / (energy * contrast)
        ssim = agreement * structure * inverse
        loss += weight - ssim
        offset = 2 * plane + (y + _RADIUS) * stride + x
        store(
            planes,
            offset,
            2 * (a * ssim * (contrast - energy) / (energy * contrast) - b * (structure - agreement) * inverse),
        )
        store(planes, offset + plane, 2 * ssim / contrast)
        store(planes, offset + 2 * plane, -2 * agreement * inverse)
    store_sums(losses, y, (loss,))


@kernel(parallel=True, includes=_INCLUDES)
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


@kernel
def _pixel_gradients(
    rgb: np.ndarray,
    alpha: np.ndarray,
    photo: np.ndarray,
    background: np.ndarray,
    d_brightness: np.ndarray,
    d_rgb: np.ndarray,
    d_alpha: np.ndarray,
) -> np.float32:
    level, third, l1, mask_weight = (
        np.float32(1 / 255),
        np.float32(1 / 3),
        np.float32(L1_WEIGHT / 3),
        np.float32(MASK_WEIGHT),
    )
    rounding, loss, (back_r, back_g, back_b) = np.float32(L1_ROUNDING), np.float32(0), background
    for x in range(len(alpha)):
        red, green, blue, mask = _unpack(photo[x])
        excess, shared = alpha[x] - mask * level, d_brightness[x] * third
        r = rgb[3 * x] - red * level - excess * back_r
        g = rgb[3 * x + 1] - green * level - excess * back_g
        b = rgb[3 * x + 2] - blue * level - excess * back_b
        size_r, size_g, size_b = (
            np.sqrt(r * r + rounding**2),
            np.sqrt(g * g + rounding**2),
            np.sqrt(b * b + rounding**2),
        )
        loss += l1 * (size_r + size_g + size_b - np.float32(3) * rounding) + mask_weight * excess * excess
        d_r, d_g, d_b = l1 * r / size_r + shared, l1 * g / size_g + shared, l1 * b / size_b + shared
        d_rgb[3 * x], d_rgb[3 * x + 1], d_rgb[3 * x + 2] = d_r, d_g, d_b
        d_alpha[x] = np.float32(2) * mask_weight * excess - d_r * back_r - d_g * back_g - d_b * back_b
    return loss
