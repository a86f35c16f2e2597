"""The banded solver against a dense one, and what its smoothness does."""

import math

import pytest
import torch
from torch.testing import assert_close

from splatar.fit.freedom import Freedom
from splatar.fit.solver import NormalEquations, solve_sequence

SIZE, SHARED = 9, 2


@pytest.fixture(scope="module")
def freedom(body_model):
    return Freedom.of(body_model.rig, ("pelvis", "head"), expressions=False)


def standing(body_model, count):
    return body_model.rig.at_rest()[None][[0] * count]


def stiff_equations(targets, shown):
    """Evidence that wants the (T, D) step `targets` in the (T,) `shown` frames, and says nothing about the others."""
    return NormalEquations.of(300 * shown[:, None, None] * torch.eye(SIZE), -300 * targets)


@pytest.mark.parametrize("count", [1, 2, 3, 6])
def test_overwhelming_evidence_gives_the_dense_least_squares_solution(body_model, freedom, count):
    torch.manual_seed(count)
    jacobian, errors = torch.randn(count, 30, SIZE + SHARED), 0.1 * torch.randn(count, 30)
    prior, prior_errors = torch.randn(4, SHARED), 0.1 * torch.randn(4)
    dense = torch.cat([torch.block_diag(*jacobian[..., :SIZE]), jacobian[..., SIZE:].flatten(0, 1)], 1)
    dense = torch.cat([dense, torch.nn.functional.pad(prior, (count * SIZE, 0))])
    expected = -torch.linalg.lstsq(dense, torch.cat([errors.flatten(), prior_errors])).solution
    step, shared = solve_sequence(
        NormalEquations.of(1e5 * jacobian, 1e5 * errors),
        freedom,
        standing(body_model, count),
        torch.arange(count) / 10,
        torch.zeros(count, dtype=torch.bool),
        NormalEquations.of(1e5 * prior[None], 1e5 * prior_errors[None]),
    )
    assert_close(torch.cat([step.flatten(), shared]), expected)


def test_with_smoothness_the_response_to_evidence_is_symmetric_and_positive(body_model, freedom):
    """Steps are -H^-1 g, so unit gradients read out the inverse of the whole matrix, with its bands between frames."""
    torch.manual_seed(0)
    jacobian, times = 5 * torch.randn(5, 20, SIZE), torch.tensor([0, 0.1, 0.15, 0.4, 0.5])
    hessians, rest = jacobian.mT @ jacobian, (freedom, standing(body_model, 5), times, torch.zeros(5, dtype=torch.bool))
    steps = [solve_sequence(NormalEquations(hessians, -g.view(5, SIZE)), *rest)[0] for g in torch.eye(5 * SIZE)]
    added = torch.stack(steps).flatten(1).double().inverse() - torch.block_diag(*hessians)
    added = added.view(5, SIZE, 5, SIZE)
    among_frames = added.diagonal(dim1=1, dim2=3)  # (T, T, D)
    assert_close(added, torch.diag_embed(among_frames).permute(0, 2, 1, 3), atol=0.05, rtol=0)
    for matrix in among_frames.unbind(-1):
        assert_close(matrix, matrix.T, atol=0.05, rtol=0)
        assert matrix.triu(3).abs().max() < 0.05
        assert torch.linalg.eigvalsh(matrix).min() > -0.05
        assert matrix.sum(1).abs().max() < 0.01 * matrix.max()  # moving all frames alike costs next to nothing


def test_frames_without_evidence_bridge_their_neighbours(body_model, freedom):
    times = torch.tensor([0, 1, 2, 3, 5, 6, 7, 8]) / 30
    line, shown = times[:, None].expand(-1, SIZE), torch.tensor([1.0, 1, 1, 0, 0, 1, 1, 1])
    free = torch.zeros(8, dtype=torch.bool)
    step = solve_sequence(stiff_equations(line, shown), freedom, standing(body_model, 8), times, free)[0]
    assert_close(step, line, atol=0.01, rtol=0)


def test_pinned_frames_stay(body_model, freedom):
    equations, pinned = stiff_equations(torch.full((3, SIZE), 0.2), torch.ones(3)), torch.tensor([True, False, True])
    step = solve_sequence(equations, freedom, standing(body_model, 3), torch.arange(3.0), pinned)[0]
    assert step[pinned].abs().max() < 1e-6
    assert step[1].min() > 0.19


def test_a_steady_turn_is_smooth_where_its_axis_angle_wraps(body_model, freedom):
    poses, angles = standing(body_model, 7), math.pi + 0.1 * torch.arange(-3, 4)
    poses.rotations[:, 0, 1] = torch.where(angles > math.pi, angles - 2 * math.pi, angles)
    equations, ends = stiff_equations(torch.zeros(7, SIZE), torch.zeros(7)), torch.arange(7) % 6 == 0
    assert solve_sequence(equations, freedom, poses, torch.arange(7) / 10, ends)[0].abs().max() < 1e-4
