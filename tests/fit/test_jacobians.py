"""The hand-written derivatives of the fit, against autograd through the body model."""

from dataclasses import replace

import pytest
import torch
from torch.autograd.functional import jacobian
from torch.testing import assert_close

from splatar.demo.video import demo_camera
from splatar.fit.figure import Errors, Figure
from splatar.fit.freedom import BODY_JOINTS, Freedom
from splatar.fit.landmarks import image_errors
from splatar.formats.motion import Pose
from splatar.formats.skeleton import JOINT_NAMES
from splatar.geometry.cameras import project

from .truth import still_path


@pytest.fixture
def poses(body_model):
    torch.manual_seed(0)
    return Pose(0.4 * torch.randn(2, 55, 3), torch.randn(2, 3), torch.rand(2, len(body_model.expression_basis)))


def some_errors(figure, poses):
    """Along random directions, at random vertices and landmarks."""
    vertices = torch.randint(figure.first_landmark, (2, 12))
    anchors = torch.cat(
        [vertices, figure.first_landmark + torch.randint(75, (2, 8)), -torch.randint(1, 478, (2, 6))], 1
    )
    anchors %= len(figure.points)
    zeros = torch.zeros(anchors.shape)
    return Errors(anchors, figure.posed(poses).locate(anchors), torch.randn(*anchors.shape, 3), zeros, zeros)


def values_of(errors, body, vertices, joints, poses):
    points = torch.cat([body.posed(vertices, joints, poses), body.posed_landmarks(vertices, joints, poses)], 1)
    return (points.take_along_dim(errors.anchors[..., None], 1) * errors.gradients).sum(-1)


def test_located_points_are_the_body_models(body_model, poses):
    errors = some_errors(Figure.of(body_model), poses)
    expected = values_of(errors, body_model, body_model.template, body_model.joints, poses)
    assert_close((errors.positions * errors.gradients).sum(-1), expected)


@pytest.mark.parametrize("face", [False, True])
def test_pose_jacobian(body_model, poses, face):
    # The Jacobian takes twist bones as fixed to their parents.
    body = replace(body_model, rig=replace(body_model.rig, twist_shares=0 * body_model.rig.twist_shares))
    figure, freedom = Figure.of(body), Freedom.of(body.rig, JOINT_NAMES if face else BODY_JOINTS, expressions=face)
    errors = some_errors(figure, poses)

    def values(step):
        moved = figure.posed(freedom.moved(poses, step.expand(2, -1)))
        return (moved.locate(errors.anchors) * errors.gradients).sum(-1)

    expected = jacobian(values, torch.zeros(len(freedom.values)))
    misses = (figure.posed(poses).pose_jacobian(errors, freedom) - expected).abs().amax(-1)
    # A point shared by several bones is given one lever, from its blended position.
    on_one_bone = figure.weights[errors.anchors].amax(-1) > 0.9999
    assert on_one_bone.sum() > 5
    assert misses[on_one_bone].max() < 1e-4
    assert (misses / errors.gradients.norm(dim=-1)).max() < 0.02


def test_shape_jacobian(body_model, poses):
    figure, vertex_modes, joint_modes = Figure.of(body_model), body_model.shape_basis, body_model.joint_shape_basis
    errors = some_errors(figure, poses)
    bases = figure.with_landmarks(vertex_modes[:4], joint_modes[:4]).permute(1, 2, 0), joint_modes[:4].permute(1, 2, 0)
    # Posed points are linear in the shape, so a whole step is an exact difference.
    shapes = (body_model.shaped(shape) for shape in torch.eye(len(vertex_modes))[:4])
    stepped = torch.stack([values_of(errors, body_model, *shaped, poses) for shaped in shapes], -1)
    expected = stepped - (errors.positions * errors.gradients).sum(-1, keepdim=True)
    assert_close(figure.posed(poses).shape_jacobian(errors, *bases), expected, atol=1e-4, rtol=0)


def test_image_errors_by_position_and_focal_length():
    torch.manual_seed(0)
    path, directions = still_path(demo_camera(azimuth=0.7).resized(300, 500), 2), torch.randn(2, 9, 2)
    positions, zoom = torch.rand(2, 9, 3, requires_grad=True), torch.zeros(2, 9, 1, requires_grad=True)
    centre = path.K[:, None, :2, 2]
    pixels = (project(path.to_camera(positions), path.K) - centre) * zoom.exp()
    (pixels * directions).sum().backward()
    errors = image_errors(torch.zeros(2, 9), positions.detach(), directions, torch.zeros(2, 9), path)
    assert_close(errors.gradients, positions.grad, atol=1e-3, rtol=1e-5)
    assert_close(errors.zoom, zoom.grad[..., 0], atol=1e-3, rtol=1e-5)


def test_a_step_is_the_difference_between_its_ends(body_model, poses):
    freedom = Freedom.of(body_model.rig, JOINT_NAMES, expressions=True)
    step = 0.3 * torch.randn(2, len(freedom.values))
    assert_close(freedom.difference(freedom.moved(poses, step), poses), step)
