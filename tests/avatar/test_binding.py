"""The kernels that place splats and measure the surface, against the formulas they implement."""

from dataclasses import replace

import numpy as np
import pytest
import roma
import torch
from scipy.spatial import Delaunay
from torch.testing import assert_close

from splatar.avatar.binding import Binding
from splatar.avatar.formulas import BACK_FACE
from splatar.avatar.layout import lay_out_splats
from splatar.avatar.rows import AXES, COLOR, DEFORMATION, FACING, GAIN, OFFSET, OPACITY, POSITION, WIDTH
from splatar.avatar.stances import Stances
from splatar.avatar.surface import SurfaceFrames
from splatar.formats.motion import Pose
from splatar.formats.tensors import to_device
from splatar.geometry.cameras import Camera, look_at, transform
from splatar.geometry.meshes import vertex_normals

from ..train.studio import FEWEST_SPLATS

TURN = roma.rotvec_to_rotmat(torch.tensor([0.4, -2.0, 0.9]))


def place_plainly(binding, carriers, rows):
    blend = (carriers[binding.corners.long()] * binding.barycentric[..., None]).sum(1)
    deformation = blend[:, DEFORMATION].detach().view(-1, 3, 3)
    means = blend[:, POSITION] + (deformation @ rows[:, OFFSET, None])[..., 0]
    return means, deformation @ rows[:, AXES].view(-1, 3, 3), rows[:, OPACITY], blend[:, GAIN] * rows[:, COLOR]


def assert_same_with_gradients(ours, plain, inputs):
    assert_close(ours, plain, atol=1e-4, rtol=1e-4)
    pulls = [torch.randn_like(values) for values in plain]
    assert_close(*(torch.autograd.grad(values, inputs, pulls) for values in (ours, plain)), atol=5e-4, rtol=1e-4)


@pytest.fixture
def binding():
    torch.manual_seed(0)
    return Binding(torch.randint(11, (60, 3), dtype=torch.int32), torch.randn(60, 3).softmax(1))


@pytest.mark.parametrize("count", [1, 16, 37])
def test_placing_has_the_formulas_values_and_gradients(device, binding, count):
    binding = Binding(binding.corners[:count], binding.barycentric[:count])
    inputs = torch.randn(11, WIDTH, requires_grad=True), torch.randn(count, WIDTH, requires_grad=True)
    ours = tuple(values.cpu() for values in to_device(binding, device).place(*to_device(inputs, device)))
    assert_same_with_gradients(ours, place_plainly(binding, *inputs), inputs)


@pytest.mark.parametrize("most", [0.5, -0.5], ids=["some", "none"])
def test_only_splats_from_the_front_to_beyond_the_outline_are_shown(device, binding, most):
    carriers, rows = torch.rand(11, WIDTH), torch.rand(60, WIDTH)
    carriers[:, FACING] = torch.linspace(-1, most, 11)
    facing = binding.blend(carriers)[:, FACING] > BACK_FACE
    splats, chosen, collector = to_device(binding, device).show(carriers.requires_grad_().to(device), rows.to(device))
    opaque, plain = splats.opacities.cpu() > 0, place_plainly(binding, carriers, rows.requires_grad_())
    assert chosen.cpu()[opaque].tolist() == facing.nonzero()[:, 0].tolist()
    assert_close([values.cpu()[opaque] for values in splats], [values[facing] for values in plain])
    splats.means.cpu()[opaque].sum().backward()
    assert_close(collector.grad.cpu()[opaque], torch.autograd.grad(plain[0].sum(), rows)[0][facing])


def test_carriers_have_the_formulas_values_and_gradients(device):
    torch.manual_seed(0)
    flat = torch.rand(37, 2)
    vertices, faces = torch.cat([flat, flat[:, :1] ** 2], 1), torch.from_numpy(Delaunay(flat).simplices).long()
    frames, viewmat = SurfaceFrames.of(vertices, faces), look_at(torch.tensor([1.0, 0.5, 2.0]), torch.zeros(3))
    inputs = [vertices @ TURN.T, torch.randn(37, 4), torch.randn(37, 1), torch.randn(3)]
    posed, shading, light, exposure = (values.requires_grad_() for values in inputs)
    deformation, facing, terms = frames.measure(posed, viewmat)
    plain = torch.cat([posed, facing, (light + exposure + (shading * terms).sum(1, True)).exp(), deformation], 1)
    ours = frames.carriers(*to_device((posed, Camera(viewmat, torch.eye(3), 1, 1), *inputs[1:]), device))
    assert_same_with_gradients([ours.cpu()], [plain], inputs)


def test_stances_are_the_body_models_poses(device, body_model):
    torch.manual_seed(0)
    template, joints, names = body_model.template, body_model.joints, body_model.rig.expression_names
    rig = replace(body_model.rig, joint_expression_basis=0.01 * torch.randn(len(names), *joints.shape))
    body = replace(body_model, rig=rig, pose_basis=0.001 * torch.randn(486, 1, 3).expand(-1, len(template), -1))
    poses = Pose(0.4 * torch.randn(2, 55, 3), torch.randn(2, 3), torch.rand(2, len(names)))
    inputs = [(0.1 * torch.randn_like(points)).requires_grad_() for points in (template, joints)]
    stances = Stances(to_device(body, device), 2)
    stances.set(to_device(poses, device))
    ours = stances.posed(1, *to_device(inputs, device)).cpu()
    assert_same_with_gradients([ours], [body.posed(template + inputs[0], joints + inputs[1], poses[1])], inputs)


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
