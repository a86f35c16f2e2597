"""Three-vectors and matrices as tuples."""

from typing import Any

import numpy as np

Number = Any
Triple = tuple[Number, Number, Number]
Matrix = tuple[Triple, Triple, Triple]  # rows

where: Any = np.where


def clamp(x: Number, low: Number, high: Number) -> Number:
    """NaN gives `low`."""
    return where(x > low, where(x < high, x, high), low)


def dot(a: Triple, b: Triple) -> Number:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def times(a: Triple, b: Triple) -> Triple:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


def scaled(s: Number, a: Triple) -> Triple:
    return s * a[0], s * a[1], s * a[2]


def cross(a: Triple, b: Triple) -> Triple:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


def mix(s: Number, a: Triple, t: Number, b: Triple) -> Triple:
    return s * a[0] + t * b[0], s * a[1] + t * b[1], s * a[2] + t * b[2]


def apply(matrix: Matrix, a: Triple) -> Triple:
    return dot(matrix[0], a), dot(matrix[1], a), dot(matrix[2], a)


def transpose(matrix: Matrix) -> Matrix:
    a, b, c = matrix
    return (a[0], b[0], c[0]), (a[1], b[1], c[1]), (a[2], b[2], c[2])
