"""Front-to-back blending, one tile at a time, and its gradient.

A tile's pixels stay in the first-level cache as planes of 64 vectors, one for each block. A pixel
that has ended keeps its transmittance, negated.
"""

import numpy as np
from numba import prange

from splatar.render.conventions import MAX_ALPHA, MIN_TRANSMITTANCE
from splatar.render.cpu import binning, outline
from splatar.render.cpu.algebra import formulas
from splatar.render.cpu.binning import sort_tile
from splatar.render.cpu.lanes import LANES, Lanes, any_lane, full, negative_abs, where
from splatar.render.cpu.layout import BLOCK, CHANNELS, FOOTPRINT, MOMENTS, SPAN, TILE, Entries, View
from splatar.render.cpu.machine import bit_count, claim, inline, lowest_bit, prefetch, stack_array
from splatar.render.cpu.memory import load, store, store_part, store_sums
from splatar.render.cpu.outline import touched_blocks
from splatar.render.cpu.project import INCLUDES
from splatar.render.threads import kernel

_INCLUDES = [*INCLUDES, binning, outline]
_AHEAD = 8  # entries between asking for a footprint and using it
_REFRESH = 256  # blocks drawn between looks for blocks that have ended
_LARGE = 28  # blocks in a box, from which finding its empty corners pays

# A block's planes lie together: the colour (or its gradient), the transmittance and, going
# backward, the part of the loss that is owed to the splats still to come.
_RED, _GREEN, _BLUE, _CLEAR, _OWED, _STRIDE = (plane * LANES for plane in range(6))
_STATE = SPAN * SPAN * _STRIDE

# Pixel centres within a tile: x for each column of blocks, and y for each row.
_CENTRES = np.arange(TILE, dtype=np.float32).reshape(SPAN, BLOCK) + 0.5
_X, _Y = np.tile(_CENTRES, BLOCK), np.repeat(_CENTRES, BLOCK, axis=1)


@inline
def _place(row: int, column: int) -> np.uint64:
    """Where the state holds a pixel of the tile."""
    block = row // BLOCK * SPAN + column // BLOCK
    return np.uint64(block * _STRIDE + row % BLOCK * BLOCK + column % BLOCK)


@inline
def _bounds(tile: int, view: View) -> tuple[int, int, int, int]:
    """The tile's left, top, width and height, within the image."""
    left, top = tile % view.columns * TILE, tile // view.columns * TILE
    return left, top, min(TILE, view.width - left), min(TILE, view.height - top)


@inline
def _fetch(
    footprints: np.ndarray, entries: Entries, position: int, end: int, left: int, top: int
) -> tuple[int, tuple[Lanes, ...], tuple[Lanes, ...]]:
    """The entry at a position in depth, its footprint in the tile's coordinates, and its colour."""
    later = entries.order[np.uint64(min(position + _AHEAD, end - 1))]
    prefetch(entries.blocks, later)
    prefetch(footprints, entries.slot[later] * FOOTPRINT)
    prefetch(footprints, entries.slot[later] * FOOTPRINT + FOOTPRINT - 1)
    entry = entries.order[np.uint64(position)]
    f = footprints[entries.slot[entry]]
    dx, dy = np.float32(left) - f[0], np.float32(top) - f[1]
    p, q, r = f[2], f[3], f[4]
    footprint = full(p), full(q), full(r), full(p * dx + q * dy), full(r * dy), full(f[5])
    return entry, footprint, (full(f[6]), full(f[7]), full(f[8]))


