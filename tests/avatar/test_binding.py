"""The kernels that place splats and measure the surface, against the formulas they implement."""

import numpy as np
import pytest
import roma
import torch
from scipy.spatial import Delaunay
from torch.testing import assert_close

from splatar.avatar.binding import Binding
from splatar.avatar.layout import lay_out_splats
from splatar.avatar.rows import AXES, COLOR, DEFORMATION, FACING, GAIN, OFFSET, OPACITY, POSITION, WIDTH
from splatar.avatar.surface import SurfaceFrames
from splatar.geometry.cameras import look_at, transform
from splatar.geometry.meshes import vertex_normals

from ..train.studio import FEWEST_SPLATS

TURN = roma.rotvec_to_rotmat(torch.tensor([0.4, -2.0, 0.9]))


def place_plainly(binding, carriers, rows, chosen):
    blend = (carriers[binding.corners[chosen].long()] * binding.barycentric[chosen, :, None]).sum(1)
    deformation = blend[:, DEFORMATION].detach().view(-1, 3, 3)
    means = blend[:, POSITION] + (deformation @ rows[:, OFFSET, None])[..., 0]
    return means, deformation @ rows[:, AXES].view(-1, 3, 3), rows[:, OPACITY], blend[:, GAIN] * rows[:, COLOR]


@pytest.fixture
def binding():
    torch.manual_seed(0)
    return Binding(torch.randint(11, (60, 3), dtype=torch.int32), torch.randn(60, 3).softmax(1))


@pytest.mark.parametrize("count", [0, 1, 16, 37])
def test_placing_has_the_formulas_values_and_gradients(binding, count):
    inputs = torch.randn(11, WIDTH, requires_grad=True), torch.randn(count, WIDTH, requires_grad=True)
    chosen = torch.randperm(60)[:count]
    ours, plain = tuple(binding.place(*inputs, chosen)), place_plainly(binding, *inputs, chosen)
    assert_close(ours, plain)
    pulls = [torch.randn_like(values) for values in plain]
    assert_close(torch.autograd.grad(ours, inputs, pulls), torch.autograd.grad(plain, inputs, pulls))


def test_splats_are_kept_from_the_front_to_beyond_the_outline(binding):
    carriers = torch.zeros(11, WIDTH)
    carriers[:, FACING] = torch.linspace(-1, 0.5, 11)
    cosines = binding.blend(carriers)[:, FACING]
    kept = torch.isin(torch.arange(60), binding.facing_camera(carriers))
    assert cosines[~kept].max() < cosines[kept].min() < 0


def test_a_rigid_motion_of_the_body_is_measured_as_its_rotation(body_model):
    frames = SurfaceFrames.of(body_model.template, body_model.faces)
    deformation = frames.measure(body_model.template @ TURN.T + 0.3, torch.eye(4))[0].view(-1, 3, 3)
    assert_close(deformation, TURN.expand_as(deformation), atol=5e-3, rtol=0)


def test_a_stretch_of_a_sheet_is_measured_along_it_and_not_through_it():
    points = np.random.default_rng(0).random((40, 2))
    vertices = torch.nn.functional.pad(torch.from_numpy(points).float(), (0, 1))
    frames = SurfaceFrames.of(vertices, torch.from_numpy(Delaunay(points).simplices).long())
    stretch = TURN @ torch.tensor([[2.0, 0.3, 0], [0, 0.5, 0], [0, 0, 1]])
    deformation = frames.measure(vertices @ stretch.T, torch.eye(4))[0].view(-1, 3, 3)
    assert_close(deformation, stretch.expand_as(deformation), atol=1e-4, rtol=0)


def test_facing_is_the_cosine_to_the_camera_and_shading_turns_with_it(body_model):
    vertices, eye = body_model.template, torch.tensor([1.0, 0.5, 2.0])
    frames, viewmat = SurfaceFrames.of(vertices, body_model.faces), look_at(eye, torch.zeros(3))
    _, facing, terms = frames.measure(vertices, viewmat)
    cosines = torch.cosine_similarity(vertex_normals(vertices, body_model.faces), eye - vertices)
    assert (facing[:, 0] - cosines).abs().quantile(0.9) < 0.1
    assert_close(frames.measure(transform(viewmat, vertices), torch.eye(4))[1:], (facing, terms), atol=5e-3, rtol=0)


@pytest.mark.parametrize("limit", [FEWEST_SPLATS, 60_000], ids=["lowest allowed", "ample"])
def test_a_layout_keeps_to_the_limit_and_to_the_surface(body_model, limit):
    layout = lay_out_splats(body_model, torch.full((len(body_model.template),), 0.004), limit)
    assert 0.6 * limit < len(layout.rows) <= limit
    assert (layout.binding.barycentric >= 0).all()
    assert_close(layout.binding.barycentric.sum(1), torch.ones(len(layout.rows)))
    assert (layout.rows[:, AXES].view(-1, 3, 3).double().det() > 0).all()
