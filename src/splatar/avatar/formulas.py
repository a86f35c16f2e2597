"""The mathematics that the avatar's CPU and GPU kernels share; see `render.formulas`."""

from numpy import exp2, sqrt

from splatar.render.formulas.vectors import Matrix, Number, Triple, apply, cross, dot, scaled, times, transpose, where

BACK_FACE = -0.35  # splats on surface that faces further away than this cosine are hidden by the body itself
LOG2_E = 1.4426950408889634


def _product(left: Matrix, right: Matrix) -> Matrix:
    columns = transpose(right)
    return apply(columns, left[0]), apply(columns, left[1]), apply(columns, left[2])


def carried(deformation: Matrix, gain: Triple, offset: Triple, color: Triple, axes: Matrix) -> tuple[Number, ...]:
    """The part of placing that is linear in a splat's row. With the transposed deformation it is its own gradient."""
    return apply(deformation, offset), times(gain, color), _product(deformation, axes)


def frame(u: Triple, v: Triple, inverse: Matrix) -> tuple[Triple, Matrix]:
    """The unit normal and the deformation, from the surface's two tangents and the inverse of the bind pose's frame."""
    area = cross(u, v)
    normal = scaled(1 / (sqrt(dot(area, area)) + 1e-12), area)
    return normal, _product(transpose((u, v, normal)), inverse)


def lighting(normal: Triple, point: Triple, turn: Matrix, shift: Triple) -> tuple[Number, ...]:
    """The facing cosine and the shading terms, for the view matrix [`turn` | `shift`].

    Light is tied to the camera, so every normal in view is one that training saw. All terms vanish head-on.
    """
    x, y, z = apply(turn, normal)
    turned = apply(turn, point)
    place = turned[0] + shift[0], turned[1] + shift[1], turned[2] + shift[2]
    facing = 0 - dot((x, y, z), place) / sqrt(dot(place, place) + 1e-12)
    return facing, (x, y, where(z > 0, 1 - z, 1 + z), x * x - y * y)


def gains(terms: Number, shading: Number, light: Number, exposure: Triple) -> Triple:
    """The factors on red, green and blue. `terms` and `shading` have four numbers; all but `terms` are logs."""
    grey = light + terms[0] * shading[0] + terms[1] * shading[1] + terms[2] * shading[2] + terms[3] * shading[3]
    return exp2((grey + exposure[0]) * LOG2_E), exp2((grey + exposure[1]) * LOG2_E), exp2((grey + exposure[2]) * LOG2_E)
