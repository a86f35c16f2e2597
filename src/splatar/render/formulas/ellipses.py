"""From a 3D Gaussian to its footprint on the image, and back to its gradients.

A footprint is x, y, p, q, r and a level, log2(opacity). At an offset (dx, dy) from (x, y), alpha is
2^(level - u² - v²), with u = p dx + q dy and v = r dy. With g the loss's derivative in ln(alpha), a
splat's moments are the sums over its pixels of g, g u, g v (first) and g u², g u v, g v² (second).
"""

import math
from typing import NamedTuple

from numpy import exp2, log2, sqrt

from splatar.render.conventions import GUARD_BAND, LOW_PASS, MAX_ALPHA, MIN_ALPHA, NEAR
from splatar.render.formulas.vectors import Matrix, Number, Triple, apply, clamp, cross, dot, mix, transpose, where

WHITEN = math.sqrt(0.5 / math.log(2))  # exp(-d² / 2) = 2^-(WHITEN d)²
LOG_MIN_ALPHA = math.log2(MIN_ALPHA)


class Ellipse(NamedTuple):
    """A splat as the camera sees it, with the steps that the backward pass retraces."""

    camera: Matrix  # the projection's first three columns
    mean: Triple
    axes: Matrix
    x: Number  # pixels
    y: Number
    z: Number  # metres
    guarded_x: Number  # x and y, limited to the guard band
    guarded_y: Number
    jacobian_x: Triple  # pixels per metre
    jacobian_y: Triple
    axes_x: Triple  # pixels: the three axes' images
    axes_y: Triple
    xx: Number  # px²: the covariance, before the low-pass filter
    xy: Number
    yy: Number
    det: Number
    p: Number
    q: Number
    r: Number
    fade: Number  # the ratio of the areas before and after the filter


def ellipse(camera: Matrix, shift: Triple, mean: Triple, axes: Matrix, width: Number, height: Number) -> Ellipse:
    """`camera` and `shift` are the projection's first three columns and its last."""
    point = apply(camera, mean)
    z = point[2] + shift[2]
    near = 1 / z
    x, y = (point[0] + shift[0]) / z, (point[1] + shift[1]) / z
    guarded_x = clamp(x, -GUARD_BAND * width, (1 + GUARD_BAND) * width)
    guarded_y = clamp(y, -GUARD_BAND * height, (1 + GUARD_BAND) * height)
    jacobian_x = mix(near, camera[0], 0 - near * guarded_x, camera[2])
    jacobian_y = mix(near, camera[1], 0 - near * guarded_y, camera[2])
    axes_x, axes_y = apply(transpose(axes), jacobian_x), apply(transpose(axes), jacobian_y)
    xx, xy, yy = dot(axes_x, axes_x), dot(axes_x, axes_y), dot(axes_y, axes_y)
    normal = cross(axes_x, axes_y)
    det = dot(normal, normal)  # unlike xx yy - xy², this does not cancel for thin splats
    blurred_det = det + (xx + yy + LOW_PASS) * LOW_PASS
    p = sqrt((yy + LOW_PASS) / blurred_det) * WHITEN
    q = 0 - p * xy / (yy + LOW_PASS)
    r = 1 / sqrt(yy + LOW_PASS) * WHITEN
    fade = sqrt(det / blurred_det)
    return Ellipse(
        camera, mean, axes, x, y, z, guarded_x, guarded_y, jacobian_x, jacobian_y,
        axes_x, axes_y, xx, xy, yy, det, p, q, r, fade,
    )  # fmt: skip


