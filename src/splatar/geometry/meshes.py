"""Connectivity and normals of triangle meshes."""

import numpy as np
import torch
import torch.nn.functional as F
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree
from torch import Tensor


def vertex_normals(vertices: Tensor, faces: Tensor) -> Tensor:
    """Area-weighted unit normals, (..., V, 3) like `vertices`."""
    a, b, c = (vertices.index_select(-2, corner) for corner in faces.T)
    areas = torch.linalg.cross(b - a, c - a)
    normals = torch.zeros_like(vertices)
    for corner in faces.T:
        normals = normals.index_add(-2, corner, areas)
    return F.normalize(normals, dim=-1, eps=1e-20)


def adjacency(faces: np.ndarray, vertex_count: int) -> sparse.csr_array:
    """(V, V) with a one for each pair of vertices that share an edge."""
    starts, ends = faces.ravel(), np.roll(faces, -1, axis=1).ravel()
    directed = sparse.csr_array((np.ones(len(starts)), (starts, ends)), shape=(vertex_count, vertex_count))
    return ((directed + directed.T) > 0).astype(np.float32)


def row_normalized(matrix: sparse.csr_array) -> sparse.csr_array:
    """Scale each row that is not empty to sum to one."""
    return sparse.csr_array(sparse.diags_array(1 / np.maximum(matrix.sum(1), 1e-20)) @ matrix)


def laplacian(faces: np.ndarray, vertex_count: int) -> sparse.csr_array:
    """(V, V): a vertex's value minus the plain mean of its neighbours'."""
    neighbours = row_normalized(adjacency(faces, vertex_count))
    return sparse.csr_array(sparse.eye_array(vertex_count, dtype=np.float32) - neighbours)


def vertex_areas(vertices: Tensor, faces: Tensor) -> Tensor:
    """(V,) a third of the area of each vertex's faces."""
    a, b, c = vertices[faces].unbind(1)
    thirds = torch.linalg.cross(b - a, c - a).norm(dim=-1) / 6
    return vertices.new_zeros(len(vertices)).index_add(0, faces.flatten(), thirds.repeat_interleave(3))


def spread_out(points: Tensor, spacing: float) -> Tensor:
    """Indices of one of the (P, 3) points from each occupied cube of a grid."""
    cells = (points / spacing).round().long().numpy()
    return torch.from_numpy(np.sort(np.unique(cells, axis=0, return_index=True)[1]))


def loose_parts(vertices: Tensor, faces: Tensor) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The vertices outside the largest connected part, each one's part, and its nearest vertex on the largest."""
    parts = connected_components(adjacency(faces.numpy(), len(vertices)))[1]
    main = parts == np.bincount(parts).argmax()
    nearest = np.flatnonzero(main)[KDTree(vertices[main]).query(vertices[~main])[1]]
    return np.flatnonzero(~main), parts[~main], nearest


def smooth_patches(vertices: Tensor, faces: Tensor, spacing: Tensor, followers: Tensor) -> sparse.csr_array:
    """(V, P) overlapping weights, summing to one at each vertex, of patches about (V,) `spacing` apart on the surface.

    The (V,) `followers`, such as eyes and teeth, share the weights of the nearest other vertex.
    """
    covered = followers.numpy().copy()
    loose = np.flatnonzero(covered)
    nearest = np.flatnonzero(~covered)[KDTree(vertices[~followers]).query(vertices[followers])[1]]
    graph = adjacency(faces.numpy(), len(vertices)).tocoo()
    lengths = (vertices[graph.row] - vertices[graph.col]).norm(dim=-1).clamp(min=1e-6)
    graph.data = (2 * lengths / (spacing[graph.row] + spacing[graph.col])).double().numpy()
    graph, rows = graph.tocsr(), []
    while not covered.all():
        distances = dijkstra(graph, indices=covered.argmin(), limit=1.6)
        covered |= distances < 1
        distances[loose] = distances[nearest]
        rows.append(sparse.csr_array(np.maximum(1 - (distances[None] / 1.6) ** 2, 0) ** 2))
    return row_normalized(sparse.vstack(rows).T.tocsr())
