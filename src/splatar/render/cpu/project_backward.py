"""From the entries' moments back to the gradients of the splats and the camera."""

import numpy as np
from numba import prange

from splatar.render.cpu import project
from splatar.render.cpu.algebra import (
    BATCH,
    COLOR,
    MEAN,
    OPACITY,
    formulas,
    gather,
    load3,
    load_shape,
    scatter,
    store3,
    store_shape,
)
from splatar.render.cpu.lanes import LANES, Lanes
from splatar.render.cpu.layout import CHANNELS, CHUNK, Entries, Slots, Splats, View
from splatar.render.cpu.machine import claim, inline, stack_array
from splatar.render.cpu.memory import flip, load, store
from splatar.render.cpu.project import INCLUDES, ellipses
from splatar.render.formulas.ellipses import Ellipse
from splatar.render.formulas.vectors import Triple
from splatar.render.threads import kernel

_SUMS = CHUNK * LANES  # one vector of moments a slot


@inline
def _add_row(totals: np.ndarray, row: int, left: Triple, last: Lanes) -> None:
    for column, value in enumerate((left[0], left[1], left[2], last)):
        offset = (4 * row + column) * LANES
        store(totals, offset, load(totals, offset) + value)


@inline
def _batch_gradient(
    e: Ellipse, moments: np.ndarray, view: View, batch: np.ndarray, numbers: int, d_camera: np.ndarray
) -> None:
    """Replace the batch's splats by their gradients, and add to `d_camera` unless it is empty."""
    first, second = load3(moments, 0), load3(moments, 3 * LANES)
    d_mean, d_axes, d_rows, d_shift = formulas.ellipse_gradient(e, first, second, view.antialias)
    if len(d_camera):
        for row in range(3):
            _add_row(d_camera, row, d_rows[row], d_shift[row])
    store3(batch, MEAN, d_mean)
    store(batch, OPACITY, first[0] / load(batch, OPACITY))
    store3(batch, COLOR, load3(moments, 6 * LANES))
    store_shape(batch, formulas.shape_gradient(load_shape(batch), numbers, d_axes))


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


@kernel(parallel=True, fastmath=False, includes=[*INCLUDES, project])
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
