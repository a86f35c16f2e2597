"""The three ways to give a splat's shape, as 1, 7 or 9 numbers (see `splats.py`).

A shape comes as the first numbers of a 3x3 matrix, row by row, and so does its gradient.
"""

from numpy import sqrt

from splatar.render.formulas.vectors import Matrix, Number, Triple, apply, cross, dot, mix, times, transpose


def _rotation(shape: Matrix) -> tuple[Matrix, Number, Triple, Number]:
    """The rotation matrix, the unit quaternion's w and xyz, and 1 / the given one's length."""
    w, v = shape[0][0], (shape[0][1], shape[0][2], shape[1][0])
    inverse = 1 / sqrt(w * w + dot(v, v))
    w, x, y, z = w * inverse, v[0] * inverse, v[1] * inverse, v[2] * inverse
    rows = (
        (1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)),
        (2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)),
        (2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)),
    )
    return rows, w, (x, y, z), inverse


def axes_of(shape: Matrix, numbers: Number) -> Matrix:
    """The matrix whose columns are the splat's axes. The numbers beyond `numbers` must be zero."""
    axes = shape
    if numbers == 1:
        scale, zero = shape[0][0], shape[0][1]
        axes = (scale, zero, zero), (zero, scale, zero), (zero, zero, scale)
    elif numbers == 7:
        rows, scales = _rotation(shape)[0], (shape[1][1], shape[1][2], shape[2][0])
        axes = times(rows[0], scales), times(rows[1], scales), times(rows[2], scales)
    return axes


def shape_gradient(shape: Matrix, numbers: Number, d_axes: Matrix) -> Matrix:
    d_shape = d_axes
    if numbers == 1:
        d_shape = (d_axes[0][0] + d_axes[1][1] + d_axes[2][2], shape[0][1], shape[0][2]), shape[1], shape[2]
    elif numbers == 7:
        rows, w, v, inverse = _rotation(shape)
        a, b, c = transpose(rows)
        d_a, d_b, d_c = transpose(d_axes)
        # The gradient in a small turn about the world's axes is a torque; q's is 2 (0, torque) q.
        torques = transpose((cross(a, d_a), cross(b, d_b), cross(c, d_c)))
        torque = apply(torques, (shape[1][1], shape[1][2], shape[2][0]))
        d_v = mix(2 * inverse * w, torque, 2 * inverse, cross(torque, v))
        d_shape = (
            (-2 * inverse * dot(torque, v), d_v[0], d_v[1]),
            (d_v[2], dot(a, d_a), dot(b, d_b)),
            (dot(c, d_c), shape[2][1], shape[2][2]),
        )
    return d_shape
