"""From 3D Gaussians to footprints on the image, 16 splats at a time."""

import math
from typing import NamedTuple

import numpy as np
from numba import prange

from splatar.render import conventions
from splatar.render.conventions import GUARD_BAND, LOW_PASS, MIN_ALPHA, NEAR
from splatar.render.cpu import algebra, lanes, layout, machine, memory
from splatar.render.cpu.algebra import (
    BATCH,
    COLOR,
    MEAN,
    OPACITY,
    Matrix,
    Triple,
    apply,
    cross,
    dot,
    gather,
    load3,
    load_axes,
    mix,
    store3,
    transpose,
)
from splatar.render.cpu.lanes import LANES, Lanes, full, log2, sqrt, where
from splatar.render.cpu.layout import BLOCK, CHUNK, FOOTPRINT, SPAN, Slots, Splats, View
from splatar.render.cpu.machine import claim, inline, stack_array
from splatar.render.cpu.memory import flip, load, store, store_part
from splatar.render.threads import kernel

WHITEN = math.sqrt(0.5 / math.log(2))  # exp(-d² / 2) = 2^-(WHITEN d)²
_LOG_MIN_ALPHA = math.log2(MIN_ALPHA)
_COLOR, _DEPTH, _BOX = 6, 9, 10  # where in a projected row, which starts with the footprint


class Ellipses(NamedTuple):
    """Splats as the camera sees them, with the steps that the backward pass retraces."""

    camera: Matrix  # the projection's first three columns
    axes: Matrix
    x: Lanes  # pixels
    y: Lanes
    z: Lanes  # metres
    guarded_x: Lanes  # x and y, limited to the guard band
    guarded_y: Lanes
    jacobian_x: Triple  # pixels per metre
    jacobian_y: Triple
    axes_x: Triple  # pixels: the three axes' images
    axes_y: Triple
    xx: Lanes  # px²: the covariance, before the low-pass filter
    xy: Lanes
    yy: Lanes
    det: Lanes
    p: Lanes  # see layout.FOOTPRINT
    q: Lanes
    r: Lanes
    fade: Lanes  # the ratio of the areas before and after the filter


@inline
def _clamp(x: Lanes, low: Lanes | float, high: float) -> Lanes:
    return where(x > low, where(x < high, x, high), low)


@inline
def _row(projection: np.ndarray, row: int) -> Triple:
    return full(projection[row, 0]), full(projection[row, 1]), full(projection[row, 2])


@inline
def ellipses(batch: np.ndarray, numbers: int, projection: np.ndarray, view: View) -> Ellipses:
    camera = _row(projection, 0), _row(projection, 1), _row(projection, 2)
    point = apply(camera, load3(batch, MEAN))
    z = point[2] + projection[2, 3]
    near = 1 / z
    x, y = (point[0] + projection[0, 3]) / z, (point[1] + projection[1, 3]) / z
    guarded_x = _clamp(x, -GUARD_BAND * view.width, (1 + GUARD_BAND) * view.width)
    guarded_y = _clamp(y, -GUARD_BAND * view.height, (1 + GUARD_BAND) * view.height)
    jacobian_x = mix(near, camera[0], 0 - near * guarded_x, camera[2])
    jacobian_y = mix(near, camera[1], 0 - near * guarded_y, camera[2])
    axes = load_axes(batch, numbers)
    axes_x, axes_y = apply(transpose(axes), jacobian_x), apply(transpose(axes), jacobian_y)
    xx, xy, yy = dot(axes_x, axes_x), dot(axes_x, axes_y), dot(axes_y, axes_y)
    normal = cross(axes_x, axes_y)
    det = dot(normal, normal)  # unlike xx yy - xy², this does not cancel for thin splats
    blurred_det = det + LOW_PASS * (xx + yy + LOW_PASS)
    p = WHITEN * sqrt((yy + LOW_PASS) / blurred_det)
    q = 0 - p * xy / (yy + LOW_PASS)
    r = WHITEN / sqrt(yy + LOW_PASS)
    fade = sqrt(det / blurred_det)
    return Ellipses(
        camera, axes, x, y, z, guarded_x, guarded_y, jacobian_x, jacobian_y,
        axes_x, axes_y, xx, xy, yy, det, p, q, r, fade,
    )  # fmt: skip


