"""Front-to-back blending and its gradient: a warp to a tile, and a batch of splats at a time.

Values are (splat, pixel) arrays. Triton spreads the last axis over the warp, so a thread has two
pixels and every splat of the batch, and the running products down the first axis cost no exchange.
Small opaque splats soon end all 64 pixels, and the rest of the list is then never read.
"""

import triton
import triton.language as tl

from splatar.render.conventions import MIN_TRANSMITTANCE
from splatar.render.gpu.algebra import Block, formulas, load3, load_color, load_footprint, store3
from splatar.render.gpu.binning import touches
from splatar.render.gpu.layout import CHANNELS, MOMENTS, TILE

_ENDED = tl.constexpr(MIN_TRANSMITTANCE)
_BATCH = tl.constexpr(8)  # splats
_SEARCH = tl.constexpr(128)  # splats that are tested at once, among those without a list
_SIZES = ["count", "width", "height"]


@triton.jit
def _pixels(width: Block, height: Block) -> tl.tuple:
    """The tile's pixels: their centres (1, P), their flat indices (P,), and whether they are in the image."""
    pixel = tl.arange(0, TILE * TILE)
    column, row = tl.program_id(0) * TILE + pixel % TILE, tl.program_id(1) * TILE + pixel // TILE
    return (column + 0.5)[None, :], (row + 0.5)[None, :], row * width + column, (column < width) & (row < height)


@triton.jit
def _range(starts: Block, unlisted: Block) -> tl.tuple:
    """Where `lists` holds this tile's splats, or those that found no room."""
    tile = tl.program_id(1) * tl.num_programs(0) + tl.program_id(0)
    at = starts + tl.where(unlisted, tl.num_programs(0) * tl.num_programs(1) + 1, tile)
    return tl.load(at), tl.load(at + 1)


@triton.jit
def _seek(footprints: Block, lists: Block, position: Block, end: Block, count: Block) -> Block:
    """The first position from `position` on whose splat touches the tile, or `end`."""
    found = end
    while position < found:
        at = position + tl.arange(0, _SEARCH)
        hit = touches(footprints, tl.load(lists + at, at < end, count), tl.program_id(0), tl.program_id(1))
        found = tl.min(tl.where(hit, at, end))
        position += _SEARCH
    return found


@triton.jit
def _batch(lists: Block, position: Block, end: Block, count: Block) -> Block:
    at = position + tl.arange(0, _BATCH)[:, None]
    return tl.load(lists + at, at < end, count)


@triton.jit
def _cover(footprints: Block, splat: Block, x: Block, y: Block, clear: Block) -> tl.tuple:
    """Dim the pixels by a batch. Returns u, v, alpha / (1 - alpha), alpha, the weights, and the new `clear`.

    The transmittance `clear` goes on falling after a pixel has ended, so nothing has to remember that.
    """
    centre_x, centre_y, p, q, r, level = load_footprint(footprints, splat)
    dy = y - centre_y
    u, v = p * (x - centre_x) + q * dy, r * dy
    alpha, _ = formulas.alpha_at(u, v, level)
    rest = 1 - alpha
    after = clear[None, :] * tl.cumprod(rest, 0)
    odds = alpha * tl.rsqrt(rest * rest)  # a third of the instructions of a division
    return u, v, odds, alpha, tl.where(after > _ENDED, after * odds, 0), tl.min(after, 0)


@triton.jit(do_not_specialize=_SIZES)
def blend(
    footprints: Block,
    lists: Block,
    starts: Block,
    count: Block,
    width: Block,
    height: Block,
    image: Block,
    alpha: Block,
) -> None:
    x, y, pixel, inside = _pixels(width, height)
    clear = tl.where(inside, 1.0, 0.0)
    reds, greens, blues, covered = (
        tl.zeros_like(clear),
        tl.zeros_like(clear),
        tl.zeros_like(clear),
        tl.zeros_like(clear),
    )
    for part in range(2):
        position, end = _range(starts, part == 1)
        while (position < end) & (tl.max(clear) > _ENDED):
            if part == 1:
                position = _seek(footprints, lists, position, end, count)
            splat = _batch(lists, position, end, count)
            _, _, _, _, weight, clear = _cover(footprints, splat, x, y, clear)
            red, green, blue = load_color(footprints, splat)
            reds += tl.sum(weight * red, 0)
            greens += tl.sum(weight * green, 0)
            blues += tl.sum(weight * blue, 0)
            covered += tl.sum(weight, 0)
            position += _BATCH
    store3(image + CHANNELS * pixel, (reds, greens, blues), inside)
    tl.store(alpha + pixel, covered, inside)


