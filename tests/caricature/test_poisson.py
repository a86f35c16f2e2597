"""Laws of the curvature-weighted Poisson solve, on a bumpy sphere."""

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from splatar.caricature.poisson import Poisson, Surface

SPHERE = trimesh.creation.icosphere(3)
DIRECTIONS, FACES = np.array(SPHERE.vertices), np.array(SPHERE.faces)
BUMPY = 0.1 * DIRECTIONS * (1 + 0.3 * np.exp(20 * (DIRECTIONS[:, 2:] - 1)))
UNKNOWNS = np.where(DIRECTIONS[:, 1] < -0.8, -1, np.arange(len(BUMPY)))
EVERYWHERE = np.ones(len(FACES))


def exaggerated(vertices, gamma=0.25):
    surface = Surface(vertices, FACES)
    return Poisson(surface, UNKNOWNS).solve(np.exp(gamma * surface.log_curvature(EVERYWHERE, 1)))


def test_angle_defects_of_a_closed_surface_sum_to_four_pi_and_a_boundary_has_none():
    assert Surface(BUMPY, FACES).angle_defects().sum() == pytest.approx(4 * np.pi)
    assert not Surface(BUMPY, FACES[1:]).angle_defects()[FACES[0]].any()


def test_the_stiffness_is_the_cotangent_matrix():
    a, b, c = corners = np.array([[0.0, 0, 0], [2, 0, 0], [0.5, 1.5, 0]])
    cotangent = (a - c) @ (b - c) / np.linalg.norm(np.cross(a - c, b - c))
    matrix = Surface(corners, np.array([[0, 1, 2]])).stiffness().toarray()
    assert matrix[0, 1] == pytest.approx(-cotangent / 2)
    assert matrix.sum(1) == pytest.approx(0)


def test_gamma_zero_changes_nothing_and_fixed_vertices_stay():
    assert not exaggerated(BUMPY, 0).any()
    assert not exaggerated(BUMPY)[UNKNOWNS < 0].any()


def test_a_bump_grows():
    def height(vertices):
        return vertices[:, 2].max() - vertices[np.abs(DIRECTIONS[:, 2] - 0.8) < 0.05, 2].mean()

    assert height(BUMPY + exaggerated(BUMPY)) > 1.1 * height(BUMPY)


def test_an_even_weight_with_one_vertex_pinned_is_a_scaling():
    moves = Poisson(Surface(BUMPY, FACES), np.arange(len(BUMPY)) - 1).solve(1.5 * EVERYWHERE)
    assert moves == pytest.approx(0.5 * (BUMPY - BUMPY[0]), abs=1e-12)


def test_the_result_does_not_depend_on_unit_place_or_direction():
    turn = Rotation.from_rotvec([0.3, -1, 2]).as_matrix()
    assert exaggerated(1000 * BUMPY @ turn.T + 7) == pytest.approx(1000 * exaggerated(BUMPY) @ turn.T, abs=1e-6)


@pytest.mark.parametrize("share", [0.2, 0.5, 0.9])
def test_the_blend_solves_the_secant_weights_and_obeys_the_papers_bound(share):
    surface = Surface(BUMPY, FACES)
    equation, logarithm = Poisson(surface, UNKNOWNS), surface.log_curvature(EVERYWHERE, 1)
    blend = share * exaggerated(BUMPY)
    assert blend == pytest.approx(equation.solve(1 + share * (np.exp(0.25 * logarithm) - 1)), abs=1e-12)
    error = equation.norm(blend - exaggerated(BUMPY, 0.25 * share))
    assert 0 < error < equation.blend_bound(logarithm, 0.25, share) < 50 * error
