"""From the entries' moments back to the gradients of the splats and the camera."""

import numpy as np
from numba import prange

from splatar.render import conventions
from splatar.render.conventions import LOW_PASS
from splatar.render.cpu import algebra, lanes, layout, machine, memory, project
from splatar.render.cpu.algebra import (
    BATCH,
    COLOR,
    MEAN,
    OPACITY,
    Triple,
    apply,
    dot,
    gather,
    load3,
    mix,
    scatter,
    store3,
    store_shape_gradient,
    transpose,
)
from splatar.render.cpu.lanes import LANES, Lanes, where
from splatar.render.cpu.layout import CHANNELS, CHUNK, Entries, Slots, Splats, View
from splatar.render.cpu.machine import claim, inline, stack_array
from splatar.render.cpu.memory import flip, load, store
from splatar.render.cpu.project import WHITEN, Ellipses, ellipses
from splatar.render.threads import kernel

_SUMS = CHUNK * LANES  # one vector of moments a slot


@inline
def _footprint_gradient(e: Ellipses, moments: np.ndarray, antialias: bool) -> tuple[Lanes, ...]:
    """The gradients in the centre (x, y) and twice those in the covariance (xx, xy, yy)."""
    (g, gu, gv), (guu, guv, gvv) = load3(moments, 0), load3(moments, 3 * LANES)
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


@inline
def _add_row(totals: np.ndarray, row: int, left: Triple, last: Lanes) -> None:
    for column, value in enumerate((left[0], left[1], left[2], last)):
        offset = (4 * row + column) * LANES
        store(totals, offset, load(totals, offset) + value)


@inline
def _batch_gradient(
    e: Ellipses, moments: np.ndarray, view: View, batch: np.ndarray, numbers: int, d_camera: np.ndarray
) -> None:
    """Replace the batch's splats by their gradients, and add to `d_camera` unless it is empty."""
    d_x, d_y, d_xx, d_xy, d_yy = _footprint_gradient(e, moments, view.antialias)
    d_axes_x, d_axes_y = mix(d_xx, e.axes_x, d_xy, e.axes_y), mix(d_xy, e.axes_x, d_yy, e.axes_y)
    d_axes = (
        mix(e.jacobian_x[0], d_axes_x, e.jacobian_y[0], d_axes_y),
        mix(e.jacobian_x[1], d_axes_x, e.jacobian_y[1], d_axes_y),
        mix(e.jacobian_x[2], d_axes_x, e.jacobian_y[2], d_axes_y),
    )
    d_jacobian_x, d_jacobian_y = apply(e.axes, d_axes_x), apply(e.axes, d_axes_y)
    near = 1 / e.z
    d_x -= where(e.x == e.guarded_x, near * dot(d_jacobian_x, e.camera[2]), 0)
    d_y -= where(e.y == e.guarded_y, near * dot(d_jacobian_y, e.camera[2]), 0)
    shrink = dot(d_jacobian_x, e.jacobian_x) + dot(d_jacobian_y, e.jacobian_y)
    d_point = near * d_x, near * d_y, 0 - near * (shrink + d_x * e.x + d_y * e.y)
    if len(d_camera):
        mean = load3(batch, MEAN)
        skew = mix(e.guarded_x, d_jacobian_x, e.guarded_y, d_jacobian_y)
        _add_row(d_camera, 0, mix(d_point[0], mean, near, d_jacobian_x), d_point[0])
        _add_row(d_camera, 1, mix(d_point[1], mean, near, d_jacobian_y), d_point[1])
        _add_row(d_camera, 2, mix(d_point[2], mean, 0 - near, skew), d_point[2])
    store3(batch, MEAN, apply(transpose(e.camera), d_point))
    store(batch, OPACITY, load(moments, 0) / load(batch, OPACITY))
    store3(batch, COLOR, load3(moments, 6 * LANES))
    store_shape_gradient(batch, numbers, d_axes)


@inline
def _clear(array: np.ndarray, start: int, stop: int) -> None:
    for index in range(np.uint64(start), np.uint64(min(stop, array.size))):
        array.flat[index] = 0


@inline
def _chunk_gradient(
    chunk: int,
    splats: Splats,
    projection: np.ndarray,
    view: View,
    slots: Slots,
    entries: Entries,
    moments: np.ndarray,
    gradients: Splats,
    d_camera: np.ndarray,
) -> None:
    start, used, numbers = chunk * CHUNK, slots.used[chunk], splats.shapes.shape[1]
    sums = stack_array(_SUMS, np.float32)
    _clear(sums, 0, (used + LANES) * LANES)  # a last batch's spare lanes get no gradient
    for tile in range(entries.starts.shape[1]):
        for entry in range(entries.starts[chunk, tile], entries.starts[chunk + 1, tile]):
            offset = (entries.slot[np.uint64(entry)] - start) * LANES
            store(sums, offset, load(sums, offset) + load(moments, entry * moments.shape[1]))

    _clear(gradients.means, start * 3, (start + CHUNK) * 3)
    _clear(gradients.shapes, start * numbers, (start + CHUNK) * numbers)
    _clear(gradients.opacities, start, start + CHUNK)
    _clear(gradients.colors, start * CHANNELS, (start + CHUNK) * CHANNELS)
    batch = stack_array(BATCH, np.float32)
    for first in range(0, used, LANES):
        count = min(LANES, used - first)
        gather(splats, slots.source, start + first, count, batch)
        flip(sums, first * LANES)
        seen = ellipses(batch, numbers, projection, view)
        _batch_gradient(seen, sums[first * LANES :], view, batch, numbers, d_camera)
        scatter(gradients, slots.source, start + first, count, batch)


@kernel(parallel=True, fastmath=False, includes=[algebra, conventions, lanes, layout, machine, memory, project])
def project_backward(
    queue: np.ndarray,
    splats: Splats,
    projection: np.ndarray,
    view: View,
    slots: Slots,
    entries: Entries,
    moments: np.ndarray,
    gradients: Splats,
    d_camera: np.ndarray,
) -> None:
    """Fill `gradients`, and add to `d_camera` (chunks, 12 x LANES, or 0 to skip the camera)."""
    for _ in prange(len(slots.used)):
        chunk = claim(queue)
        while chunk < len(slots.used):
            _chunk_gradient(chunk, splats, projection, view, slots, entries, moments, gradients, d_camera[chunk])
            chunk = claim(queue)
