"""The Poisson equation of CaricatureGS, and the curvature that weighs it. Nothing here depends on the unit of length.

The displacement D whose surface best matches the gradients of X, each face's scaled by w, solves W[1] D = W[w - 1] X,
where W[u] is the cotangent matrix with face f's share multiplied by u_f.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from splatar.geometry.meshes import adjacency, row_normalized

_STABILISER = 0.05  # the paper's epsilon, as a share of the median curvature


@dataclass(frozen=True)
class Surface:
    vertices: np.ndarray  # (V, 3) float64
    faces: np.ndarray  # (F, 3)

    @cached_property
    def _edges(self) -> np.ndarray:
        """(F, 3, 3): the edge opposite each corner, all running the same way round."""
        corners = self.vertices[self.faces]
        return np.roll(corners, 1, axis=1) - np.roll(corners, -1, axis=1)

    @cached_property
    def areas(self) -> np.ndarray:
        """(F,). Slivers count as a little larger, which bounds their cotangents."""
        areas = np.linalg.norm(np.cross(self._edges[:, 0], self._edges[:, 1]), axis=1) / 2
        return np.maximum(areas, 1e-3 * np.square(self._edges).sum((1, 2)) + 1e-9 * areas.mean())

    def stiffness(self, factors: np.ndarray | float = 1.0) -> sparse.csr_array:
        """(V, V) W[factors], positive for positive factors."""
        shares = (self._edges @ self._edges.mT) * (factors / (4 * self.areas))[:, None, None]
        rows, columns = np.broadcast_arrays(self.faces[:, :, None], self.faces[:, None, :])
        return sparse.csr_array((shares.ravel(), (rows.ravel(), columns.ravel())), shape=(len(self.vertices),) * 2)

    def to_vertices(self, values: np.ndarray) -> np.ndarray:
        """(V,) sums of (F, 3) values at the corners."""
        return np.bincount(self.faces.ravel(), np.broadcast_to(values, self.faces.shape).ravel(), len(self.vertices))

    def angle_defects(self) -> np.ndarray:
        """(V,) the Gaussian curvature integrated round each vertex; zero on a boundary."""
        before, after = np.roll(self._edges, 1, axis=1), np.roll(self._edges, -1, axis=1)
        angles = np.arctan2(np.linalg.norm(np.cross(before, after), axis=-1), -(before * after).sum(-1))
        neighbours = adjacency(self.faces, len(self.vertices)).sum(1)
        return (2 * np.pi - self.to_vertices(angles)) * (neighbours == self.to_vertices(np.ones(1))) * (neighbours > 0)

    def log_curvature(self, among: np.ndarray, smoothing: int) -> np.ndarray:
        """(F,) ln |K|, less its mean under the (F,) weights `among`. Noise cancels over `smoothing` rings first."""
        mean = row_normalized(adjacency(self.faces, len(self.vertices)) + sparse.eye_array(len(self.vertices)))
        sums = np.column_stack([self.angle_defects(), self.to_vertices(self.areas[:, None] / 3)])
        for _ in range(smoothing):
            sums = mean.T @ sums
        curvature = np.abs(sums[:, 0] / np.maximum(sums[:, 1], 1e-300))[self.faces].mean(1)
        logarithm = np.log(np.hypot(curvature, _STABILISER * np.median(curvature[among > 0])))
        return logarithm - np.average(logarithm, weights=among * self.areas)


class Poisson:
    """The equation under constraints, factored once for any number of weights."""

    def __init__(self, surface: Surface, unknowns: np.ndarray, ties: sparse.csr_array | None = None) -> None:
        """`unknowns` (V,) numbers each vertex's displacement: those that share a number move as one, and -1 is fixed.

        Each row of `ties` (T, V) is a sum of displacements that a spring holds at zero.
        """
        self.surface, free = surface, np.flatnonzero(unknowns >= 0)
        columns = np.unique(unknowns[free], return_inverse=True)[1]
        self.spread = sparse.csr_array((np.ones(len(free)), (free, columns)), (len(unknowns), columns.max() + 1))
        self.energy = surface.stiffness() if ties is None else surface.stiffness() + ties.T @ ties
        self.factors = splu(sparse.csc_array(self.spread.T @ self.energy @ self.spread))

    def following(self, factors: np.ndarray, field: np.ndarray) -> np.ndarray:
        """The (V, 3) displacement whose gradients are nearest to the (V, 3) `field`'s times the (F,) `factors`."""
        return self.spread @ self.factors.solve(self.spread.T @ (self.surface.stiffness(factors) @ field))

    def solve(self, weights: np.ndarray) -> np.ndarray:
        """The (V, 3) displacement for (F,) weights w."""
        return self.following(weights - 1, self.surface.vertices)

    def norm(self, displacement: np.ndarray) -> float:
        """The root of the integral of its squared gradient, springs included."""
        return float(np.sqrt((displacement * (self.energy @ displacement)).sum()))

    def blend_bound(self, logarithm: np.ndarray, gamma: float, share: float) -> float:
        """The paper's bound on the `norm` of `share` times the solution at `gamma`, less that at `share * gamma`.

        Its equations 18 and 31, for w = exp(gamma * logarithm), with the largest remainder of any face.
        """
        remainder = share * (1 - share) * gamma**2 / 2 * logarithm**2 * np.maximum(1, np.exp(gamma * logarithm))
        return float(remainder.max() * np.sqrt(2 * self.surface.areas[logarithm != 0].sum()))
