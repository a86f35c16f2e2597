"""Rotations against SciPy, from zero to beyond a half turn."""

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from splatar.geometry.rotations import (
    compose,
    left_jacobians,
    quaternion_matrices,
    rotation_matrices,
    rotation_vectors,
    twist_angles,
)

AXES = torch.nn.functional.normalize(torch.from_numpy(np.random.default_rng(0).normal(size=(8, 3))))
each_angle = pytest.mark.parametrize("angle", [0, 1e-7, 1e-3, 1, np.pi, 5])


@each_angle
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_matrices_are_scipys(angle, dtype):
    matrices = rotation_matrices((angle * AXES).to(dtype).view(2, 4, 3))
    np.testing.assert_allclose(matrices.view(8, 3, 3), Rotation.from_rotvec(angle * AXES).as_matrix(), atol=2e-6)


@pytest.mark.parametrize("angle", [0, 1e-7, 1e-3, 1, 3.141, 5])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_vectors_are_scipys(angle, dtype):
    turns = Rotation.from_rotvec(angle * torch.cat([AXES, torch.eye(3)]))
    vectors = rotation_vectors(torch.from_numpy(turns.as_matrix()).to(dtype))
    np.testing.assert_allclose(vectors, turns.as_rotvec(), atol=1e-6 * min(angle, 1))


def test_an_exact_half_turn_survives_the_round_trip():
    matrices = rotation_matrices(np.pi * torch.cat([AXES, torch.eye(3)])).float()
    torch.testing.assert_close(rotation_matrices(rotation_vectors(matrices)), matrices)


@each_angle
def test_composing_is_scipys_product(angle):
    outer, inner = angle * AXES, 2 * AXES[:1].flip(1)
    expected = Rotation.from_rotvec(outer) * Rotation.from_rotvec(inner)
    np.testing.assert_allclose(compose(outer, inner), expected.as_rotvec(), atol=1e-9)
    np.testing.assert_allclose(compose(outer.float(), -outer.float()), 0, atol=1e-7)
    assert torch.autograd.gradcheck(compose, (outer[:2].requires_grad_(), -0.5 * outer[:2].detach()))


@each_angle
def test_gradients_match_finite_differences(angle):
    assert torch.autograd.gradcheck(rotation_matrices, (angle * AXES[:2]).requires_grad_())


@each_angle
def test_left_jacobians_give_the_angular_velocity(angle):
    rotvecs = (angle * AXES).numpy()
    turns = [Rotation.from_rotvec(rotvecs + d) * Rotation.from_rotvec(rotvecs - d).inv() for d in 1e-5 * np.eye(3)]
    velocities = np.stack([turn.as_rotvec() / 2e-5 for turn in turns], -1)
    np.testing.assert_allclose(left_jacobians(angle * AXES), velocities, atol=1e-6)


@pytest.mark.parametrize("twist", [0, 0.4, -2.5])
def test_twist_is_found_under_any_swing(twist):
    swings = Rotation.from_rotvec(torch.linalg.cross(AXES, AXES.roll(1, 0)))
    rotvecs = torch.from_numpy((swings * Rotation.from_rotvec(twist * AXES)).as_rotvec())
    np.testing.assert_allclose(twist_angles(rotvecs, AXES), twist, atol=1e-6)


def test_quaternions_of_any_length_give_scipys_matrices():
    quats = np.random.default_rng(0).normal(size=(8, 4))
    matrices = quaternion_matrices(torch.from_numpy(quats).view(2, 4, 4))
    expected = Rotation.from_quat(np.roll(quats, -1, 1)).as_matrix()
    np.testing.assert_allclose(matrices.view(8, 3, 3), expected, atol=1e-12)
