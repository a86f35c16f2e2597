"""Skinned meshes that are cut out of the body, smoothed and moved outwards: clothes and hair."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.spatial import ConvexHull
from torch import Tensor

from splatar.geometry.meshes import adjacency, row_normalized, vertex_normals


@dataclass(frozen=True)
class Layer:
    vertices: Tensor  # (V, 3) in the bind pose
    faces: Tensor  # (F, 3)
    weights: Tensor  # (V, B)
    place: Tensor  # (V, 3) the same point on the mean body, so that one painting fits every shape
    marks: Tensor  # (V, 3) for the layer's painter; a cut layer's first is metres from the cut

    @property
    def normals(self) -> Tensor:
        return vertex_normals(self.vertices, self.faces)

    def mixed(self, mix: sparse.csr_array, faces: np.ndarray) -> "Layer":
        """A new mesh whose vertices are (V', V) mixes of these."""
        vertices, weights, place, marks = (
            apply(mix, values) for values in (self.vertices, self.weights, self.place, self.marks)
        )
        return Layer(vertices, torch.from_numpy(faces), weights, place, marks)

    def raised(self, heights: Tensor) -> "Layer":
        return replace(self, vertices=self.vertices + heights[:, None] * self.normals)


def apply(matrix: sparse.csr_array, values: Tensor) -> Tensor:
    return torch.from_numpy(matrix @ values.numpy()).float()


def averaging(faces: Tensor, vertex_count: int) -> sparse.csr_array:
    """(V, V): the mean over each vertex's neighbours."""
    return row_normalized(adjacency(faces.numpy(), vertex_count))


def cut(layer: Layer, inside: Tensor) -> Layer:
    """The part where the (V,) field `inside` is positive. Vertices just outside slide onto its zero line."""
    field = inside.numpy()
    faces = layer.faces.numpy()[(field[layer.faces.numpy()] > 0).any(1)]
    outer, inner = adjacency(faces, len(field)).nonzero()
    crossing = (field[outer] <= 0) & (field[inner] > 0)
    outer, inner = outer[crossing], inner[crossing]
    shares = field[outer] / (field[outer] - field[inner])
    stay = np.flatnonzero(field > 0)
    entries = np.r_[np.ones(len(stay)), shares, 1 - shares], (np.r_[stay, outer, outer], np.r_[stay, inner, outer])
    mix = row_normalized(sparse.csr_array(entries, shape=(len(field), len(field))))
    kept = np.unique(faces)
    marked = replace(layer, marks=torch.cat([inside[:, None], layer.marks[:, 1:]], 1))
    return marked.mixed(mix[kept], np.searchsorted(kept, faces))


def subdivided(layer: Layer) -> Layer:
    """Split each triangle in four, then round off the creases. Open edges stay where they are."""
    faces, count = layer.faces.numpy(), len(layer.vertices)
    sides = np.sort(np.stack([faces, np.roll(faces, -1, 1)], -1).reshape(-1, 2))
    edges, middles, uses = np.unique(sides, axis=0, return_inverse=True, return_counts=True)
    corners = np.hstack([faces, middles.reshape(-1, 3) + count])
    faces = corners[:, [[0, 3, 5], [1, 4, 3], [2, 5, 4], [3, 4, 5]]].reshape(-1, 3)
    ends = np.vstack([np.arange(count)[:, None].repeat(2, 1), edges])
    split = sparse.csr_array((np.full(ends.size, 0.5), (np.arange(len(ends)).repeat(2), ends.ravel())))
    relax = np.full(len(ends), 0.75)
    relax[np.r_[edges[uses == 1].ravel(), count + np.flatnonzero(uses == 1)]] = 0
    rounding = sparse.diags_array(relax) @ averaging(torch.from_numpy(faces), len(ends)) + sparse.diags_array(1 - relax)
    return layer.mixed(rounding @ split, faces)


def draped(layer: Layer, clearance: Tensor, blur: float, snug: Tensor) -> Layer:
    """Stretch cloth over a closed layer, (V,) metres clear of it: over hollows, and hiding detail finer than `blur`.

    Where (V,) `snug` is 1, the cloth lies on the layer instead.
    """
    links = adjacency(layer.faces.numpy(), len(layer.vertices))
    degrees = links.sum(1) + 1e-6
    corners = layer.vertices[layer.faces]
    areas = torch.linalg.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]).norm(dim=1)
    mass = np.bincount(layer.faces.flatten(), areas.repeat_interleave(3), len(degrees)) + 1e-12
    solver = splu(sparse.csc_array(sparse.diags_array(mass + blur**2 * degrees) - blur**2 * links))

    def blurred(values: Tensor) -> Tensor:
        return torch.from_numpy(solver.solve(mass[:, None] * values.numpy())).float()

    smooth = replace(layer, vertices=blurred(layer.vertices))
    normals, cloth = smooth.normals, smooth.vertices
    floor = clearance + blurred(((layer.vertices - cloth) * normals).sum(1, keepdim=True))[:, 0]
    for _ in range(16):
        heights = ((blurred(cloth) - smooth.vertices) * normals).sum(1).clamp(floor, floor + 0.014)
        cloth = smooth.vertices + heights[:, None] * normals
    cloth = torch.lerp(blurred(cloth), layer.vertices + 0.004 * layer.normals, snug[:, None])
    # Blurring slides vertices along the surface. Their places follow, so that prints and hems stay straight.
    return replace(layer, vertices=cloth, place=layer.place + cloth - layer.vertices)


def sphere(rings: int) -> tuple[Tensor, Tensor]:
    """Unit directions (V, 3) and faces (F, 3) of an evenly covered sphere with about rings squared points."""
    index = torch.arange(rings**2) + 0.5
    y, angle = 1 - 2 * index / len(index), index * torch.pi * (3 - 5**0.5)
    points = torch.stack([(1 - y * y).sqrt() * angle.cos(), y, (1 - y * y).sqrt() * angle.sin()], 1)
    faces = torch.from_numpy(ConvexHull(points.numpy()).simplices).long()
    return points, torch.where(torch.linalg.det(points[faces])[:, None] > 0, faces, faces.flip(1))
