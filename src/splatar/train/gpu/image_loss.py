"""The image loss, a thread to a pixel. Each blur takes two launches: down the columns, then along the rows."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from splatar.render.gpu.algebra import Block, load3, store3
from splatar.train.formulas import WINDOW
from splatar.train.gpu.common import formulas

_BLOCK = tl.constexpr(256)  # pixels of a program
_WINDOW, _TAPS, _RADIUS = map(tl.constexpr, (WINDOW, len(WINDOW), len(WINDOW) // 2))
_ANY = ["width", "count", "target", "background"]  # one compilation serves every view


def image_loss(image: Tensor, alpha: Tensor, target: Tensor, background: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    size, grid = (alpha.shape[1], alpha.numel()), (triton.cdiv(alpha.numel(), _BLOCK.value),)
    planes, columns, factors = (alpha.new_empty(count, alpha.numel()) for count in (2, 4, 3))
    d_image, d_alpha, losses = torch.empty_like(image), torch.empty_like(alpha), alpha.new_empty(2, *grid)
    pixels = image, alpha, target.view(torch.int32), background
    _brightness[grid](*pixels, planes, size[1])
    _moments_down[grid](planes, columns, *size)
    _similarity[grid](columns, factors, losses, *size)
    _factors_down[grid](factors, columns, *size)
    _gradients[grid](*pixels, planes, columns, d_image, d_alpha, losses, *size)
    return losses.sum(), d_image, d_alpha


@triton.jit
def _pixels(count: Block) -> tl.tuple:
    pixel = tl.program_id(0) * _BLOCK + tl.arange(0, _BLOCK)
    return pixel, pixel < count


@triton.jit
def _level(bits: Block) -> Block:
    return (bits & 255).to(tl.float32) * formulas.LEVEL


@triton.jit
def _photo(pointer: Block, present: Block) -> tl.tuple:
    bits = tl.load(pointer, present, 0)
    return (_level(bits), _level(bits >> 8), _level(bits >> 16)), _level(bits >> 24)


@triton.jit
def _below(plane: Block, pixel: Block, tap: tl.constexpr, width: Block, count: Block) -> Block:
    other = pixel + (tap - _RADIUS) * width
    return tl.load(plane + other, (other >= 0) & (other < count), 0)


@triton.jit
def _blur_along(plane: Block, pixel: Block, present: Block, width: Block) -> Block:
    total, x = tl.zeros([_BLOCK], tl.float32), pixel % width - _RADIUS
    for tap in tl.static_range(_TAPS):
        total += _WINDOW[tap] * tl.load(
            plane + pixel + (tap - _RADIUS), present & (x + tap >= 0) & (x + tap < width), 0
        )
    return total


@triton.jit(do_not_specialize=_ANY)
def _brightness(image: Block, alpha: Block, target: Block, background: Block, planes: Block, count: Block) -> None:
    pixel, present = _pixels(count)
    color, mask = _photo(target + pixel, present)
    behind, cover = load3(background, True), tl.load(alpha + pixel, present, 0)
    tl.store(planes + pixel, formulas.brightness(load3(image + 3 * pixel, present), cover, behind), present)
    tl.store(planes + count + pixel, formulas.brightness(color, mask, behind), present)


@triton.jit(do_not_specialize=_ANY)
def _moments_down(planes: Block, columns: Block, width: Block, count: Block) -> None:
    pixel, present = _pixels(count)
    zero = tl.zeros([_BLOCK], tl.float32)
    ours, theirs, squares, products = zero, zero, zero, zero
    for tap in tl.static_range(_TAPS):
        a, b = _below(planes, pixel, tap, width, count), _below(planes + count, pixel, tap, width, count)
        ours, theirs = ours + _WINDOW[tap] * a, theirs + _WINDOW[tap] * b
        squares, products = squares + _WINDOW[tap] * (a * a + b * b), products + _WINDOW[tap] * (a * b)
    moments = ours, theirs, squares, products
    for k in tl.static_range(4):
        tl.store(columns + k * count + pixel, moments[k], present)


@triton.jit(do_not_specialize=_ANY)
def _similarity(columns: Block, factors: Block, losses: Block, width: Block, count: Block) -> None:
    pixel, present = _pixels(count)
    loss, found = formulas.dissimilarity(
        _blur_along(columns, pixel, present, width),
        _blur_along(columns + count, pixel, present, width),
        _blur_along(columns + 2 * count, pixel, present, width),
        _blur_along(columns + 3 * count, pixel, present, width),
        formulas.SSIM_WEIGHT,
    )
    for k in tl.static_range(3):
        tl.store(factors + k * count + pixel, found[k], present)
    tl.store(losses + tl.program_id(0), tl.sum(tl.where(present, loss, 0.0), 0))


@triton.jit(do_not_specialize=_ANY)
def _factors_down(factors: Block, columns: Block, width: Block, count: Block) -> None:
    pixel, present = _pixels(count)
    for k in tl.static_range(3):
        total = tl.zeros([_BLOCK], tl.float32)
        for tap in tl.static_range(_TAPS):
            total += _WINDOW[tap] * _below(factors + k * count, pixel, tap, width, count)
        tl.store(columns + k * count + pixel, total, present)


@triton.jit(do_not_specialize=_ANY)
def _gradients(
    image: Block,
    alpha: Block,
    target: Block,
    background: Block,
    planes: Block,
    columns: Block,
    d_image: Block,
    d_alpha: Block,
    losses: Block,
    width: Block,
    count: Block,
) -> None:
    pixel, present = _pixels(count)
    d_brightness = (
        _blur_along(columns, pixel, present, width)
        + _blur_along(columns + count, pixel, present, width) * tl.load(planes + pixel, present, 0)
        + _blur_along(columns + 2 * count, pixel, present, width) * tl.load(planes + count + pixel, present, 0)
    )
    color, mask = _photo(target + pixel, present)
    rgb, cover = load3(image + 3 * pixel, present), tl.load(alpha + pixel, present, 0)
    loss, d_rgb, d_cover = formulas.pixel_loss(rgb, cover, color, mask, load3(background, True), d_brightness)
    store3(d_image + 3 * pixel, d_rgb, present)
    tl.store(d_alpha + pixel, d_cover, present)
    tl.store(losses + tl.num_programs(0) + tl.program_id(0), tl.sum(tl.where(present, loss, 0.0), 0))
