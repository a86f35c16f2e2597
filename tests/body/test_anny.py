"""The baked model is Anny's data, on a sound mesh, with landmarks that follow the face."""

from dataclasses import replace

import numpy as np
import pytest
import roma
import torch
from anny.models.full_model import load_blend_shape

from splatar.body.anny import bake_anny
from splatar.body.anny.assets import BASE_VERTEX_COUNT, data_path, read_target
from splatar.body.model import BodyModel
from splatar.demo.performance import expression
from splatar.formats.landmarks import LANDMARK, LANDMARK_GROUPS
from splatar.formats.skeleton import JOINT, mirrored_name
from splatar.geometry.cameras import intrinsics, look_at
from splatar.render.triangles import rasterize_triangles


def face_pose(body, **weights):
    return replace(body.rig.at_rest(), expression=expression(body.rig, **weights))


def share_in_view(body, region, pose, azimuth):
    """The share of a close-up of the face that shows a region."""
    vertices = body.posed(body.template, body.joints, pose)
    centre = vertices[body.regions["face"]].mean(0)
    viewmat = look_at(centre + torch.tensor([np.sin(azimuth), 0, np.cos(azimuth)]).float(), centre)
    seen = rasterize_triangles(vertices, body.faces, viewmat, intrinsics(1500.0, 300, 300), 300, 300).face
    return body.regions[region][body.faces[seen[seen >= 0], 0]].float().mean()


def test_targets_read_as_annys_own_reader_reads_them():
    file = "mpfb2/targets/nose/nose-hump-incr.target.gz"
    expected = load_blend_shape(
        data_path(file), BASE_VERTEX_COUNT, roma.Linear(0.1 * torch.eye(3))[None], torch.float32
    )
    assert expected.any()
    np.testing.assert_allclose(read_target(file), expected, atol=1e-8)


def test_baking_again_gives_the_same_model_and_no_cache(body_model, tmp_path, monkeypatch):
    monkeypatch.setattr("anny.paths._ANNY_CACHE_DIR", [tmp_path / "cache"])
    bake_anny(tmp_path / "my 'body' é.safetensors")
    (file,) = tmp_path.iterdir()
    again = BodyModel.load(file)
    for name in ("template", "faces", "weights", "shape_basis", "joint_shape_basis", "expression_basis"):
        torch.testing.assert_close(getattr(again, name), getattr(body_model, name), atol=2e-5, rtol=1e-3)


def test_a_model_survives_its_file(body_model, tmp_path):
    body_model.save(tmp_path / "body.safetensors")
    loaded = BodyModel.load(tmp_path / "body.safetensors")
    pose, shape = face_pose(body_model, mouthSmile=1.0), torch.ones(len(body_model.shape_basis))
    for method in (BodyModel.posed, BodyModel.posed_landmarks):
        assert torch.equal(*(method(body, *body.shaped(shape), pose) for body in (loaded, body_model)))
    torch.testing.assert_close(loaded.regions, body_model.regions)


def test_the_mesh_is_closed_but_for_the_teeths_ends_and_faces_outwards(body_model):
    faces, regions = body_model.faces, body_model.regions
    edges = {(a, b) for face in faces.tolist() for a, b in zip(face, face[1:] + face[:1], strict=True)}
    assert len(edges) == 3 * len(faces)
    assert all((b, a) in edges or regions["teeth"][a] for a, b in edges)
    assert len(faces.unique()) == len(body_model.template)
    for part in (regions["eyes"], regions["teeth"], regions["tongue"], ~regions["head"]):
        corners = body_model.template[faces[part[faces].all(1)]]
        assert torch.linalg.det(corners - corners.mean((0, 1))).sum() > 0


def test_weights_are_convex_and_the_mirror_is_its_own_inverse(body_model):
    for weights in (body_model.weights, body_model.landmarks.weights):
        assert weights.min() >= 0
        torch.testing.assert_close(weights.sum(1), torch.ones(len(weights)))
    assert torch.equal(body_model.mirror[body_model.mirror], torch.arange(len(body_model.mirror)))
    assert torch.equal(body_model.regions["left_hand"][body_model.mirror], body_model.regions["right_hand"])


def test_the_prior_gives_human_heights_and_a_fixed_pelvis(body_model):
    shapes = torch.randn(300, len(body_model.shape_basis), generator=torch.Generator().manual_seed(0))
    vertices, joints = body_model.shaped(shapes)
    heights = vertices[..., 1].amax(1) - vertices[..., 1].amin(1)
    assert 1.62 < heights.mean() < 1.78
    assert 0.08 < heights.std() < 0.2
    assert joints[:, JOINT["pelvis"]].abs().max() < 1e-5


def test_face_shapes_leave_the_body_alone(body_model):
    below_the_neck = body_model.template[:, 1] < body_model.joints[JOINT["neck"], 1] - 0.05
    assert body_model.shape_basis[body_model.face_shapes][:, below_the_neck].abs().max() < 5e-4


def test_no_expression_moves_the_eyeballs(body_model):
    assert len(body_model.rig.expression_names) == 52
    assert not body_model.expression_basis[:, body_model.regions["eyes"]].any()


@pytest.mark.parametrize("azimuth", [0.0, 0.9])
def test_teeth_and_eyes_show_only_when_open(body_model, azimuth):
    assert share_in_view(body_model, "teeth", face_pose(body_model), azimuth) < 1e-4
    assert share_in_view(body_model, "teeth", face_pose(body_model, jawOpen=0.3, mouthUpperUp=0.6), azimuth) > 1e-3
    assert share_in_view(body_model, "eyes", face_pose(body_model), azimuth) > 3e-3
    assert share_in_view(body_model, "eyes", face_pose(body_model, eyeBlink=1.0), azimuth) < 3e-4


def test_landmarks_follow_lids_lips_and_gaze(body_model):
    def landmarks(pose):
        return body_model.posed_landmarks(body_model.template, body_model.joints, pose)

    def gap(upper, lower, **weights):
        face = landmarks(face_pose(body_model, **weights))[LANDMARK_GROUPS["face"]]
        return face[upper, 1] - face[lower, 1]

    for lids in ((159, 145), (386, 374)):
        assert gap(*lids) > 0.006
        assert gap(*lids, eyeBlink=1.0).abs() < 0.003
    assert gap(13, 14).abs() < 0.002
    assert gap(13, 14, jawOpen=0.6) > 0.015
    pose = body_model.rig.at_rest()
    pose.rotations[JOINT["left_eye"], 1] = 0.4
    moved = (landmarks(pose) - landmarks(body_model.rig.at_rest()))[LANDMARK_GROUPS["face"]]
    assert moved[473, 0] > 0.004
    assert moved[:473].abs().max() < 1e-6


def test_body_and_hand_landmarks_are_symmetric_and_near_their_joints(body_model):
    points = body_model.landmarks.locate(body_model.template, body_model.joints)
    for name, index in LANDMARK.items():
        if "left" in name:
            twin = points[LANDMARK[mirrored_name(name)]] * torch.tensor([-1, 1, 1])
            torch.testing.assert_close(points[index], twin, atol=1e-4, rtol=0)
        if name in JOINT:
            assert (points[index] - body_model.joints[JOINT[name]]).norm() < 0.06, name