@inline
def _footprints(e: Ellipses, view: View, batch: np.ndarray) -> None:
    """Replace the batch by a row for each splat: its footprint, depth and box of blocks."""
    opacity, color = load(batch, OPACITY), load3(batch, COLOR)
    if view.antialias:
        opacity *= e.fade
    level = log2(opacity)
    reach = sqrt(level - _LOG_MIN_ALPHA) * (1.0001 / WHITEN)  # in standard deviations
    half_x, half_y = reach * sqrt(e.xx + LOW_PASS), reach * sqrt(e.yy + LOW_PASS)
    left, right = e.x - half_x, e.x + half_x
    top, bottom = e.y - half_y, e.y + half_y
    finite = 0 * (color[0] + color[1] + color[2] + opacity + e.z + e.det + left + top) == 0
    inside = (right > 0) & (left < view.width) & (bottom > 0) & (top < view.height)
    drawn = finite & inside & (e.z >= NEAR) & (opacity >= MIN_ALPHA)
    store3(batch, 0, (e.x, e.y, e.p))
    store3(batch, 3 * LANES, (e.q, e.r, level))
    store3(batch, _COLOR * LANES, color)
    store(batch, _DEPTH * LANES, where(drawn, e.z, 0))
    # Truncated, these are the blocks of the first and last pixel centres within reach. A speck may
    # reach none, but binning relies on every box holding a block.
    last_x, last_y = view.width - 1.0, view.height - 1.0
    left, top = _clamp(left + 0.5, 0.0, last_x), _clamp(top + 0.5, 0.0, last_y)
    store(batch, _BOX * LANES, left / BLOCK)
    store(batch, (_BOX + 1) * LANES, _clamp(right - 0.5, left, last_x) / BLOCK)
    store(batch, (_BOX + 2) * LANES, top / BLOCK)
    store(batch, (_BOX + 3) * LANES, _clamp(bottom - 0.5, top, last_y) / BLOCK)
    flip(batch, 0)


@inline
def _project_chunk(
    chunk: int, splats: Splats, projection: np.ndarray, view: View, slots: Slots, counts: np.ndarray
) -> None:
    start = end = slot = chunk * CHUNK
    for splat in range(start, min(start + CHUNK, len(splats.means))):
        slots.source[end] = splat
        end += splats.opacities[splat] >= MIN_ALPHA
    for tile in range(counts.shape[1]):
        counts[chunk, tile] = 0
    batch = stack_array(BATCH, np.float32)
    for first in range(start, end, LANES):
        count = min(LANES, end - first)
        gather(splats, slots.source, first, count, batch)
        _footprints(ellipses(batch, splats.shapes.shape[1], projection, view), view, batch)
        for lane in range(count):
            if batch[lane * LANES + _DEPTH] == 0:
                continue
            at = np.uint64(slot)
            slot += 1
            slots.source[at] = slots.source[np.uint64(first + lane)]
            slots.depths[at] = batch[lane * LANES + _DEPTH]
            store_part(slots.footprints, np.int64(at) * FOOTPRINT, load(batch, lane * LANES), 0, FOOTPRINT)
            for k in range(4):
                slots.boxes[at, k] = batch[lane * LANES + _BOX + k]
            for row in range(slots.boxes[at, 2] // SPAN, slots.boxes[at, 3] // SPAN + 1):
                for column in range(slots.boxes[at, 0] // SPAN, slots.boxes[at, 1] // SPAN + 1):
                    counts[chunk, np.uint64(row * view.columns + column)] += 1
    slots.used[chunk] = slot - start


@kernel(parallel=True, fastmath=False, includes=[algebra, conventions, lanes, layout, machine, memory])
def project(
    queue: np.ndarray, splats: Splats, projection: np.ndarray, view: View, slots: Slots, counts: np.ndarray
) -> None:
    """Fill `slots`, and `counts` (chunks, tiles) with the number of entries to come."""
    for _ in prange(len(counts)):
        chunk = claim(queue)
        while chunk < len(counts):
            _project_chunk(chunk, splats, projection, view, slots, counts)
            chunk = claim(queue)