@inline
def _cover(state: np.ndarray, block: int, footprint: tuple[Lanes, ...]) -> tuple[Lanes, ...]:
    """Dim a block by one splat. Returns u, v, alpha, the splat's weight, and where it mattered."""
    p, q, r, u_origin, v_origin, level = footprint
    x, y = load(_X, block % SPAN * LANES), load(_Y, block // SPAN * LANES)
    u, v = p * x + (q * y + u_origin), r * y + v_origin
    alpha, reached = formulas.alpha_at(u, v, level)
    before = load(state, block * _STRIDE + _CLEAR)
    after = before * (1 - alpha)
    going = after > MIN_TRANSMITTANCE
    store(state, block * _STRIDE + _CLEAR, where(going, after, negative_abs(before)))
    return u, v, alpha, where(going, alpha * before, 0), going, reached & (before > 0)


@inline
def _prefetch_span(array: np.ndarray, start: int, count: int) -> None:
    for offset in range(start, start + count + LANES - 1, LANES):
        prefetch(array, offset)


@inline
def _prefetch_row(image: np.ndarray, alpha: np.ndarray, left: int, row: int) -> None:
    """A tile's rows are too short and too far apart for the processor to foresee them."""
    pixel = row * alpha.shape[1] + left
    _prefetch_span(image, pixel * CHANNELS, TILE * CHANNELS)
    _prefetch_span(alpha, pixel, TILE)


@inline
def _reset(state: np.ndarray) -> None:
    for offset in range(0, _STATE, LANES):
        store(state, offset, full(offset % _STRIDE == _CLEAR))


@inline
def _open_blocks(state: np.ndarray) -> int:
    blocks = 0
    for block in range(SPAN * SPAN):
        blocks |= (1 if any_lane(load(state, block * _STRIDE + _CLEAR) > 0) else 0) << block
    return blocks


@inline
def _blend_tile(
    tile: int,
    footprints: np.ndarray,
    entries: Entries,
    view: View,
    scratch: np.ndarray,
    image: np.ndarray,
    alpha: np.ndarray,
) -> None:
    left, top, width, height = _bounds(tile, view)
    first, end = entries.starts[0, tile], entries.starts[-1, tile]
    if first == end:
        for row in range(top, top + height):
            for index in range(width * CHANNELS):
                image.flat[np.uint64((row * view.width + left) * CHANNELS + index)] = 0
            for index in range(width):
                alpha[row, np.uint64(left + index)] = 0
        return
    sort_tile(entries, first, end, scratch)
    state = stack_array(_STATE, np.float32)
    _reset(state)
    still_open, work = -1, 0
    for position in range(first, end):
        if work >= _REFRESH:
            still_open, work = _open_blocks(state), 0
        if not still_open:
            for hidden in range(np.uint64(position), np.uint64(end)):
                entries.blocks[entries.order[hidden]] = 0
            break
        entry, footprint, (red, green, blue) = _fetch(footprints, entries, position, end, left, top)
        blocks, changed = entries.blocks[entry] & still_open, 0
        work += bit_count(blocks)
        if bit_count(blocks) >= _LARGE:
            blocks &= touched_blocks(footprint)
        while blocks:
            block = lowest_bit(blocks)
            blocks &= blocks - 1
            _, _, _, weight, _, mattered = _cover(state, block, footprint)
            at = block * _STRIDE
            store(state, at + _RED, load(state, at + _RED) + weight * red)
            store(state, at + _GREEN, load(state, at + _GREEN) + weight * green)
            store(state, at + _BLUE, load(state, at + _BLUE) + weight * blue)
            changed |= (1 if any_lane(mattered) else 0) << block
        entries.blocks[entry] = changed
    for row in range(height):
        for column in range(width):
            at, y, x = _place(row, column), np.uint64(top + row), np.uint64(left + column)
            for channel in range(CHANNELS):
                image[y, x, channel] = state[at + np.uint64(channel * LANES)]
            alpha[y, x] = np.float32(1) - abs(state[at + np.uint64(_CLEAR)])


@inline
def _blend_tile_backward(
    tile: int,
    footprints: np.ndarray,
    entries: Entries,
    view: View,
    image: np.ndarray,
    alpha: np.ndarray,
    d_image: np.ndarray,
    d_alpha: np.ndarray,
    moments: np.ndarray,
) -> None:
    left, top, width, height = _bounds(tile, view)
    first, end = entries.starts[0, tile], entries.starts[-1, tile]
    if first == end:
        return
    state = stack_array(_STATE, np.float32)
    _reset(state)
    for row in range(height):
        _prefetch_row(image, alpha, left, top + row)
        _prefetch_row(d_image, d_alpha, left, top + row)
    _prefetch_span(entries.slot, first, end - first)
    for row in range(height):
        for column in range(width):
            at, y, x = _place(row, column), np.uint64(top + row), np.uint64(left + column)
            owed = (alpha[y, x] - np.float32(1)) * d_alpha[y, x]  # alpha acts as a last layer
            for channel in range(CHANNELS):
                state[at + np.uint64(channel * LANES)] = d_image[y, x, channel]
                owed += image[y, x, channel] * d_image[y, x, channel]
            state[at + np.uint64(_OWED)] = owed
    for position in range(first, end):
        entry, footprint, (red, green, blue) = _fetch(footprints, entries, position, end, left, top)
        blocks = entries.blocks[entry]
        if not blocks:
            store_part(moments, entry * MOMENTS, full(0), 0, MOMENTS)
            continue
        prefetch(moments, entry * MOMENTS)
        g = gu = gv = guu = guv = gvv = d_red = d_green = d_blue = full(0)
        while blocks:
            block = lowest_bit(blocks)
            blocks &= blocks - 1
            u, v, opacity, weight, going, _ = _cover(state, block, footprint)
            at = block * _STRIDE
            reds, greens = load(state, at + _RED), load(state, at + _GREEN)
            blues = load(state, at + _BLUE)
            d_red += weight * reds
            d_green += weight * greens
            d_blue += weight * blues
            share = weight * (red * reds + green * greens + blue * blues)
            behind = load(state, at + _OWED) - share
            store(state, at + _OWED, behind)
            slope = where(going & (opacity < MAX_ALPHA), share - behind * (opacity / (1 - opacity)), 0)
            slope_u, slope_v = slope * u, slope * v
            g, gu, gv = g + slope, gu + slope_u, gv + slope_v
            guu, guv, gvv = guu + slope_u * u, guv + slope_u * v, gvv + slope_v * v
        store_sums(moments, entry * MOMENTS, (g, gu, gv, guu, guv, gvv, d_red, d_green, d_blue))


@kernel(parallel=True, fastmath=False, includes=_INCLUDES)
def blend(
    queue: np.ndarray,
    footprints: np.ndarray,
    entries: Entries,
    view: View,
    scratch: np.ndarray,
    image: np.ndarray,
    alpha: np.ndarray,
) -> None:
    """Sort the entries and fill `image` and `alpha`. `scratch` is like `entries.order`."""
    for _ in prange(len(entries.tiles)):
        turn = claim(queue)
        while turn < len(entries.tiles):
            _blend_tile(entries.tiles[turn], footprints, entries, view, scratch, image, alpha)
            turn = claim(queue)


@kernel(parallel=True, fastmath=False, includes=_INCLUDES)
def blend_backward(
    queue: np.ndarray,
    footprints: np.ndarray,
    entries: Entries,
    view: View,
    image: np.ndarray,
    alpha: np.ndarray,
    d_image: np.ndarray,
    d_alpha: np.ndarray,
    moments: np.ndarray,
) -> None:
    """Fill `moments` (E, MOMENTS), going front to back over the blocks that `blend` changed."""
    for _ in prange(len(entries.tiles)):
        turn = claim(queue)
        while turn < len(entries.tiles):
            tile = entries.tiles[turn]
            _blend_tile_backward(tile, footprints, entries, view, image, alpha, d_image, d_alpha, moments)
            turn = claim(queue)
