"""Given the demo person's true landmarks and masks, the fit finds the demo's true motion."""

from dataclasses import replace

import pytest
import torch

from splatar.demo.scoring import motion_errors, true_body
from splatar.demo.video import demo_camera
from splatar.errors import SplatarError
from splatar.fit.figure import Figure
from splatar.fit.registration import register
from splatar.fit.supplied import guided
from splatar.fit.upright import moved_to, upright_world
from splatar.formats.parameters import Parameters
from splatar.formats.skeleton import JOINT, JOINT_NAMES
from splatar.geometry.cameras import Camera, intrinsics, look_at

from .truth import demo_person, still_path, true_evidence, true_height

CAMERA = demo_camera((405, 540))
TURNING, GESTURING = [0, 3, 6, 9, 12, 15, 18, 21], [25, 28, 30, 33, 36, 39]
LEGS = [JOINT[name] for name in JOINT_NAMES if name.endswith(("hip", "knee", "ankle", "foot"))]
ARMS = [JOINT[name] for name in JOINT_NAMES if name.endswith(("shoulder", "elbow", "wrist"))] + list(range(25, 55))


@pytest.fixture(scope="module")
def motion():
    return demo_person().motion(40).select(TURNING + GESTURING)


@pytest.fixture(scope="module")
def evidence(motion):
    return true_evidence(motion, CAMERA)


@torch.no_grad()
def fitted(evidence, *, height=None, fit_focal=False):
    """The fitted body, its poses in the upright world, and the factor on the focal length."""
    model = demo_person().body
    found = register(model, evidence, 4, fit_focal=fit_focal, height=height or true_height())
    body = found.identity.applied(model)
    world = upright_world(Figure.of(body), evidence, found.poses)
    return body, moved_to(world, found.poses, evidence.cameras)[0], found.zoom


@pytest.fixture(scope="module")
def fit(evidence):
    """From a lens that is a quarter too long."""
    return fitted(replace(evidence, cameras=evidence.cameras.zoomed(1.25)), fit_focal=True)


def face_changes(body, poses):
    """(T, V, 3): what the expressions do to the face, less their mean, which a fit may take for the face's shape."""
    changes = torch.tensordot(body.rig.expression_weights(poses), body.expression_basis[:, body.regions["face"]], 1)
    return changes - changes.mean(0)


def test_joints_fingers_up_direction_and_lens(motion, fit):
    body, poses, zoom = fit
    errors = motion_errors(demo_person(), motion.poses, body, poses)
    assert errors.joints < 0.015
    assert errors.fingers < 0.01
    assert errors.tilt < 2
    assert errors.scale == pytest.approx(1, abs=0.02)
    assert 1.25 * zoom == pytest.approx(1, abs=0.05)


def test_the_person_stands_on_the_floor_at_the_origin(fit):
    body, poses, _ = fit
    assert body.posed(body.template, body.joints, poses)[..., 1].amin(1).abs().max() < 0.03
    assert poses.translation[:, [0, 2]].abs().max() < 0.1


def test_poses_keep_to_the_joints_limits(fit):
    body, poses, _ = fit
    assert (poses.rotations - poses.rotations.clamp(*body.rig.pose_limits)).abs().max() < 0.1
    assert poses.expression.min() > -0.05


def test_outliers_and_a_lost_frame_do_little_harm(motion, evidence):
    torch.manual_seed(0)
    wild = torch.rand(evidence.confidence.shape) < 0.05
    points = torch.where(wild[..., None], torch.rand(evidence.points.shape) * CAMERA.width, evidence.points)
    kept = (torch.arange(len(points)) != 10).float()[:, None]
    damaged = replace(evidence, points=points, confidence=kept * evidence.confidence)
    body, poses, _ = fitted(replace(damaged, outward=kept[..., None] * evidence.outward))
    errors = motion_errors(demo_person(), motion.poses, body, poses)
    assert errors.joints < 0.015
    assert errors.fingers < 0.01


