"""Where an avatar's splats start: at the vertices of the subdivided body mesh."""

import os
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from splatar.avatar.binding import Binding
from splatar.avatar.rows import AXES, OFFSET, OPACITY, WIDTH
from splatar.body.model import BodyModel
from splatar.body.parts import by_part
from splatar.geometry.meshes import adjacency, row_normalized, vertex_normals
from splatar.geometry.subdivision import Subdivision, subdivide

X = lambda k, d: float(os.environ.get(k, d))
_LONGEST_EDGE = 1.6  # in spacings; halving leaves edges of about one spacing on average
_WIDTH = X("WIDTH", 0.55)  # a splat's standard deviation, in those of its neighbours' positions
_THICKNESS = 0.2  # of its width
_UNDERLAY_SPACING, _UNDERLAY_WIDTH, _UNDERLAY_DEPTH = X("US", 2.5), X("UW", 1.0), X("UD", 1.0)


@dataclass(frozen=True)
class SplatLayout:
    binding: Binding
    rows: Tensor  # (N, 16), still black
    sizes: Tensor  # (N,) metres
    neighbours: sparse.csr_array  # (N, N), each row summing to one


def lay_out_splats(body: BodyModel, spacing: Tensor, max_splats: int) -> SplatLayout:
    """Splats `spacing` (V,) metres apart, or as much further as `max_splats` demands."""
    vertices, faces, longest = body.template.numpy(), body.faces.numpy(), _LONGEST_EDGE * spacing.numpy()
    while True:
        layers = [subdivide(vertices, faces, longest)]
        if X("UNDER", 1):
            layers.append(subdivide(vertices, faces, _UNDERLAY_SPACING * longest))
        count = sum(layer.interpolation.shape[0] for layer in layers)
        if count <= max(max_splats, len(layers) * len(vertices)):
            break
        longest = longest * max(1.03, (count / max_splats) ** 0.5)
    # Splats are sorted by their centres, so an eyeball must lie well behind the lid that slides over it.
    sunk = by_part(body, 0, {"eyes": 0.0015, "eye_cavity": 0.001})
    deepest = by_part(body, 0.02, {"head": 0.004, "face": 0.003, "hands": 0.002, "ears": 0.001, "lids": 0.0003, "interior": 0.0003})
    parts = [_layer(body, layers[0], _WIDTH, sunk, 0 * deepest), _layer(body, layers[1], _UNDERLAY_WIDTH, sunk, deepest)]
    corners, barycentric, rows, sizes = (torch.cat(tensors) for tensors in zip(*(part[:4] for part in parts), strict=True))
    neighbours = sparse.block_diag([part[4] for part in parts], format="csr")
    # Splats of one vertex lie together in memory, as they do in the image.
    order = corners[:, 0].argsort(stable=True)
    binding = Binding(corners[order], barycentric[order])
    return SplatLayout(binding, rows[order], sizes[order], neighbours[order.numpy()][:, order.numpy()])


def _layer(
    body: BodyModel, mesh: Subdivision, width: float, sunk: Tensor, deepest: Tensor
) -> tuple[Tensor, Tensor, Tensor, Tensor, sparse.csr_array]:
    """Discs shaped like each vertex's ring of neighbours, (V,) metres `sunk`, and by their own size up to `deepest`."""
    matrix = mesh.interpolation
    entries = matrix.indptr[:-1, None] + np.arange(3)
    present = entries < matrix.indptr[1:, None]
    entries = np.where(present, entries, entries[:, :1])
    barycentric, order = torch.from_numpy(matrix.data[entries] * present).float().sort(descending=True, stable=True)
    corners = torch.from_numpy(matrix.indices[entries]).gather(1, order).int()

    points = matrix @ body.template.double().numpy()
    neighbours = row_normalized(adjacency(mesh.faces, len(points))).astype(np.float32)
    edges = points[neighbours.indices] - np.repeat(points, np.diff(neighbours.indptr), axis=0)
    moments = neighbours.data[:, None, None] * edges[:, :, None] * edges[:, None]
    covariance = torch.from_numpy(np.add.reduceat(moments, neighbours.indptr[:-1]))
    variance = covariance.diagonal(dim1=1, dim2=2).sum(1) / 2
    axes = width * torch.linalg.cholesky(covariance + (_THICKNESS**2 * variance[:, None, None] + 1e-12) * torch.eye(3))

    rows, sizes = torch.zeros(len(points), WIDTH), variance.sqrt().float()
    normals = torch.from_numpy(matrix @ vertex_normals(body.template, body.faces).numpy())
    depths = sunk[corners[:, 0]] + (_UNDERLAY_DEPTH * sizes).minimum(deepest[corners[:, 0]])
    rows[:, OFFSET], rows[:, OPACITY], rows[:, AXES] = -depths[:, None] * normals, 1, axes.flatten(1)
    return corners, barycentric, rows, sizes, neighbours
