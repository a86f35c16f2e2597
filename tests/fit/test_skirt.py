"""The fit tells a skirt from trousers, and the skirt keeps its shape in poses that were never filmed."""

from dataclasses import replace

import pytest
import torch

from splatar.demo.person import DemoPerson
from splatar.demo.scoring import true_body
from splatar.demo.video import demo_camera
from splatar.fit import registration
from splatar.fit.identity import Identity
from splatar.fit.skirt import find_hem
from splatar.fit.skirt_mesh import SKIRT, hem_height, plain_skirt, with_skirt
from splatar.formats.skeleton import JOINT
from splatar.geometry.cameras import look_at
from splatar.geometry.meshes import loose_parts, vertex_normals
from splatar.motion.poses import BODY_POSES
from splatar.render.triangles import rasterize_triangles

from .truth import as_bytes, demo_person, evidence_of, observe, true_height

SIZE = (270, 360)
CAMERA = demo_camera(SIZE)
FRAMES = [0, 4, 7, 10, 12, 14, 17, 20, 23, 30]


@pytest.fixture(scope="module")
def person():
    return DemoPerson(demo_person().body, skirt=True)


@pytest.fixture(scope="module")
def motion(person):
    return person.motion(40).select(FRAMES)


def filmed(draw, motion, camera=CAMERA):
    masks = [as_bytes(draw(motion.poses[row])) for row in range(len(motion.poses))]
    landmarks = observe(demo_person().landmarks(motion.poses), camera)
    return evidence_of(landmarks, masks, camera, motion.frames / motion.fps)


@pytest.fixture(scope="module")
def evidence(person, motion):
    return filmed(lambda pose: person.render(pose, CAMERA)[1], motion)


@torch.no_grad()
def fitted(evidence):
    return registration.register(demo_person().body, evidence, 3, fit_focal=False, height=true_height()).identity


@pytest.fixture(scope="module")
def identity(evidence):
    return fitted(evidence)


def named(person, name=None):
    pose = person.body.rig.at_rest()
    for joint, rotation in BODY_POSES.get(name, {}).items():
        pose.rotations[JOINT[joint]] = torch.tensor(rotation)
    return person.grounded(pose)


def silhouette(body, pose, camera):
    vertices = body.posed(body.template, body.joints, pose)
    return rasterize_triangles(vertices, body.faces, camera.viewmat, camera.K, camera.width, camera.height).face >= 0


def test_the_hem_is_found(person, identity):
    standing = named(person)
    true_hem = person.surface(standing)[-len(person.skirt.band) :, 1].mean()
    assert hem_height(identity.applied(person.body)) == pytest.approx(float(true_hem), abs=0.03)


def test_a_stride_from_the_side_is_truer_than_with_inflated_thighs(person, evidence, identity, monkeypatch):
    monkeypatch.setattr(registration, "find_skirt", lambda *_: None)
    stride = named(person, "full stride")

    def overlap(body, camera):
        """Between the hips and the hem."""
        cloth = camera.project(person.surface(stride)[-len(person.skirt.layer().vertices) :])[:, 1]
        rows = slice(int(cloth.min()), int(cloth.max()))
        true, own = person.render(stride, camera)[1][rows] > 0.5, silhouette(body, stride, camera)[rows]
        return float((true & own).sum() / (true | own).sum())

    skirted, inflated = (found.applied(person.body) for found in (identity, fitted(evidence)))
    for camera in (demo_camera(SIZE, azimuth) for azimuth in (1.57, -1.57)):
        assert overlap(skirted, camera) > max(0.8, overlap(inflated, camera) + 0.05)


def test_trousers_are_no_skirt(motion):
    trousers = filmed(lambda pose: demo_person().render(pose, CAMERA)[1], motion)
    assert find_hem(true_body(demo_person()), trousers, motion.poses) is None


def test_a_lap_is_no_skirt(motion):
    seated = motion.select([0, 1, 8, 9])
    for name, angle in {"left_hip": -1.5, "right_hip": -1.5, "left_knee": 1.5, "right_knee": 1.5}.items():
        seated.poses.rotations[:, JOINT[name], 0] = angle
    seated.poses.translation[:, 1] = 0.5
    camera = replace(CAMERA, viewmat=look_at(torch.tensor([0, 0.5, 2.5]), torch.tensor([0, 0.6, 0])))
    lap = filmed(lambda pose: demo_person().render(pose, camera)[1], seated, camera)
    assert find_hem(true_body(demo_person()), lap, seated.poses) is None


def test_a_picture_that_ends_above_the_hem_shows_no_skirt(person, motion):
    camera = CAMERA.cropped(0, 0, SIZE[0], 215)
    half = filmed(lambda pose: person.render(pose, camera)[1], motion, camera)
    assert find_hem(true_body(person), half, motion.poses) is None


@pytest.mark.parametrize("hem", [-0.38, -0.6, -0.8])
def test_hems_from_above_the_knee_to_the_ankle(person, motion, hem):
    bare = true_body(person)
    dressed = with_skirt(bare, plain_skirt(bare, hem, 0.05))
    seen = filmed(lambda pose: silhouette(dressed, pose, CAMERA).float(), motion)
    assert find_hem(bare, seen, motion.poses) == pytest.approx(hem, abs=0.04)


def test_a_skirted_body_is_a_sound_body_model(body_model):
    body = with_skirt(body_model, plain_skirt(body_model, -0.45, 0.1))
    count, pose = len(body_model.template), body.rig.at_rest()
    assert loose_parts(body.template, body.faces)[0].max() < count
    torch.testing.assert_close(body.weights.sum(1), torch.ones(len(body.template)))
    flipped = body.template[body.mirror] * torch.tensor([-1, 1, 1])
    torch.testing.assert_close(flipped, body.template, atol=1e-3, rtol=0)
    landmarks = body_model.posed_landmarks(body.template[:count], body.joints, pose)
    torch.testing.assert_close(body.posed_landmarks(body.template, body.joints, pose), landmarks)
    outwards = (vertex_normals(body.template, body.faces) * body.template)[:, ::2].sum(1)
    above_hem = body.template[:, 1] > -0.43
    assert (outwards[body.regions[SKIRT] & above_hem] > 0).all()
    assert body.corner_uvs.shape == (*body.faces.shape, 2)


def test_the_skirt_survives_its_file(body_model, tmp_path):
    wall = plain_skirt(body_model, -0.45, 0.1)
    replace(Identity.mean(body_model), garments={SKIRT: wall}).save(tmp_path / "identity.safetensors")
    assert torch.equal(Identity.load(tmp_path / "identity.safetensors").garments[SKIRT], wall)