def test_the_stated_height_sets_the_scale(motion, evidence):
    rows = torch.tensor([0, 2, 4, 6])
    body, poses, zoom = fitted(evidence.select(rows), height=1.5)
    errors = motion_errors(demo_person(), motion.poses[rows], body, poses)
    assert errors.scale == pytest.approx(true_height() / 1.5, rel=0.02)
    assert errors.joints < 0.015
    assert zoom == pytest.approx(1, abs=1e-4)


def close_up(motion, joint, lift, span):
    """A camera that sees `span` metres round a point `lift` metres above a joint."""
    centre = Figure.of(true_body(demo_person())).posed(motion.poses).joints[0, JOINT[joint]] + torch.tensor(
        [0, lift, 0]
    )
    return Camera(look_at(centre + torch.tensor([0, 0, 1.5]), centre), intrinsics(1.5 * 400 / span, 400, 400), 400, 400)


def test_in_a_half_body_view_the_legs_rest_and_the_fingers_follow():
    motion = demo_person().motion(40).select(GESTURING[1:])
    body, poses, _ = fitted(true_evidence(motion, close_up(motion, "neck", -0.1, 0.95)))
    errors = motion_errors(demo_person(), motion.poses, body, poses)
    assert torch.equal(poses.rotations[:, LEGS], body.rig.rest_pose[LEGS].expand(len(poses), -1, -1))
    assert errors.joints < 0.03
    assert errors.fingers < 0.02
    assert errors.tilt < 4


def test_in_a_head_view_the_limbs_rest_and_the_face_follows():
    motion = demo_person().motion(100).select([61, 66, 74, 81, 86, 97])
    body, poses, _ = fitted(true_evidence(motion, close_up(motion, "head", 0.03, 0.32)))
    assert torch.equal(poses.rotations[:, LEGS + ARMS], body.rig.rest_pose[LEGS + ARMS].expand(len(poses), -1, -1))
    true, found = (face_changes(body, some) for some in (motion.poses, poses))
    gaze, true_gaze = (some.rotations[:, JOINT["left_eye"], 1] for some in (poses, motion.poses))
    assert (found - true).norm() < 0.2 * true.norm()
    torch.testing.assert_close(gaze, true_gaze, atol=0.05, rtol=0)


@pytest.mark.parametrize("smile", [0.0, 0.8])
def test_a_smile_held_throughout_is_an_expression_and_not_the_face(smile):
    motion = demo_person().motion(100).select([61, 62, 63, 64])
    smiles = [index for index, name in enumerate(motion.expression_names) if name.startswith("mouthSmile")]
    motion.poses.expression[:] = 0
    motion.poses.expression[:, smiles] = smile
    motion = replace(motion.select([0, 1, 2, 3] * 5), frames=torch.arange(20))
    _, poses, _ = fitted(true_evidence(motion, close_up(motion, "head", 0.03, 0.32)))
    assert poses.expression[:, smiles].mean() == pytest.approx(smile, abs=0.15)


def test_views_of_nobody_are_refused(evidence):
    with pytest.raises(SplatarError, match="No frame"):
        fitted(replace(evidence, confidence=0 * evidence.confidence))


@pytest.mark.slow
@torch.no_grad()
def test_another_models_poses_in_a_calibrated_world_give_the_distance_and_so_the_size(motion, evidence):
    """As X-Humans' do for the default body."""
    rows, model = torch.tensor([0, 2, 4, 6, 9]), demo_person().body
    truth, seen = motion.select(rows), replace(evidence.select(rows), cameras=still_path(CAMERA, len(rows)))
    values = {
        "poses": truth.poses.rotations.flatten(1),
        "trans": truth.poses.translation - torch.tensor([0, -0.35, 0.01]),
    }
    given = Parameters.of(values, "the truth", relaxed_hands=False, frames=truth.frames.numpy(), model="smplx-male")
    seen = guided(seen, truth.frames, model, given, None, calibrated=True)
    found = register(model, seen, 4, fit_focal=False, height=1.5)
    assert found.identity.height(model) == pytest.approx(true_height(), rel=0.015)
    torch.testing.assert_close(found.poses.translation, truth.poses.translation, atol=0.025, rtol=0)
