"""The image loss in three passes over bands of rows.

A window in which render and photo are both empty adds nothing to the loss or to its gradient, so each row is worked on
only from its first other window to its last.
"""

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
    spans = np.empty((height, 2), np.int64)  # each row's first pixel that is not empty, and one past its last
    _brightness(*pixels, planes, spans)
    _similarity(planes, spans, width, losses[0])
    _gradients(*pixels, planes, spans, d_image.reshape(height, -1), d_alpha, losses[1])
    return torch.from_numpy(losses).sum(), torch.from_numpy(d_image), torch.from_numpy(d_alpha)


@kernel(parallel=True, includes=INCLUDES)
def _brightness(
    image: np.ndarray,
    alpha: np.ndarray,
    target: np.ndarray,
    background: np.ndarray,
    planes: np.ndarray,
    spans: np.ndarray,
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
        first, last = np.int32(len(cover)), np.int32(0)
        for x in range(len(cover)):
            filled = (photo[x] != 0) | (cover[x] != 0) | (ours[x] != theirs[x])
            first, last = min(first, np.int32(x if filled else len(cover))), max(last, np.int32(x + 1 if filled else 0))
        spans[y, 0], spans[y, 1] = first, last


@inline
def _span(spans: np.ndarray, y: int, reach: int, width: int) -> tuple[int, int]:
    """The columns of row `y`, in whole vectors, that lie within `reach` of a pixel that is not empty."""
    first, last = width, 0
    for row in range(max(y - reach, 0), min(y + reach + 1, len(spans))):
        first, last = min(first, spans[row, 0]), max(last, spans[row, 1])
    if first >= last:
        return 0, 0
    return max(first - reach, 0) // LANES * LANES, (min(last + reach, width) + LANES - 1) // LANES * LANES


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
def _similarity(planes: np.ndarray, spans: np.ndarray, width: int, losses: np.ndarray) -> None:
    for band in prange((len(losses) + _BAND - 1) // _BAND):
        columns = np.zeros((4, planes.shape[2]), np.float32)
        for y in range(band * _BAND, min((band + 1) * _BAND, len(losses))):
            _similarity_row(planes, spans, np.int64(y), width, columns, losses)


@inline
def _similarity_row(
    planes: np.ndarray, spans: np.ndarray, y: int, width: int, columns: np.ndarray, losses: np.ndarray
) -> None:
    stride, plane = planes.shape[2], planes.shape[1] * planes.shape[2]
    first, last = _span(spans, y, _RADIUS, width)
    for x in range(first, last + 2 * LANES, LANES):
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
        if not first < x <= last:
            for k in range(3):
                store(planes, (2 + k) * plane + (y + _RADIUS) * stride + x, full(0))
            continue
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
    spans: np.ndarray,
    d_image: np.ndarray,
    d_alpha: np.ndarray,
    losses: np.ndarray,
) -> None:
    for band in prange((len(losses) + _BAND - 1) // _BAND):
        columns = np.zeros((4, planes.shape[2]), np.float32)
        for y in range(band * _BAND, min((band + 1) * _BAND, len(losses))):
            first, last = _span(spans, np.int64(y), 2 * _RADIUS, alpha.shape[1])
            _brightness_gradient(planes, np.int64(y), first, last, columns)
            photo = target[y].view(np.uint32)
            losses[y] = _pixel_gradients(
                image[y], alpha[y], photo, background, columns[3], first, last, d_image[y], d_alpha[y]
            )


@inline
def _brightness_gradient(planes: np.ndarray, y: int, first: int, last: int, columns: np.ndarray) -> None:
    """Leaves the row's gradient in the last of the `columns`."""
    stride, plane = planes.shape[2], planes.shape[1] * planes.shape[2]
    row = (y + _RADIUS) * stride
    for x in range(first, last + 2 * LANES, LANES):
        for k in range(3):
            store(columns, k * stride + x, _blur(planes, (2 + k) * plane + row + x, stride))
    for x in range(LANES + first, LANES + last, LANES):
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
    first: int,
    last: int,
    d_rgb: np.ndarray,
    d_alpha: np.ndarray,
) -> np.float32:
    loss, behind = np.float32(0), (background[0], background[1], background[2])
    d_rgb[: 3 * first] = d_rgb[3 * last :] = d_alpha[:first] = d_alpha[last:] = 0
    rgb, d_rgb, d_alpha = rgb[3 * first :], d_rgb[3 * first :], d_alpha[first:]
    alpha, photo, d_brightness = alpha[first:last], photo[first:], d_brightness[first:]
    for x in range(len(alpha)):
        ours, (color, mask) = (rgb[3 * x], rgb[3 * x + 1], rgb[3 * x + 2]), _unpack(photo[x])
        part, d_ours, d_alpha[x] = scalars.pixel_loss(ours, alpha[x], color, mask, behind, d_brightness[x])
        d_rgb[3 * x], d_rgb[3 * x + 1], d_rgb[3 * x + 2] = d_ours
        loss += part
    return loss
