"""Splitting a mesh's long edges."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class Subdivision:
    """A finer mesh on the same surface. Its first vertices are the base mesh's."""

    interpolation: sparse.csr_array  # (N, V) barycentric: at most three entries in a row
    faces: np.ndarray  # (F, 3)


def subdivide(vertices: np.ndarray, faces: np.ndarray, longest: np.ndarray) -> Subdivision:
    """Halve edges until none is longer than the mean of the (V,) `longest` at its ends. No cracks open."""
    interpolation = sparse.eye_array(len(vertices), format="csr", dtype=np.float32)
    points = np.column_stack([vertices, longest])
    while True:
        following = np.roll(faces, -1, axis=1)
        lengths = np.linalg.norm(points[faces, :3] - points[following, :3], axis=-1)
        long = 2 * lengths > points[faces, 3] + points[following, 3]
        if not long.any():
            return Subdivision(interpolation, faces)
        keys = np.minimum(faces, following) * len(points) + np.maximum(faces, following)
        edges, ranks = np.unique(keys[long], return_inverse=True)
        midpoints = np.full(faces.shape, -1)
        midpoints[long] = len(points) + ranks
        starts, ends = np.divmod(edges, len(points))
        points = np.concatenate([points, (points[starts] + points[ends]) / 2])
        interpolation = sparse.vstack([interpolation, (interpolation[starts] + interpolation[ends]) / 2], format="csr")
        faces = _bisect(faces, midpoints, lengths * long)


def _bisect(faces: np.ndarray, midpoints: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Cut each face at the (F, 3) midpoints of its edges that have one, the longest edge first."""
    finished = []
    while len(faces):
        whole = (midpoints < 0).all(1)
        finished.append(faces[whole])
        order = (lengths[~whole].argmax(1)[:, None] + np.arange(3)) % 3
        (a, b, c), (ab, bc, ca), (_, bc_length, ca_length) = (
            np.take_along_axis(values[~whole], order, 1).T for values in (faces, midpoints, lengths)
        )
        none, zero = np.full(len(a), -1), np.zeros(len(a))
        faces = np.block([[a, ab], [ab, b], [c, c]]).T
        midpoints = np.block([[none, none], [none, bc], [ca, none]]).T
        lengths = np.block([[zero, zero], [zero, bc_length], [ca_length, zero]]).T
    return np.concatenate(finished)
