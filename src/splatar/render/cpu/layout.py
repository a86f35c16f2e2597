"""The data that the passes exchange.

Splats are projected in chunks of fixed size. Those that can be seen get consecutive slots
from the start of their chunk. The image is cut into tiles of 8x8 blocks; a block is 4x4 pixels, one
vector. An entry is one splat in one tile, and an int64 has one bit for each of a tile's blocks.
Every sum has a fixed order, by tile or by chunk, so the number of threads changes nothing.
"""

from typing import NamedTuple

import numpy as np

CHUNK = 2048  # splats
BLOCK = 4  # pixels a side
SPAN = 8  # blocks along a tile's side
TILE = BLOCK * SPAN  # pixels a side
CHANNELS = 3

FOOTPRINT = 9  # numbers: those of `formulas/ellipses.py`, then the colour
MOMENTS = 9  # likewise, then the colour's gradient


class Splats(NamedTuple):
    """The input, or its gradient, in contiguous float32."""

    means: np.ndarray  # (N, 3)
    shapes: np.ndarray  # (N, 1 | 7 | 9)
    opacities: np.ndarray  # (N,)
    colors: np.ndarray  # (N, CHANNELS)


class View(NamedTuple):
    width: int
    height: int
    columns: int  # tiles in a row
    antialias: bool


class Slots(NamedTuple):
    used: np.ndarray  # (chunks,) int64: how many slots each chunk filled
    source: np.ndarray  # (N,) uint32: the splat in each slot
    footprints: np.ndarray  # (N, FOOTPRINT) float32
    depths: np.ndarray  # (N,) float32, positive
    boxes: np.ndarray  # (N, 4) int16: first and last column, first and last row of blocks


class Entries(NamedTuple):
    """Grouped by tile, and within a tile by slot."""

    starts: np.ndarray  # (chunks + 1, tiles) int64: where each chunk's entries begin in each tile
    slot: np.ndarray  # (E,) uint32
    keys: np.ndarray  # (E,) uint32: the depth's bits, which sort as the depth does
    blocks: np.ndarray  # (E,) int64: the blocks in its box; after blending, those that it changed
    order: np.ndarray  # (E,) uint32: each tile's entries, front to back
    tiles: np.ndarray  # (tiles,) int64: in the order in which threads take them
