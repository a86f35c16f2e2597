"""Which pixels a triangle covers, in homogeneous pixel coordinates p = K x (Olano and Greer, 1997).

The weight of corner i at pixel q = (u, v, 1) is proportional to (p_j x p_k) . q, which is
perspective-correct and holds for corners behind the camera, so nothing has to be clipped. Compiled
without fused operations, two faces get exactly opposite values on the edge that they share.
"""

from splatar.render.conventions import NEAR
from splatar.render.formulas.vectors import Matrix, Number, Triple, clamp, cross, dot, scaled, where

SLACK = 1e-9  # in barycentric units: rounding must not open a hole at a shared edge or corner


def _span(low: Number, high: Number, a: Number, a_z: Number, b: Number, b_z: Number) -> tuple[Number, Number]:
    """Widen a range of x or y by corner a, and by where the edge to corner b crosses the near plane."""
    visible, corner = a_z >= NEAR, a / a_z
    crosses, crossing = visible != (b_z >= NEAR), (a - (a_z - NEAR) / (b_z - a_z) * (b - a)) / NEAR
    low, high = where(visible & (corner < low), corner, low), where(visible & (corner > high), corner, high)
    return where(crosses & (crossing < low), crossing, low), where(crosses & (crossing > high), crossing, high)


def pixel_range(x: Triple, z: Triple, size: Number) -> tuple[Number, Number]:
    """Truncated, the first and one past the last column (or row) of a face's part beyond the near plane."""
    low, high = _span(size + 0 * x[0], 0 * x[0], x[0], z[0], x[1], z[1])
    low, high = _span(low, high, x[1], z[1], x[2], z[2])
    low, high = _span(low, high, x[2], z[2], x[0], z[0])
    low = clamp(low + 0.499, 0.0, size)
    return low, clamp(high + 0.501, low, size)


def edge_planes(a: Triple, b: Triple, c: Triple) -> tuple[Matrix, Number]:
    """A plane for each corner, positive inside the face whichever way it is wound, and their common scale."""
    volume = dot(cross(b, c), a)
    side = where(volume > 0, 1.0, where(volume < 0, -1.0, 0.0))
    planes = scaled(side, cross(b, c)), scaled(side, cross(c, a)), scaled(side, cross(a, b))
    return planes, side * volume


def coverage(planes: Matrix, scale: Number, u: Number, v: Number) -> tuple[Number, Triple, Number]:
    """Whether the face shows at the pixel centre (u, v), and its corners' weights and its depth there."""
    a = planes[0][0] * u + planes[0][1] * v + planes[0][2]
    b = planes[1][0] * u + planes[1][1] * v + planes[1][2]
    c = planes[2][0] * u + planes[2][1] * v + planes[2][2]
    total = a + b + c
    least, inverse = total * -SLACK, 1 / total
    inside = (total > 0) & (a >= least) & (b >= least) & (c >= least) & (scale >= total * NEAR)
    return inside, scaled(inverse, (a, b, c)), scale * inverse
