"""What may move when a head is exaggerated, and what must move together."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree

from splatar.body.model import BodyModel
from splatar.body.parts import interior
from splatar.caricature.poisson import Poisson, Surface
from splatar.formats.landmarks import LANDMARK
from splatar.geometry.meshes import adjacency, row_normalized

# MediaPipe's face points. Lengths in this file are in distances between the eyes, about 63 mm.
_EYE_RIMS = (
    (33, 246, 161, 160, 159, 158, 157, 173, 133, 155, 154, 153, 145, 144, 163, 7),
    (263, 466, 388, 387, 386, 385, 384, 398, 362, 382, 381, 380, 374, 373, 390, 249),
)
_UPPER_LIP = (191, 80, 81, 82, 13, 312, 311, 310, 415)
_LOWER_LIP = (95, 88, 178, 87, 14, 317, 402, 318, 324)
_LID_REACH = 0.07
_LIP_STIFFNESS = 10.0
_FADE = 0.5  # above the neck
_EYE_FADE = 0.25
_FOLLOWED = 24  # skin vertices, by each vertex of the teeth and tongue


@dataclass(frozen=True)
class Head:
    body: BodyModel

    @cached_property
    def surface(self) -> Surface:
        return Surface(self.body.template.double().numpy(), self.body.faces.numpy())

    @cached_property
    def unit(self) -> float:
        right, left = ((self._points(rim) @ self.surface.vertices).mean(0) for rim in _EYE_RIMS)
        return float(np.linalg.norm(left - right))

    @cached_property
    def size(self) -> float:
        """The diagonal of the head's box."""
        return float(np.linalg.norm(np.ptp(self.surface.vertices[self.region("head")], axis=0)))

    @cached_property
    def movable(self) -> np.ndarray:
        """(V,) head and neck."""
        return self.region("head") | self.region("neck")

    @cached_property
    def shaping(self) -> np.ndarray:
        """(V,) how far the surface is exaggerated: less and less towards the neck, which only bends."""
        return self.pliable * smooth_step(self.distances(~self.region("head")) / _FADE)

    @cached_property
    def pliable(self) -> np.ndarray:
        """(V,) the head's outer skin, less and less towards the eyes. Lids that grew round a rigid eye would buckle."""
        outer = self._skin & self.region("head") & ~interior(self.body).numpy()
        return outer * smooth_step(self.distances(np.any(self._eyes, axis=0)) / _EYE_FADE)

    def region(self, name: str) -> np.ndarray:
        return self.body.regions[name].numpy()

    def distances(self, seeds: np.ndarray) -> np.ndarray:
        """(V,) along the surface, from the nearest of the (V,) `seeds`."""
        return dijkstra(self._graph, indices=np.flatnonzero(seeds), min_only=True) / self.unit

    def at(self, points: Sequence[int]) -> np.ndarray:
        """(V,) the vertices that carry these face points."""
        return np.isin(np.arange(len(self._skin)), self._points(points).argmax(1)) & self._skin

    def equation(self, free: np.ndarray) -> Poisson:
        """For the (V,) `free` part of the skin.

        Expressions are offsets, so an eye still closes if it moves in one piece with its lids, and the lips still meet
        if they move alike where they touch.
        """
        unknowns = np.where(free & self._skin & self.movable, np.arange(len(free)), -1)
        for eye in self._eyes:
            on_skin = unknowns[eye & self._skin]
            unknowns[eye] = on_skin.max() if (on_skin >= 0).all() else -1
        return Poisson(self.surface, unknowns, _LIP_STIFFNESS * (self._points(_UPPER_LIP) - self._points(_LOWER_LIP)))

    def with_followers(self, displacement: np.ndarray) -> np.ndarray:
        """The (V, 3) displacement, with teeth and tongue moving as the skin round them does."""
        loose, leading = ~self._skin & ~np.any(self._eyes, axis=0) & self.movable, self._skin & self.movable
        vertices, whole = self.surface.vertices, displacement.copy()
        if loose.any():
            distances, nearest = KDTree(vertices[leading]).query(vertices[loose], _FOLLOWED)
            weights = (distances[..., None] / self.unit + 0.02) ** -2
            whole[loose] = (weights * displacement[leading][nearest]).sum(1) / weights.sum(1)
        return whole

    @cached_property
    def _graph(self) -> sparse.csr_array:
        graph, vertices = adjacency(self.surface.faces, len(self.surface.vertices)).tocoo(), self.surface.vertices
        lengths = np.linalg.norm(vertices[graph.row] - vertices[graph.col], axis=1) + 1e-12
        return sparse.csr_array((lengths, graph.coords), graph.shape)

    @cached_property
    def _skin(self) -> np.ndarray:
        parts = connected_components(self._graph)[1]
        return parts == np.bincount(parts).argmax()

    @cached_property
    def _eyes(self) -> list[np.ndarray]:
        """(V,) for each side: the ball, its socket and the rims of the lids."""
        inside, x = self.region("eyes") | self.region("eye_cavity"), self.surface.vertices[:, 0]
        whole = inside | (self.distances(self.at(sum(_EYE_RIMS, ()))) < _LID_REACH)
        middle = x[inside].mean()
        return [whole & (x < middle), whole & (x >= middle)]

    def _points(self, points: Sequence[int]) -> sparse.csr_array:
        """(P, V): each face point as a blend of vertices."""
        marks, count = self.body.landmarks, len(self.body.template)
        rows = [LANDMARK[f"face_{point}"] for point in points]
        sources, weights = marks.sources[rows].numpy(), marks.coefficients[rows].double().numpy()
        owners, on_mesh = np.indices(sources.shape)[0], sources < count
        return row_normalized(
            sparse.csr_array((weights[on_mesh], (owners[on_mesh], sources[on_mesh])), (len(rows), count))
        )


def smooth_step(values: np.ndarray) -> np.ndarray:
    """0 up to 0, and 1 from 1 on."""
    share = np.clip(values, 0, 1)
    return share * share * (3 - 2 * share)
