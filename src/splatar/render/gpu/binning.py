"""Each tile's list of splats. A thread has one entry, so splats of any size share the work evenly."""

import triton
import triton.language as tl

from splatar.render.gpu.algebra import Block, count_below, formulas, load3, load_footprint
from splatar.render.gpu.layout import TILE

BLOCK = tl.constexpr(512)  # entries of a program


@triton.jit
def touches(footprints: Block, splat: Block, column: Block, row: Block) -> Block:
    """False only if the splat reaches none of the tile's pixel centres."""
    x, y, p, q, r, level = load_footprint(footprints, splat)
    left, top = column * TILE + 0.5 - x, row * TILE + 0.5 - y
    right, bottom = left + (TILE - 1), top + (TILE - 1)
    # u² + v² is least on one of the two edges that face the splat's centre.
    dx, dy = formulas.clamp(0.0, left, right), formulas.clamp(0.0, top, bottom)
    along_y = formulas.clamp(0 - p * q * dx / (q * q + r * r), top, bottom)
    along_x = formulas.clamp(0 - q * dy / p, left, right)
    u, v, other_u, other_v = p * dx + q * along_y, r * along_y, p * along_x + q * dy, r * dy
    least = tl.minimum(u * u + v * v, other_u * other_u + other_v * other_v)
    return least <= level - formulas.LOG_MIN_ALPHA + 0.01


@triton.jit(do_not_specialize=["count", "capacity", "columns", "tiles"])
def make_entries(
    footprints: Block,
    boxes: Block,
    order: Block,  # (N + 1,) int64: the splats, front to back
    ends: Block,  # (N + 1,) int64: the running sum of their areas
    count: Block,
    capacity: Block,
    columns: Block,
    tiles: Block,
    keys: Block,  # (capacity,) each entry's tile, or `tiles` if it is not used
    owners: Block,  # (capacity,) int32: each entry's splat
    starts: Block,
    needed: Block,  # (1,) int64: raised to the number of entries
) -> None:
    total = tl.load(ends + count)
    if tl.program_id(0) == 0:
        tl.store(starts + tiles + 1, count_below(ends, count, capacity + 1))
        tl.store(starts + tiles + 2, tl.where(total > capacity, count_below(ends, count, total) + 1, 0))
        tl.atomic_max(needed, total, sem="relaxed")
    entry = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    key = tl.zeros([BLOCK], tl.int32) + tiles
    if tl.program_id(0) * BLOCK < total:
        rank = count_below(ends, count, entry + 1)
        listed = (entry < total) & (tl.load(ends + rank) <= capacity)  # with all of its entries, or none
        splat = tl.load(order + rank, listed, count)
        column, row, span = load3(boxes + 3 * splat, listed)
        place, span = entry - tl.load(ends + rank - 1, rank > 0, 0).to(tl.int32), tl.maximum(span, 1)
        column, row = column + place % span, row + place // span
        key = tl.where(listed & touches(footprints, splat, column, row), row * columns + column, key)
        tl.store(owners + entry, splat, listed)
    tl.store(keys + entry, key, entry < capacity)


@triton.jit(do_not_specialize=["count", "capacity", "tiles"])
def make_lists(
    order: Block,
    keys: Block,  # sorted, stably
    sources: Block,  # (capacity,) int64: where each was before the sort
    owners: Block,
    count: Block,
    capacity: Block,
    tiles: Block,
    lists: Block,  # (N + capacity,)
    starts: Block,  # (tiles + 3,)
) -> None:
    first = tl.program_id(0) * BLOCK
    index = first + tl.arange(0, BLOCK)
    tl.store(lists + index, tl.load(order + index, index < count), index < count)
    used = tl.load(keys + index, index < capacity, tiles) < tiles
    tl.store(lists + count + index, tl.load(owners + tl.load(sources + index, used, 0), used), used)
    if first <= tiles:
        tl.store(starts + index, count + count_below(keys, capacity, index), index <= tiles)