@triton.jit(do_not_specialize=[*_SIZES, "d_image", "d_alpha"])
def blend_backward(
    footprints: Block,
    lists: Block,
    starts: Block,
    count: Block,
    width: Block,
    height: Block,
    image: Block,
    alpha: Block,
    d_image: Block,
    d_alpha: Block,
    moments: Block,  # (N + 1, MOMENTS), to be added to
) -> None:
    x, y, pixel, inside = _pixels(width, height)
    covered = tl.load(alpha + pixel, inside, 0)
    inside &= covered > 0
    d_pixel = load3(d_image + CHANNELS * pixel, inside)
    # The part of the loss that is owed to the splats still to come. Alpha acts as a last layer.
    owed = formulas.dot(load3(image + CHANNELS * pixel, inside), d_pixel)
    owed += (covered - 1) * tl.load(d_alpha + pixel, inside, 0)
    d_pixel = d_pixel[0][None, :], d_pixel[1][None, :], d_pixel[2][None, :]
    clear = tl.where(inside, 1.0, 0.0)
    for part in range(2):
        position, end = _range(starts, part == 1)
        while (position < end) & (tl.max(clear) > _ENDED):
            if part == 1:
                position = _seek(footprints, lists, position, end, count)
            splat = _batch(lists, position, end, count)
            u, v, odds, opacity, weight, clear = _cover(footprints, splat, x, y, clear)
            share = weight * formulas.dot(load_color(footprints, splat), d_pixel)
            behind = owed[None, :] - tl.cumsum(share, 0)
            owed -= tl.sum(share, 0)
            g = tl.where((weight > 0) & (opacity < formulas.MAX_ALPHA), share - behind * odds, 0)
            gu, gv = g * u, g * v
            terms = g, gu, gv, gu * u, gu * v, gv * v, weight * d_pixel[0], weight * d_pixel[1], weight * d_pixel[2]
            _add_moments(moments, splat, terms)
            position += _BATCH


@triton.jit
def _fold(even: Block, odd: Block, axis: tl.constexpr) -> Block:
    """Sum two arrays along an axis of two, and lay the sums side by side along it."""
    is_odd = (tl.reshape(tl.arange(0, 32), [1, 2, 2, 2, 2, 2]) >> (5 - axis)) % 2 == 1
    return tl.where(is_odd, tl.sum(odd, axis, keep_dims=True), tl.sum(even, axis, keep_dims=True))


@triton.jit
def _by_lane(values: Block) -> Block:
    """Add a thread's two pixels, and give each bit of its number an axis."""
    return tl.reshape(tl.sum(tl.reshape(values, [_BATCH, 2, 32]), 1), [_BATCH, 2, 2, 2, 2, 2])


@triton.jit
def _pair(terms: tl.tuple, first: tl.constexpr) -> Block:
    return _fold(_by_lane(terms[first]), _by_lane(terms[first + 1]), 5)


@triton.jit
def _add_moments(moments: Block, splat: Block, terms: tl.tuple) -> None:
    """Sum nine terms over the pixels. Folded together, they take 20 exchanges between threads and not 45."""
    eight = _fold(_fold(_pair(terms, 0), _pair(terms, 2), 4), _fold(_pair(terms, 4), _pair(terms, 6), 4), 3)
    ninth = tl.sum(tl.sum(tl.sum(_by_lane(terms[8]), 5, keep_dims=True), 4, keep_dims=True), 3, keep_dims=True)
    sums, which = (
        tl.reshape(tl.sum(_fold(eight, tl.broadcast_to(ninth, eight.shape), 2), 1), [_BATCH, MOMENTS]),
        tl.arange(0, MOMENTS)[None, :],
    )
    tl.atomic_add(moments + splat.to(tl.int64) * MOMENTS + which, sums, (which < 9) & (sums != 0), sem="relaxed")
