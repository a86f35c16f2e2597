"""Which blocks of a tile an ellipse touches. Of a large splat's box, a third are empty corners."""

import numpy as np

from splatar.render.cpu.algebra import formulas
from splatar.render.cpu.lanes import LANES, Lanes, sqrt, where
from splatar.render.cpu.layout import BLOCK, SPAN
from splatar.render.cpu.machine import inline, stack_array
from splatar.render.cpu.memory import load, store
from splatar.render.formulas.ellipses import LOG_MIN_ALPHA

# A lane for the left end of each row of blocks, and then one for its right end.
_SIDE = np.repeat(np.array([-1, 1], np.float32), SPAN)
_TOP = np.tile(np.arange(SPAN, dtype=np.float32) * BLOCK + 0.5, 2)  # the row's first pixel centre


@inline
def touched_blocks(footprint: tuple[Lanes, ...]) -> int:
    """The bits of at least the blocks that it reaches. The footprint is in the tile's coordinates."""
    p, q, r, u_origin, v_origin, level = footprint
    side, first = load(_SIDE, 0), r * load(_TOP, 0) + v_origin
    limit, skew = level - (LOG_MIN_ALPHA - 0.01), q / r
    # The outline is the circle u² + v² = limit, on which x grows with u - skew v.
    v = formulas.clamp(0 - side * skew * sqrt(limit / (1 + skew * skew)), first, first + r * (BLOCK - 1))
    u = side * sqrt(where(limit > v * v, limit - v * v, 0))
    x = (u - skew * (v - v_origin) - u_origin) / p
    ends = stack_array(LANES, np.float32)
    store(ends, 0, formulas.clamp((x - 0.49 * side) * (1 / BLOCK) + where(side > 0, 1, 0), 0.0, SPAN))
    blocks = 0
    for row in range(SPAN):
        blocks |= ((1 << int(ends[SPAN + row])) - 1 & -1 << int(ends[row])) << row * SPAN
    return blocks
