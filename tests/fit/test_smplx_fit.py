"""The fit with SMPL-X and FLAME, with COCO-WholeBody's flat points, with regressors, and with a dataset's own poses."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from torch.testing import assert_close

from splatar.body.parameters import to_poses
from splatar.demo.scoring import motion_errors, true_body
from splatar.demo.video import demo_camera
from splatar.fit.evidence import Evidence
from splatar.fit.face import fit_face_identity
from splatar.fit.figure import Figure
from splatar.fit.flame import offsets_to_head
from splatar.fit.identity import IDENTITY_FILE, Identity
from splatar.fit.initial import place_body
from splatar.fit.registration import register, rough_poses, shown_freedom
from splatar.fit.stage import fit_body
from splatar.fit.summary import MOTION_FILE, SUMMARY_FILE, FitSummary
from splatar.fit.supplied import guided, moved, with_expected_head
from splatar.formats.cameras import Cameras, ViewCamera
from splatar.formats.capture import CAPTURE_FILE, Capture, View
from splatar.formats.landmarks import LANDMARK_NAMES, WHOLE_BODY
from splatar.formats.motion import Motion, Pose
from splatar.formats.observations import OBSERVATIONS_FILE
from splatar.formats.parameters import Parameters
from splatar.formats.supplied import POSES, SUPPLIED_FOLDER
from splatar.formats.tensors import to_device
from splatar.geometry.cameras import Camera, intrinsics, look_at
from splatar.render.triangles import rasterize_triangles
from splatar.settings.sections import FitSettings, SubjectSettings

from ..body.downloads import stand_in
from .truth import demo_person, observe, still_path, true_evidence, true_height

CAMERA = demo_camera((405, 540))
FRAMES = [0, 3, 6, 9, 12, 15, 18, 21, 25, 28, 30, 33, 36, 39]


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def flat_observations(body, poses, camera):
    """What a perfect COCO-WholeBody detector reports of a body."""
    posed = Figure.of(body.with_whole_body_landmarks()).posed(poses)
    seen = observe(
        posed.locate(posed.landmarks(torch.arange(len(LANDMARK_NAMES)), still_path(camera, len(poses)))), camera
    )
    kept = np.isin(np.arange(len(LANDMARK_NAMES)), list(WHOLE_BODY.values()))
    return replace(seen, confidence=seen.confidence * kept, guesses=0 * seen.guesses)


def flat_evidence(body, poses, camera, times):
    seen, none = flat_observations(body, poses, camera), torch.zeros(len(poses), 1, 2)
    arrays = map(torch.from_numpy, (seen.points, seen.confidence, seen.guesses))
    return Evidence(torch.arange(len(poses)), times, *arrays, none, none, still_path(camera, len(poses)))


def regressed(poses, frames, **others):
    arrays = {"poses": poses.rotations, "expression": poses.expression}
    return Parameters.of(arrays, "the test", relaxed_hands=False, frames=np.array(frames), in_camera=True, **others)


def test_flat_points_give_the_turn_and_the_limbs_and_a_regressor_betters_them():
    motion, body = demo_person().motion(40).select(FRAMES), true_body(demo_person()).with_whole_body_landmarks()
    evidence, figure = flat_evidence(body, motion.poses, CAMERA, motion.frames / motion.fps), Figure.of(body)
    torch.manual_seed(0)
    guesses = moved(evidence.cameras.viewmats, motion.poses)
    guesses.rotations.add_(0.05 * torch.randn(len(FRAMES), 55, 3))
    first_poses = regressed(guesses[1:], FRAMES[1:])  # It missed the first frame.

    def errors(seen):
        poses = rough_poses(figure, seen, place_body(figure, seen), shown_freedom(body, seen), 4)
        return motion_errors(demo_person(), motion.poses, body, poses)

    alone, helped = errors(evidence), errors(guided(evidence, motion.frames, body, first_poses, None))
    print(alone, helped)
    assert alone.joints < 0.03
    assert alone.fingers < 0.02
    assert helped.joints < min(alone.joints, 0.02)
    assert helped.fingers < min(alone.fingers, 0.01)


@pytest.fixture(scope="module")
def head():
    """SMPL-X, a FLAME shape, and SMPL-X with that head."""
    torch.manual_seed(0)
    body, shape = stand_in().body, torch.randn(100)
    return body, shape, body.displaced(offsets_to_head(body, body.flame.shaped(shape)[0]))


def face_miss(body, vertices, target):
    """Metres, after the best shift and scale."""
    ours, theirs = (points[body.regions["face"]] for points in (vertices, target))
    ours, theirs = ours - ours.mean(0), theirs - theirs.mean(0)
    return float((ours * (ours * theirs).sum() / ours.square().sum() - theirs).norm(dim=1).mean())


def test_face_offsets_give_smplx_flames_face_and_leave_the_body(head):
    body, shape, person = head
    flame = body.template.index_copy(0, body.flame_vertices, body.flame.shaped(shape)[0])
    assert face_miss(body, person.template, flame) < 1e-4 < 1e-3 < face_miss(body, body.template, flame)
    offsets = (person.template - body.template).index_fill(0, body.flame_vertices, 0)
    assert not offsets[~body.regions["mouth_cavity"]].any()


def test_the_flame_fit_finds_the_face_and_decas_shape_helps(head):
    body, shape, person = head
    poses = body.rig.at_rest()[None][torch.zeros(7, dtype=torch.long)]
    poses.rotations[:, 15, 1], poses.rotations[3, 22, 0] = torch.linspace(-0.7, 0.7, 7), 0.2
    centre = body.joints[22]
    camera = Camera(look_at(centre + torch.tensor([0, 0, 1.0]), centre), intrinsics(2000, 600, 600), 600, 600)
    evidence, body = flat_evidence(person, poses, camera, torch.arange(7.0)), body.with_whole_body_landmarks()
    deca = regressed(poses, range(7), shape=0.8 * shape.numpy(), expression_space="flame")

    def miss(model, seen):
        return face_miss(body, fit_face_identity(model, seen, 4).applied(body).template, person.template)

    mean, alone = face_miss(body, body.template, person.template), miss(body, evidence)
    helped = miss(with_expected_head(body, deca), guided(evidence, torch.arange(7), body, None, deca))
    print(mean, alone, helped)
    assert helped < alone < 0.7 * mean
    assert not fit_face_identity(body, evidence, 4, offsets=False).face_offsets.any()


def test_a_datasets_poses_and_shape_replace_the_fits(tmp_path):
    body, camera, frames = stand_in().body, demo_camera((90, 120)), [0, 4, 8]
    true = demo_person().motion(40).select(frames).poses
    arrays = {"poses": true.rotations, "transl": true.translation - body.native_pelvis[0], "betas": [0.5, -1]}
    parameters = Parameters.of(arrays, "the test", relaxed_hands=False, frames=np.array(frames), model="smplx-male")
    parameters.save(tmp_path / SUPPLIED_FOLDER / POSES)
    true = replace(to_poses(parameters, body)[0], expression=torch.zeros(3, 50))
    person = replace(Identity.mean(body), shape=torch.tensor([0.5, -1] + [0] * 98)).applied(body)

    views = [View(image=f"{frame}.png", frame=frame, held_out=frame == 4) for frame in frames]
    Capture(fps=4, frame_count=9, width=90, height=120, views=views).save(tmp_path / CAPTURE_FILE)
    flat_observations(person, true, camera).save(tmp_path / OBSERVATIONS_FILE)
    for view, mesh in zip(views, person.posed(person.template, person.joints, true), strict=True):
        hit = rasterize_triangles(mesh, person.faces, camera.viewmat, camera.K, 90, 120).face >= 0
        cv2.imwrite(str(tmp_path / view.image), 255 * hit.byte().numpy())
    lenses = [ViewCamera(frame=frame, K=camera.K.tolist(), viewmat=camera.viewmat.tolist()) for frame in frames]
    Cameras(width=90, height=120, static=True, calibrated=True, views=lenses).save(cameras := tmp_path / "cameras.json")

    fit_body(
        *[tmp_path] * 3,
        cameras,
        stand_in().baked,
        out := tmp_path / "fit",
        FitSettings(steps=2),
        SubjectSettings(),
        "cpu",
    )
    poses, identity = Motion.load(out / MOTION_FILE).poses, Identity.load(out / IDENTITY_FILE)
    assert_close(*(body.posed(body.template, body.joints, some) for some in (poses, true)), atol=1e-4, rtol=0)
    assert identity.shape[:3].tolist() == [0.5, -1, 0]
    assert identity.applied(body).landmarks.contour is not None
    summary = FitSummary.load(out / SUMMARY_FILE)
    assert summary.poses_supplied
    assert all(view.landmark_error < 0.003 for view in summary.views)


def test_correctives_and_the_jawline_stay_on_the_device(gpu):
    body = replace(stand_in().body.flame.with_whole_body_landmarks(), shape_basis=torch.zeros(0))
    poses = Pose(torch.full((2, 55, 3), 0.1), torch.zeros(2, 3), torch.ones(2, 50))

    def located(figure, poses, cameras, indices):
        posed = figure.posed(poses)
        return posed.locate(posed.landmarks(indices, cameras)).cpu()

    inputs = Figure.of(body), poses, still_path(CAMERA, 2), torch.arange(75, 553)
    assert_close(located(*to_device(inputs, gpu.device)), located(*inputs))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "flat", "limit"), [("smplx", False, 0.02), ("smplx", True, 0.035), ("anny", True, 0.035)]
)
def test_either_body_fits_the_demo_person_from_either_detector(name, flat, limit):
    motion, model = demo_person().motion(40).select(FRAMES), stand_in().body if name == "smplx" else demo_person().body
    evidence = true_evidence(motion, CAMERA)
    if flat:
        seen, model = (
            flat_evidence(true_body(demo_person()), motion.poses, CAMERA, evidence.times),
            model.with_whole_body_landmarks(),
        )
        evidence = replace(evidence, points=seen.points, confidence=seen.confidence, guesses=seen.guesses)
    found = register(model, evidence, 4, fit_focal=False, height=true_height())
    errors = motion_errors(demo_person(), motion.poses, found.identity.applied(model), found.poses)
    print(errors)
    assert errors.joints < limit
    assert errors.fingers < limit * 0.6
