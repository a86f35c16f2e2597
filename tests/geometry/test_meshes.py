"""Mesh operations on an irregular sphere, and sparse maps against dense ones."""

from collections import Counter

import numpy as np
import pytest
import torch
from scipy import sparse
from scipy.spatial import ConvexHull
from torch.testing import assert_close

from splatar.geometry.meshes import laplacian, smooth_patches, vertex_areas, vertex_normals
from splatar.geometry.sparse import SparseMap
from splatar.geometry.subdivision import subdivide


@pytest.fixture(scope="module")
def sphere():
    points = np.random.default_rng(0).normal(size=(200, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    faces = ConvexHull(points).simplices.astype(np.int64)
    return points, np.where(np.linalg.det(points[faces])[:, None] > 0, faces, faces[:, ::-1])


@pytest.fixture(scope="module")
def finer(sphere):
    longest = 0.2 + 0.15 * sphere[0][:, 1]
    mesh = subdivide(*sphere, longest)
    assert len(mesh.faces) > 5 * len(sphere[1])
    return mesh, mesh.interpolation @ sphere[0], mesh.interpolation @ longest


def test_areas_and_normals_of_a_sphere(sphere):
    vertices, faces = map(torch.from_numpy, sphere)
    assert vertex_areas(vertices, faces).sum() == pytest.approx(ConvexHull(sphere[0]).area)
    assert (vertex_normals(vertices, faces) * vertices).sum(1).min() > 0.95


def test_the_laplacian_ignores_constants_and_points_outwards(sphere):
    vertices, faces = sphere
    np.testing.assert_allclose(laplacian(faces, 200) @ np.ones(200), 0, atol=1e-6)
    assert ((laplacian(faces, 200) @ vertices * vertices).sum(1) > 0).all()


def test_subdivision_opens_no_crack_and_flips_no_face(finer):
    mesh, points, _ = finer
    edges = Counter(zip(mesh.faces.flat, np.roll(mesh.faces, -1, 1).flat, strict=True))
    assert all(count == 1 == edges[end, start] for (start, end), count in edges.items())
    assert len(points) - len(edges) / 2 + len(mesh.faces) == 2  # Euler's formula


def test_subdivision_keeps_area_and_volume(sphere, finer):
    mesh, points, _ = finer
    hull = ConvexHull(sphere[0])
    assert vertex_areas(torch.from_numpy(points), torch.from_numpy(mesh.faces)).sum() == pytest.approx(hull.area)
    assert np.linalg.det(points[mesh.faces]).sum() / 6 == pytest.approx(hull.volume)


def test_subdivision_leaves_no_long_edge(finer):
    mesh, points, longest = finer
    starts, ends = mesh.faces, np.roll(mesh.faces, -1, 1)
    assert (np.linalg.norm(points[starts] - points[ends], axis=-1) <= (longest[starts] + longest[ends]) / 2).all()


def test_new_vertices_are_barycentric_in_one_old_face(sphere, finer):
    rows = finer[0].interpolation.toarray()
    assert np.array_equal(rows[:200], np.eye(200))
    assert (rows >= 0).all()
    np.testing.assert_allclose(rows.sum(1), 1)
    np.testing.assert_allclose(rows[:, sphere[1]].sum(-1).max(1), 1)


def test_patches_are_local_sum_to_one_and_carry_loose_parts(sphere):
    vertices, faces = map(torch.from_numpy, sphere)
    vertices = torch.cat([vertices, 0.99 * vertices[7] + 1e-3 * torch.eye(3)]).float()
    faces = torch.cat([faces, torch.tensor([[200, 201, 202]])])
    weights = smooth_patches(vertices, faces, torch.full((203,), 0.5), torch.arange(203) >= 200).toarray()
    assert (weights >= 0).all()
    np.testing.assert_allclose(weights.sum(1), 1, atol=1e-6)
    np.testing.assert_allclose(weights[200:], weights[[7, 7, 7]])
    assert np.median((weights > 0).sum(1)) > 1
    assert max(torch.pdist(vertices[patch > 0]).max() for patch in weights.T) < 4 * 0.5


def test_a_sparse_map_has_the_values_and_gradients_of_its_dense_matrix():
    generator = torch.Generator().manual_seed(0)
    dense, values, pull = (torch.randn(shape, generator=generator) for shape in ((7, 5), (5, 3), (7, 3)))
    dense[dense < 0] = dense[[0, -1]] = dense[:, -1] = 0
    product = SparseMap(sparse.coo_array(dense.numpy()))(values.requires_grad_())
    assert_close(product, dense @ values)
    assert_close(torch.autograd.grad(product, values, pull)[0], dense.T @ pull)
