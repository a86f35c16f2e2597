"""The data that the kernels exchange.

The image is cut into tiles of 8x8 pixels, one warp each. An entry is one splat in one tile. Every
array of splats has a last row that is never drawn, which loads beyond the end of a list fall back on.

`lists` (int32) starts with every splat, front to back, and goes on with each tile's own splats.
`starts` (int32) holds where each tile's list begins and where the last one ends, and then the two
ends of the range of splats that found no room in the tiles' lists. Those are the farthest, so a tile
draws its own list and then whichever of them touch it.
"""

import triton.language as tl

TILE = tl.constexpr(8)  # pixels a side
FOOTPRINT = tl.constexpr(10)  # numbers: those of `formulas/ellipses.py`, the colour, and a spare to make pairs
MOMENTS = tl.constexpr(16)  # likewise, the colour's gradient, and spares to fill two sectors of the cache
CHANNELS = tl.constexpr(3)
