"""From 3D Gaussians to footprints on the image, 16 splats at a time."""

import numpy as np
from numba import prange

from splatar.render import conventions
from splatar.render.conventions import MIN_ALPHA
from splatar.render.cpu import algebra, lanes, layout, machine, memory
from splatar.render.cpu.algebra import (
    BATCH,
    COLOR,
    FORMULAS,
    MEAN,
    OPACITY,
    formulas,
    gather,
    load3,
    load_axes,
    store3,
)
from splatar.render.cpu.lanes import LANES, full, where
from splatar.render.cpu.layout import BLOCK, CHUNK, FOOTPRINT, SPAN, Slots, Splats, View
from splatar.render.cpu.machine import claim, inline, stack_array
from splatar.render.cpu.memory import flip, load, store, store_part
from splatar.render.formulas.ellipses import Ellipse
from splatar.render.formulas.vectors import Triple
from splatar.render.threads import kernel

INCLUDES = [algebra, conventions, lanes, layout, machine, memory, *FORMULAS]
_COLOR, _DEPTH, _BOX = 6, 9, 10  # where in a projected row, which starts with the footprint


@inline
def _row(projection: np.ndarray, row: int) -> Triple:
    return full(projection[row, 0]), full(projection[row, 1]), full(projection[row, 2])


@inline
def ellipses(batch: np.ndarray, numbers: int, projection: np.ndarray, view: View) -> Ellipse:
    camera = _row(projection, 0), _row(projection, 1), _row(projection, 2)
    shift = projection[0, 3], projection[1, 3], projection[2, 3]
    axes = load_axes(batch, numbers)
    return formulas.ellipse(camera, shift, load3(batch, MEAN), axes, view.width, view.height)


@inline
def _footprints(e: Ellipse, view: View, batch: np.ndarray) -> None:
    """Replace the batch by a row for each splat: its footprint, depth and box of blocks."""
    opacity, color = load(batch, OPACITY), load3(batch, COLOR)
    drawn, level, left, right, top, bottom = formulas.extent(e, opacity, color, view.width, view.height, view.antialias)
    store3(batch, 0, (e.x, e.y, e.p))
    store3(batch, 3 * LANES, (e.q, e.r, level))
    store3(batch, _COLOR * LANES, color)
    store(batch, _DEPTH * LANES, where(drawn, e.z, 0))
    for side, pixel in enumerate((left, right, top, bottom)):
        store(batch, (_BOX + side) * LANES, pixel / BLOCK)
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


@kernel(parallel=True, fastmath=False, includes=INCLUDES)
def project(
    queue: np.ndarray, splats: Splats, projection: np.ndarray, view: View, slots: Slots, counts: np.ndarray
) -> None:
    """Fill `slots`, and `counts` (chunks, tiles) with the number of entries to come."""
    for _ in prange(len(counts)):
        chunk = claim(queue)
        while chunk < len(counts):
            _project_chunk(chunk, splats, projection, view, slots, counts)
            chunk = claim(queue)
