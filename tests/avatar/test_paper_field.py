"""The paper's field against the paper: each part is computed a second time, in the plainest way."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from scipy.spatial import KDTree
from torch import nn
from torch.testing import assert_close

from splatar.avatar.model import Avatar
from splatar.avatar.paper import layers
from splatar.avatar.paper.field import PaperField
from splatar.avatar.paper.mesh import PaperMesh, spread_eagled, subdivide_uniformly
from splatar.avatar.paper.networks import PLANES_SHAPE, Mlp, plane_lookup, pose_code
from splatar.body.rig import skin
from splatar.errors import SplatarError
from splatar.formats.skeleton import JOINT
from splatar.formats.tensors import to_device
from splatar.geometry.meshes import adjacency, vertex_normals


def random(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


@pytest.fixture(scope="module")
def field(body_model):
    """With random values, on a body that has pose correctives everywhere, as SMPL-X has."""
    body = replace(body_model, pose_basis=1e-4 * random(486, 1, 3).expand(-1, len(body_model.template), -1))
    field = PaperField(body, PaperMesh.of(body, body_model, 1), 0, True, torch.device("cpu")).requires_grad_(False)
    field.texels.copy_(0.03 * random(*field.texels.shape))
    for name in "pose_geometry", "pose_color":
        field.mlps[name]["last"].copy_(0.03 * random(*field.mlps[name]["last"].shape))
    return field


@pytest.fixture(scope="module")
def canonical(field):
    return field.canonical()


@pytest.fixture(scope="module")
def avatar(field):
    return field.avatar(torch.ones(len(field.body.template), dtype=torch.bool))


@pytest.fixture(scope="module")
def pose(body_model):
    rest = body_model.rig.at_rest()
    return replace(rest, rotations=rest.rotations + 0.15 * random(55, 3), expression=rest.expression + 0.2)


def test_two_subdivisions_make_sixteen_triangles_of_each_and_keep_the_surface(body_model):
    faces, points = body_model.faces.numpy(), body_model.template.double().numpy()
    mesh = subdivide_uniformly(faces, len(points), 2)
    fine, edges = mesh.interpolation @ points, adjacency(faces, len(points)).nnz // 2
    assert (len(mesh.faces), len(fine)) == (16 * len(faces), len(points) + 3 * edges + 3 * len(faces))
    assert (fine[: len(points)] == points).all()
    volumes = [np.linalg.det(corners).sum() for corners in (fine[mesh.faces], points[faces])]
    assert volumes[0] == pytest.approx(volumes[1])


def test_the_triplanes_are_sampled_bilinearly_at_each_projection():
    planes, points, on_face = random(*PLANES_SHAPE), 0.6 * random(200, 3), torch.arange(200) % 2 == 0
    found = torch.from_numpy(plane_lookup(points, on_face) @ planes.flatten(0, -2).numpy()).view(200, 96).float()
    grids = torch.stack([points[:, axes] for axes in ([0, 1], [0, 2], [1, 2])])[:, None]
    body, face = (F.grid_sample(one.permute(0, 3, 1, 2), grids, align_corners=False).view(96, 200).T for one in planes)
    assert_close(found, torch.where(on_face[:, None], face, body), atol=1e-4, rtol=0)


def test_every_person_is_looked_up_on_one_mesh_inside_the_planes(body_model):
    vertices, joints = body_model.shaped(random(len(body_model.shape_basis)))
    person = replace(body_model, template=vertices, joints=joints)
    mean, other = (PaperMesh.of(body, body_model, 0) for body in (body_model, person))
    assert_close(mean.coordinates, other.coordinates)
    assert mean.coordinates.abs().max() < 1
    feet = spread_eagled(body_model)[body_model.regions["feet"]]
    assert feet[:, 0].abs().min() > 0.5


@pytest.mark.parametrize(("bfloat16", "tolerance"), [(False, 1e-4), (True, 0.1)])
def test_an_mlp_is_four_linear_layers_with_group_normalisation_and_relu(monkeypatch, bfloat16, tolerance):
    monkeypatch.setattr(layers, "_FAST_BFLOAT16", bfloat16)
    fresh = Mlp.fresh(3, torch.Generator().manual_seed(0), pose=True, normals=True)
    values = {name: (one + 0.05 * random(*one.shape)).requires_grad_() for name, one in vars(fresh).items()}
    mlp, features, code, normals = Mlp(**values), random(700, 96).requires_grad_(), random(126), random(700, 3)
    plain = torch.cat([features, code.expand(700, -1), normals], 1)
    matrices = torch.cat([mlp.from_features, mlp.from_pose, mlp.from_normals]), *mlp.hidden
    for matrix, bias, gain, shift in zip(matrices, mlp.biases, mlp.gains, mlp.shifts, strict=True):
        plain = nn.functional.group_norm(plain @ matrix + bias, 4, gain, shift).relu()
    results = [
        (out, *torch.autograd.grad(out.square().sum(), [features, *values.values()]))
        for out in (mlp.finish(mlp.start(features), code, normals), plain @ mlp.last + mlp.last_bias)
    ]
    assert all((ours - theirs).norm() < tolerance * theirs.norm() for ours, theirs in zip(*results, strict=True))


def test_the_mlps_see_the_bodys_pose_without_its_root(pose):
    for joint, seen in ("pelvis", False), ("left_hip", True), ("right_wrist", True):
        rotations = pose.rotations.clone()
        rotations[JOINT[joint]] += 0.5
        assert pose_code(replace(pose, rotations=rotations)).equal(pose_code(pose)) != seen


def test_clothes_take_the_nearest_vertexs_weights_and_hands_and_head_their_own(field, canonical):
    own = field.mesh.regions["hands"] | field.mesh.regions["head"]
    assert (canonical.nearest < 0).equal(own)
    found = canonical.nearest[~own]
    exhaustive = torch.from_numpy(KDTree(canonical.body.template).query(canonical.assets.means[~own])[1])
    searched = (field.candidates == exhaustive[:, None]).any(1)
    assert (found == exhaustive)[searched].float().mean() > 0.999
    # The toes' vertices lie closer together than these offsets are long.
    assert (found == exhaustive)[~canonical.body.regions["feet"][exhaustive]].float().mean() > 0.9


def test_equations_1_to_5(field, canonical, pose, body_model):
    body, refine, nearest, bare = canonical.body, field.refine, canonical.nearest, field.mesh.bare
    weights = torch.where(nearest[:, None] < 0, refine(body.weights), body.weights[nearest])
    bones, animation = body.rig.bone_transforms(body.joints, pose), field.animation(canonical, pose)
    expression = refine(torch.einsum("e,evc->vc", body.rig.expression_weights(pose), body.expression_basis))
    v_tri = refine(body_model.template) + canonical.offsets + expression  # (1)
    assert_close(animation.static(canonical.assets).means, skin(v_tri, weights, bones))  # (3)

    networks, code = field.conditioning(canonical.features), pose_code(pose)
    geometry = networks.geometry.finish(networks.geometry.start(canonical.features), code)
    correctives = body.pose_offsets(pose)[body.regions["left_hand"]][0]  # the same everywhere
    v_pose = skin(v_tri + torch.where(bare[:, None], correctives, 0.01 * geometry[:, :3]), weights, bones)  # (2), (3)
    tints = networks.color.finish(networks.color.start(canonical.features), code, vertex_normals(v_pose, field.faces))
    splats = animation.conditioned(canonical.assets, networks)[0].placed()
    assert correctives.norm() > 1e-4 and geometry.abs().mean() > 0.05 and tints.abs().mean() > 0.05
    assert_close(splats.means, v_pose)
    assert_close(splats.axes, (canonical.assets.log_scales + geometry[:, 3]).exp()[:, None, None] * torch.eye(3))  # (5)
    assert (splats.colors - ((canonical.assets.logits + tints).tanh() + 1) / 2).abs().mean() < 1e-4
    assert (splats.opacities == 1).all()


def test_a_saved_avatar_poses_as_its_field_does_with_and_without_conditioning(tmp_path, field, canonical, avatar, pose):
    avatar.save(tmp_path / "avatar.safetensors")
    loaded, animation = Avatar.load(tmp_path / "avatar.safetensors"), field.animation(canonical, pose)
    conditioned = animation.conditioned(canonical.assets, field.conditioning(canonical.features))[0].placed()
    found = loaded.all_splats(pose)
    assert_close(found.means, conditioned.means, atol=1e-4, rtol=0)
    assert_close(found.axes, conditioned.axes, atol=1e-6, rtol=1e-3)
    assert (found.colors - conditioned.colors).abs().mean() < 1e-3

    plain, static = loaded.without_pose_conditioning().all_splats(pose), animation.static(canonical.assets)
    assert (plain.means - static.means).norm(dim=1).mean() < 0.001 < (found.means - static.means).norm(dim=1).mean()
    assert_close(plain.colors, static.colors)


def test_a_blend_shape_moves_a_conditioned_avatar(avatar):
    lifted = replace(avatar, blend_shapes={"up": torch.tensor([0, 0.1, 0]).expand_as(avatar.body.template)})
    moves = lifted.all_splats(avatar.pose(), {"up": 0.5}).means - lifted.all_splats(avatar.pose()).means
    assert moves.norm(dim=1).median() == pytest.approx(0.05, abs=1e-3)


def test_networks_that_do_not_fit_the_splats_are_refused(tmp_path, avatar):
    networks = avatar.networks
    vertices, splats = len(avatar.body.template), len(avatar.rows)
    narrow = replace(networks.color, gains=networks.color.gains[:, :64])
    for damage in {"color": narrow}, {"faces": networks.faces + 1}, {"nearest": networks.nearest + vertices}:
        assert not replace(networks, **damage).fits(vertices, splats)
    replace(avatar, networks=replace(networks, color=narrow)).save(tmp_path / "avatar.safetensors")
    with pytest.raises(SplatarError, match="do not fit together"):
        Avatar.load(tmp_path / "avatar.safetensors")


def test_a_gpu_places_the_same_splats(gpu, avatar, pose):
    there, here = avatar.to(gpu.device).all_splats(to_device(pose, gpu.device)), avatar.all_splats(pose)
    assert_close(there.means.cpu(), here.means, atol=1e-4, rtol=0)
    assert (there.colors.cpu() - here.colors).abs().mean() < 1e-3