def extent(
    e: Ellipse, opacity: Number, color: Triple, width: Number, height: Number, antialias: Number
) -> tuple[Number, ...]:
    """Whether the splat is drawn, its level, and its box: left, right, top and bottom.

    Truncated, those are the first and last pixels whose centres lie within reach. A speck may reach
    none, but binning relies on every box holding a pixel.
    """
    if antialias:
        opacity = opacity * e.fade
    level = log2(opacity)
    reach = sqrt(level - LOG_MIN_ALPHA) * (1.0001 / WHITEN)  # in standard deviations
    half_x, half_y = reach * sqrt(e.xx + LOW_PASS), reach * sqrt(e.yy + LOW_PASS)
    left, right = e.x - half_x, e.x + half_x
    top, bottom = e.y - half_y, e.y + half_y
    finite = 0 * (color[0] + color[1] + color[2] + opacity + e.z + e.det + left + top) == 0
    inside = (right > 0) & (left < width) & (bottom > 0) & (top < height)
    drawn = finite & inside & (e.z >= NEAR) & (opacity >= MIN_ALPHA)
    left, top = clamp(left + 0.5, 0.0, width - 1.0), clamp(top + 0.5, 0.0, height - 1.0)
    return drawn, level, left, clamp(right - 0.5, left, width - 1.0), top, clamp(bottom - 0.5, top, height - 1.0)


def alpha_at(u: Number, v: Number, level: Number) -> tuple[Number, Number]:
    """A splat's alpha at a pixel, and whether it reaches that pixel at all."""
    power = level - v * v - u * u
    reached, alpha = power >= LOG_MIN_ALPHA, exp2(power)
    return where(reached, where(alpha < MAX_ALPHA, alpha, MAX_ALPHA), 0.0), reached


def _footprint_gradient(e: Ellipse, first: Triple, second: Triple, antialias: Number) -> tuple[Number, ...]:
    """The gradients in the centre (x, y) and twice those in the covariance (xx, xy, yy)."""
    g, gu, gv = first
    guu, guv, gvv = second
    p, q, r = e.p * (1 / WHITEN**2), e.q * (1 / WHITEN**2), e.r * (1 / WHITEN**2)
    d_xx = p * p * guu
    d_xy = p * (q * guu + r * guv)
    d_yy = q * q * guu + 2 * q * r * guv + r * r * gvv
    if antialias:  # ln(fade) is half the difference of two log-determinants
        sharp = g / e.det
        blurred = sharp * e.fade * e.fade
        d_xx += sharp * e.yy - blurred * (e.yy + LOW_PASS)
        d_xy += (blurred - sharp) * e.xy
        d_yy += sharp * e.xx - blurred * (e.xx + LOW_PASS)
    return p * gu, q * gu + r * gv, d_xx, d_xy, d_yy


def ellipse_gradient(
    e: Ellipse, first: Triple, second: Triple, antialias: Number
) -> tuple[Triple, Matrix, Matrix, Triple]:
    """From the moments, the gradients in `ellipse`'s mean, axes, camera and shift."""
    d_x, d_y, d_xx, d_xy, d_yy = _footprint_gradient(e, first, second, antialias)
    d_axes_x, d_axes_y = mix(d_xx, e.axes_x, d_xy, e.axes_y), mix(d_xy, e.axes_x, d_yy, e.axes_y)
    d_axes = (
        mix(e.jacobian_x[0], d_axes_x, e.jacobian_y[0], d_axes_y),
        mix(e.jacobian_x[1], d_axes_x, e.jacobian_y[1], d_axes_y),
        mix(e.jacobian_x[2], d_axes_x, e.jacobian_y[2], d_axes_y),
    )
    d_jacobian_x, d_jacobian_y = apply(e.axes, d_axes_x), apply(e.axes, d_axes_y)
    near = 1 / e.z
    d_x -= where(e.x == e.guarded_x, near * dot(d_jacobian_x, e.camera[2]), 0.0)
    d_y -= where(e.y == e.guarded_y, near * dot(d_jacobian_y, e.camera[2]), 0.0)
    shrink = dot(d_jacobian_x, e.jacobian_x) + dot(d_jacobian_y, e.jacobian_y)
    d_point = near * d_x, near * d_y, 0 - near * (shrink + d_x * e.x + d_y * e.y)
    skew = mix(e.guarded_x, d_jacobian_x, e.guarded_y, d_jacobian_y)
    d_camera = (
        mix(d_point[0], e.mean, near, d_jacobian_x),
        mix(d_point[1], e.mean, near, d_jacobian_y),
        mix(d_point[2], e.mean, 0 - near, skew),
    )
    return apply(transpose(e.camera), d_point), d_axes, d_camera, d_point
