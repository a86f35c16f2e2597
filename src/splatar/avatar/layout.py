"""Where an avatar's splats start: at the vertices of the subdivided body mesh, in two layers.

Splats that overlap enough to be opaque also hide each other, so that their pattern slides with the view. Here small
ones that barely overlap carry the detail, and a coarser layer just beneath them closes the gaps.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from splatar.avatar.binding import Binding
from splatar.avatar.rows import AXES, OFFSET, OPACITY, WIDTH
from splatar.body.model import BodyModel
from splatar.body.parts import by_part
from splatar.geometry.meshes import adjacency, row_normalized, vertex_areas, vertex_normals
from splatar.geometry.subdivision import Subdivision, subdivide

_LONGEST_EDGE = 1.6  # in spacings; halving leaves edges of about one spacing on average
_TOP_WIDTH, _UNDERLAY_WIDTH = 0.55, 1.0  # a splat's standard deviation, in those of its neighbours' positions
_UNDERLAY_SPACING = 2.5  # in the top layer's
_THICKNESS = 0.2  # of a splat's width
# Metres. Splats are sorted by their centres, so an eyeball must lie well behind the lid that slides over it.
_SUNK = {"eyes": 0.0015, "eye_cavity": 0.001}
# Metres. The underlay must not come out on the other side of a thin part.
_DEEPEST = {"head": 0.004, "face": 0.003, "hands": 0.002, "ears": 0.001, "lids": 0.0003, "interior": 0.0003}


@dataclass(frozen=True)
class SplatLayout:
    binding: Binding
    rows: Tensor  # (N, 16), still black
    sizes: Tensor  # (N,) metres
    neighbours: sparse.csr_array  # (N, N), each row summing to one


def lay_out_splats(body: BodyModel, spacing: Tensor, max_splats: int) -> SplatLayout:
    """Splats `spacing` (V,) metres apart, or as much further as `max_splats` demands, but on every base vertex."""
    vertices, faces, longest = body.template.numpy(), body.faces.numpy(), _LONGEST_EDGE * spacing.numpy()
    # Start near the limit: the mesh that a close-up asks for would not fit in memory.
    longest *= max(1, float((vertex_areas(body.template, body.faces) / spacing**2).sum()) / max_splats) ** 0.5
    while True:
        meshes = [subdivide(vertices, faces, factor * longest) for factor in (1, _UNDERLAY_SPACING)]
        count = sum(mesh.interpolation.shape[0] for mesh in meshes)
        if count <= max(max_splats, 2 * len(vertices)):
            break
        longest = longest * max(1.03, (count / max_splats) ** 0.5)
    sunk, deepest = by_part(body, 0, _SUNK), by_part(body, 0.02, _DEEPEST)
    layers = (
        _layer(body, meshes[0], _TOP_WIDTH, sunk, 0 * sunk),
        _layer(body, meshes[1], _UNDERLAY_WIDTH, sunk, deepest),
    )
    # Splats of one vertex lie together in memory, as they do in the image.
    order = torch.cat([layer.binding.corners[:, 0] for layer in layers]).argsort(stable=True)
    arrays = ((layer.binding.corners, layer.binding.barycentric, layer.rows, layer.sizes) for layer in layers)
    corners, barycentric, rows, sizes = (torch.cat(pair)[order] for pair in zip(*arrays, strict=True))
    neighbours = sparse.block_diag([layer.neighbours for layer in layers], format="csr")
    return SplatLayout(Binding(corners, barycentric), rows, sizes, neighbours[order.numpy()][:, order.numpy()])


def _layer(body: BodyModel, mesh: Subdivision, width: float, sunk: Tensor, deepest: Tensor) -> SplatLayout:
    """Discs shaped like each vertex's ring of neighbours, (V,) metres `sunk`, and by their size up to `deepest`."""
    matrix = mesh.interpolation
    binding = Binding.of(matrix)

    points = matrix @ body.template.double().numpy()
    neighbours = row_normalized(adjacency(mesh.faces, len(points))).astype(np.float32)
    edges = points[neighbours.indices] - np.repeat(points, np.diff(neighbours.indptr), axis=0)
    moments = neighbours.data[:, None, None] * edges[:, :, None] * edges[:, None]
    covariance = torch.from_numpy(np.add.reduceat(moments, neighbours.indptr[:-1]))
    variance = covariance.diagonal(dim1=1, dim2=2).sum(1) / 2
    axes = width * torch.linalg.cholesky(covariance + (_THICKNESS**2 * variance[:, None, None] + 1e-12) * torch.eye(3))

    rows, sizes = torch.zeros(len(points), WIDTH), variance.sqrt().float()
    normals = torch.from_numpy(matrix @ vertex_normals(body.template, body.faces).numpy())
    depths = sunk[binding.corners[:, 0]] + sizes.minimum(deepest[binding.corners[:, 0]])
    rows[:, OFFSET], rows[:, OPACITY], rows[:, AXES] = -depths[:, None] * normals, 1, axes.flatten(1)
    return SplatLayout(binding, rows, sizes, neighbours)
