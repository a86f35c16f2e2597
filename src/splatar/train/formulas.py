"""The mathematics that training's CPU and GPU kernels share; see `render.formulas`.

Some are compiled for scalars, where Numba would take a literal for a float64, so those name all their constants.
"""

import math

from numpy import sqrt

from splatar.render.formulas.vectors import Number, Triple, clamp, dot, where

THIRD, LEVEL = 1 / 3, 1 / 255

# The image loss.
L1_WEIGHT, SSIM_WEIGHT, MASK_WEIGHT = 0.8, 0.2, 0.5
L1_ROUNDING = 0.01  # errors below about this are squared, so that noise does not rattle the splats
_BELL = [math.exp(-0.5 * (tap / 1.5) ** 2) for tap in range(-5, 6)]
WINDOW = tuple(height / sum(_BELL) for height in _BELL)

# The splats' Adam.
MOMENTUM, MEMORY = 0.8, 0.99
EPSILON = 0.02  # gradients well below this, from splats that barely show, take small steps

# Alignment.
CELL = 8  # pixels a side
COLOR_SHARE, ALPHA_SHARE = 1 / 3, 0.5**2  # the outline counts like an edge of contrast 0.5
_CORNER_MEAN = 1 / 16  # for a product of two sums over four pixels
_PIXELS_PER_SAMPLE = 8  # neighbouring pixels' errors repeat each other
_COLOR_NOISE = 0.02
_SLIDE_NOISE = 0.7  # pixels: cloth moves, so no cell knows its place better than this


def brightness(rgb: Triple, alpha: Number, background: Triple) -> Number:
    """Of a colour over black, laid over the background."""
    behind = background[0] + background[1] + background[2]
    return (rgb[0] + rgb[1] + rgb[2] + behind - alpha * behind) * THIRD


def dissimilarity(a: Number, b: Number, squares: Number, products: Number, weight: Number) -> tuple[Number, Triple]:
    """`weight` (1 - SSIM), from the window's means of ours, theirs, the sum of their squares, and their product.

    Then the three factors whose blurred values, times 1, ours and theirs, add up to the gradient by ours.
    """
    agreement, energy = 2 * a * b, a * a + b * b
    structure, contrast = 2 * products - agreement + 9e-4, squares - energy + 9e-4
    agreement, energy = agreement + 1e-4, energy + 1e-4
    inverse = 1 / (energy * contrast)
    weighted = weight * inverse
    ssim = agreement * structure * weighted
    d_mean = 2 * (a * ssim * (contrast - energy) * inverse - b * (structure - agreement) * weighted)
    return weight - ssim, (d_mean, 2 * ssim * energy * inverse, -2 * agreement * weighted)


def _rounded_l1(error: Number, shared: Number) -> tuple[Number, Number]:
    size = sqrt(error * error + L1_ROUNDING * L1_ROUNDING)
    return L1_WEIGHT * THIRD * (size - L1_ROUNDING), L1_WEIGHT * THIRD * error / size + shared


def pixel_loss(
    rgb: Triple, alpha: Number, photo: Triple, mask: Number, background: Triple, d_brightness: Number
) -> tuple[Number, Triple, Number]:
    """L1 and the squared mask error; and the whole loss's gradients by `rgb` and `alpha`."""
    excess, shared = alpha - mask, d_brightness * THIRD
    red, d_red = _rounded_l1(rgb[0] - photo[0] - excess * background[0], shared)
    green, d_green = _rounded_l1(rgb[1] - photo[1] - excess * background[1], shared)
    blue, d_blue = _rounded_l1(rgb[2] - photo[2] - excess * background[2], shared)
    d_rgb, pull = (d_red, d_green, d_blue), MASK_WEIGHT * excess
    return red + green + blue + pull * excess, d_rgb, pull + pull - dot(d_rgb, background)


def regularized(
    gradient: Number, factor: Number, change: Number, around: Number, smoothing: Number, pull: Number
) -> Number:
    """With the pulls towards the neighbours' mean change, `around`, and towards the start."""
    return factor * gradient + smoothing * (change - around) + pull * change


def adam_moments(gradient: Number, mean: Number, square: Number, visits: Number) -> Triple:
    """`visits` is the bias correction, splat by splat."""
    return (
        MOMENTUM * mean + (1 - MOMENTUM) * gradient,
        MEMORY * square + (1 - MEMORY) * gradient * gradient,
        MEMORY * visits + (1 - MEMORY),
    )


def adam_change(moments: Triple, change: Number, rate: Number, reach: Number, first: Number, length: Number) -> Number:
    """The new change since the `first` value, within `reach`. What is not a `length` stays between 0 and 1."""
    change = clamp(change - rate * moments[0] / (sqrt(moments[1] / moments[2]) + EPSILON), 0 - reach, reach)
    return where(length, change, clamp(change, 0 - first, 1 - first))


def slide_terms(ours: tuple[Number, ...], theirs: tuple[Number, ...], share: Number) -> tuple[Number, ...]:
    """Lucas and Kanade's xx, xy, yy, xe, ye and ee at the corner between four pixels, given row by row.

    The slope is the mean of the render's and the photo's.
    """
    s0, s1, s2, s3 = ours[0] + theirs[0], ours[1] + theirs[1], ours[2] + theirs[2], ours[3] + theirs[3]
    error = ours[0] + ours[1] + ours[2] + ours[3] - (theirs[0] + theirs[1] + theirs[2] + theirs[3])
    x, y, weight = s1 - s0 + s3 - s2, s2 - s0 + s3 - s1, share * _CORNER_MEAN
    return (
        weight * x * x,
        weight * x * y,
        weight * y * y,
        weight * x * error,
        weight * y * error,
        weight * error * error,
    )


def slide_rows(xx: Number, xy: Number, yy: Number, xe: Number, ye: Number, ee: Number) -> tuple[Number, ...]:
    """From a cell's sums, two rows (direction x, direction y, value): the square root of its normal equations."""
    # A cell that matches badly, or that has a very strong edge, is trusted less.
    trust = 1 / (_PIXELS_PER_SAMPLE * (_COLOR_NOISE**2 + ee / CELL**2) + _SLIDE_NOISE**2 * (xx + yy))
    a = sqrt(trust * xx + 1e-8)
    b = trust * xy / a
    rest = trust * yy - b * b
    c = sqrt(rest * (rest > 0) + 1e-8)
    first = -trust * xe / a
    return a, b, first, 0 * a, c, (-trust * ye - b * first) / c
