"""Batches of 16 splats: moving them, three-vectors as tuples, and the three ways to give a shape.

A batch is a scratch array that holds one vector for each of a splat's numbers.
"""

import numpy as np

from splatar.render.cpu.lanes import LANES, Lanes, full, sqrt
from splatar.render.cpu.layout import Splats
from splatar.render.cpu.machine import inline, prefetch
from splatar.render.cpu.memory import flip, load, load_part, store, store_part

_AHEAD = 128  # splats between asking for a shape and using it

Triple = tuple[Lanes, Lanes, Lanes]
Matrix = tuple[Triple, Triple, Triple]  # rows

# Where a batch holds what. Both the splats and their gradients are laid out like this.
MEAN, OPACITY, COLOR, SHAPE, BATCH = 0, 3 * LANES, 4 * LANES, 7 * LANES, 16 * LANES


@inline
def gather(splats: Splats, source: np.ndarray, first: int, count: int, batch: np.ndarray) -> None:
    """Fill a batch from `count` slots, and any lanes beyond them with the last slot again."""
    for lane in range(LANES):
        splat = source[np.uint64(first + min(lane, count - 1))]
        prefetch(splats.shapes, (splat + _AHEAD) * splats.shapes.shape[1])
        row = load_part(splats.means, 3 * splat, full(0), 0, 3)
        row = load_part(splats.opacities, splat, row, 3, 1)
        row = load_part(splats.colors, 3 * splat, row, 4, 3)
        if splats.shapes.shape[1] == 1:
            row = load_part(splats.shapes, splat, row, 7, 1)
        elif splats.shapes.shape[1] == 7:
            row = load_part(splats.shapes, 7 * splat, row, 7, 7)
        else:
            row = load_part(splats.shapes, 9 * splat, row, 7, 9)
        store(batch, lane * LANES, row)
    flip(batch, 0)


@inline
def scatter(splats: Splats, source: np.ndarray, first: int, count: int, batch: np.ndarray) -> None:
    """The opposite of `gather`."""
    flip(batch, 0)
    for lane in range(count):
        splat, row = source[np.uint64(first + lane)], load(batch, lane * LANES)
        store_part(splats.means, 3 * splat, row, 0, 3)
        store_part(splats.opacities, splat, row, 3, 1)
        store_part(splats.colors, 3 * splat, row, 4, 3)
        if splats.shapes.shape[1] == 1:
            store_part(splats.shapes, splat, row, 7, 1)
        elif splats.shapes.shape[1] == 7:
            store_part(splats.shapes, 7 * splat, row, 7, 7)
        else:
            store_part(splats.shapes, 9 * splat, row, 7, 9)


@inline
def load3(batch: np.ndarray, offset: int) -> Triple:
    return load(batch, offset), load(batch, offset + LANES), load(batch, offset + 2 * LANES)


@inline
def store3(batch: np.ndarray, offset: int, a: Triple) -> None:
    store(batch, offset, a[0])
    store(batch, offset + LANES, a[1])
    store(batch, offset + 2 * LANES, a[2])


@inline
def dot(a: Triple, b: Triple) -> Lanes:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def times(a: Triple, b: Triple) -> Triple:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@inline
def cross(a: Triple, b: Triple) -> Triple:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def mix(s: Lanes, a: Triple, t: Lanes, b: Triple) -> Triple:
    return s * a[0] + t * b[0], s * a[1] + t * b[1], s * a[2] + t * b[2]


@inline
def apply(matrix: Matrix, a: Triple) -> Triple:
    return dot(matrix[0], a), dot(matrix[1], a), dot(matrix[2], a)


@inline
def transpose(matrix: Matrix) -> Matrix:
    a, b, c = matrix
    return (a[0], b[0], c[0]), (a[1], b[1], c[1]), (a[2], b[2], c[2])


@inline
def _rotation(batch: np.ndarray) -> tuple[Matrix, Lanes, Triple, Lanes]:
    """The rotation matrix, the unit quaternion's w and xyz, and 1 / the given one's length."""
    w, v = load(batch, SHAPE), load3(batch, SHAPE + LANES)
    inverse = 1 / sqrt(w * w + dot(v, v))
    w, x, y, z = w * inverse, v[0] * inverse, v[1] * inverse, v[2] * inverse
    rows = (
        (1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)),
        (2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)),
        (2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)),
    )
    return rows, w, (x, y, z), inverse


@inline
def load_axes(batch: np.ndarray, numbers: int) -> Matrix:
    """The matrix whose columns are the axes, from a shape of 1, 7 or 9 numbers."""
    if numbers == 1:
        scale, zero = load(batch, SHAPE), full(0)
        return (scale, zero, zero), (zero, scale, zero), (zero, zero, scale)
    if numbers == 7:
        rows, scales = _rotation(batch)[0], load3(batch, SHAPE + 4 * LANES)
        return times(rows[0], scales), times(rows[1], scales), times(rows[2], scales)
    return load3(batch, SHAPE), load3(batch, SHAPE + 3 * LANES), load3(batch, SHAPE + 6 * LANES)


@inline
def store_shape_gradient(batch: np.ndarray, numbers: int, d_axes: Matrix) -> None:
    """Replace the batch's shapes by their gradient, given that of `load_axes`."""
    if numbers == 1:
        store(batch, SHAPE, d_axes[0][0] + d_axes[1][1] + d_axes[2][2])
    elif numbers == 7:
        rows, w, v, inverse = _rotation(batch)
        (a, b, c), (d_a, d_b, d_c) = transpose(rows), transpose(d_axes)
        s = load3(batch, SHAPE + 4 * LANES)
        store3(batch, SHAPE + 4 * LANES, (dot(a, d_a), dot(b, d_b), dot(c, d_c)))
        # The gradient in a small turn about the world's axes is a torque; q's is 2 (0, torque) q.
        torque = apply(transpose((cross(a, d_a), cross(b, d_b), cross(c, d_c))), s)
        store(batch, SHAPE, -2 * inverse * dot(torque, v))
        store3(batch, SHAPE + LANES, mix(2 * inverse * w, torque, 2 * inverse, cross(torque, v)))
    else:
        store3(batch, SHAPE, d_axes[0])
        store3(batch, SHAPE + 3 * LANES, d_axes[1])
        store3(batch, SHAPE + 6 * LANES, d_axes[2])
