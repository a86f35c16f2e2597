"""Lists of the splats in each tile, and their order in depth."""

import numpy as np
from numba import prange

from splatar.render.cpu import layout, machine
from splatar.render.cpu.layout import CHUNK, SPAN, Entries, Slots, View
from splatar.render.cpu.machine import bit_length, claim, inline, stack_array
from splatar.render.threads import kernel

_DIGIT = 11  # most bits in one pass of the radix sort
_BUCKETS = 1 << _DIGIT
_FIRST_COLUMN = 0x0101010101010101  # one block in each of a tile's rows


@kernel
def lay_out(counts: np.ndarray, starts: np.ndarray) -> int:
    """Turn `counts` (chunks, tiles) into `Entries.starts`, and return the number of entries."""
    chunks, tiles = counts.shape
    ends, total = starts[chunks], 0
    ends[:] = 0
    for chunk in range(chunks):
        for tile in range(tiles):
            ends[tile] += counts[chunk, tile]
    for tile in range(tiles):
        total += ends[tile]
        ends[tile] = total
    for chunk in range(chunks - 1, -1, -1):
        for tile in range(tiles):
            starts[chunk, tile] = starts[chunk + 1, tile] - counts[chunk, tile]
    return total


@inline
def _bits(first: int, last: int, step: int) -> int:
    """Groups of `step` set bits, from group `first` to group `last` of a tile's SPAN."""
    return (2 << (min(last, SPAN - 1) + 1) * step - 1) - (1 << max(first, 0) * step)


@inline
def _bin_chunk(chunk: int, view: View, slots: Slots, entries: Entries, ends: np.ndarray) -> None:
    for tile in range(ends.shape[1]):
        ends[chunk, tile] = entries.starts[chunk, tile]
    for index in range(slots.used[chunk]):
        slot = np.uint64(chunk * CHUNK + index)
        left, right = slots.boxes[slot, 0], slots.boxes[slot, 1]
        top, bottom = slots.boxes[slot, 2], slots.boxes[slot, 3]
        key = np.float32(slots.depths[slot]).view(np.uint32)
        row, column = top // SPAN, left // SPAN
        while row <= bottom // SPAN:  # as nested ranges, LLVM would vectorise it and lose
            at = np.uint64(row * view.columns + column)
            entry = np.uint64(ends[chunk, at])
            ends[chunk, at] += 1
            rows = _bits(top - row * SPAN, bottom - row * SPAN, SPAN) & _FIRST_COLUMN
            entries.slot[entry], entries.keys[entry] = slot, key
            entries.blocks[entry] = rows * _bits(left - column * SPAN, right - column * SPAN, 1)
            wraps = column == right // SPAN
            row, column = row + wraps, left // SPAN if wraps else column + 1


@kernel(parallel=True, includes=[layout, machine])
def fill_entries(queue: np.ndarray, view: View, slots: Slots, entries: Entries, scratch: np.ndarray) -> None:
    """Write every entry but for its order. `scratch` is (chunks, tiles)."""
    for _ in prange(len(scratch)):
        chunk = claim(queue)
        while chunk < len(scratch):
            _bin_chunk(chunk, view, slots, entries, scratch)
            chunk = claim(queue)


@inline
def sort_tile(entries: Entries, first: int, end: int, scratch: np.ndarray) -> None:
    """Order a tile's entries with a stable radix sort, on only the bits in which they differ."""
    keys, span = entries.keys, range(np.uint64(first), np.uint64(end))
    nearest = farthest = keys[first]
    for entry in span:
        nearest, farthest = min(nearest, keys[entry]), max(farthest, keys[entry])
    bits = bit_length(farthest - nearest)
    widest = min(max(bit_length(end - first), 4), _DIGIT)  # about as many buckets as entries
    passes = (bits + widest - 1) // widest
    width = (bits + passes - 1) // max(passes, 1)
    source, target = (scratch, entries.order) if passes % 2 else (entries.order, scratch)
    for entry in span:
        source[entry] = entry
    buckets, digit = stack_array(_BUCKETS, np.uint32), np.uint32((1 << width) - 1)
    for done in range(passes):
        shift = np.uint32(done * width)
        for bucket in range(1 << width):
            buckets[bucket] = 0
        for entry in span:
            buckets[(keys[entry] - nearest) >> shift & digit] += 1
        total = first
        for bucket in range(1 << width):
            buckets[bucket], total = total, total + buckets[bucket]
        for position in span:
            entry = source[position]
            at = (keys[entry] - nearest) >> shift & digit
            target[buckets[at]] = entry
            buckets[at] += 1
        source, target = target, source
