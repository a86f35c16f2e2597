"""The face loss, on pictures of a mesh whose true colours and place are known."""

import math
from dataclasses import replace

import pytest
import torch

from splatar.formats.motion import Pose
from splatar.formats.skeleton import JOINT
from splatar.geometry.cameras import Camera, intrinsics, look_at
from splatar.render.triangles import interpolate, rasterize_triangles
from splatar.train.face_loss import FaceLoss, looks_at_camera
from splatar.train.parts import Drawing, Turn
from splatar.train.sightings import Survey
from splatar.train.targets import Target


def camera_at(body, degrees):
    centre = body.posed(body.template, body.joints, body.rig.at_rest())[body.regions["face"]].mean(0)
    eye = centre + torch.tensor([math.sin(math.radians(degrees)), 0, math.cos(math.radians(degrees))])
    return Camera(look_at(eye, centre), intrinsics(400, 128, 128), 128, 128)


def photograph(body, posed, camera):
    fragments = rasterize_triangles(posed, body.faces, camera.viewmat, camera.K, camera.width, camera.height)
    colors = torch.cat([0.5 + 0.4 * (100 * body.template).sin(), torch.ones(len(posed), 1)], 1)
    return Target((255 * interpolate(colors, body.faces, fragments)).round().byte(), camera)


@pytest.fixture(scope="module")
def survey(body_model):
    body, rest = body_model, body_model.rig.at_rest()
    posed = body.posed(body.template, body.joints, rest)
    targets = [photograph(body, posed, camera_at(body, degrees)) for degrees in (-25, 0, 25, 180)]
    poses = Pose.concatenate([rest[None]] * 4)
    return Survey.of(body, torch.ones(4, len(posed)), poses, targets, torch.device("cpu"))


def loss_of(body, survey, posed, row=1):
    addon, zeros = FaceLoss(0.8), torch.zeros(3, device=survey.device)
    addon.begin(body, survey, 1)
    turn = Turn(row, survey.sightings[row].target, 1, body.rig.at_rest(), zeros, zeros, zeros[0])
    return lambda moves: [loss for loss, _ in addon.losses(turn, Drawing([None], posed + moves))]


def test_the_face_counts_as_visible_within_45_degrees(body_model, survey):
    faces = body_model.faces[body_model.regions["face"][body_model.faces].all(1)]
    seen = [looks_at_camera(faces, survey.sightings[0].posed, camera_at(body_model, one)) for one in (-40, 40, 50, 180)]
    assert seen == [True, True, False, False]


def test_the_loss_is_least_in_the_true_place_and_its_gradient_leads_there(body_model, survey):
    loss, moves = loss_of(body_model, survey, survey.sightings[0].posed), torch.tensor([0.003, -0.002, 0])
    (misplaced,), (true,) = loss(moves.requires_grad_()), loss(0)
    assert true < 0.1 * misplaced
    gradient = torch.autograd.grad(misplaced, moves)[0]
    assert torch.cosine_similarity(gradient[:2], moves[:2], 0) > 0.9


def test_it_moves_only_the_face_and_only_where_that_shows(body_model, survey):
    posed = survey.sightings[0].posed
    moves = torch.full_like(posed, 0.002, requires_grad=True)
    moved = torch.autograd.grad(loss_of(body_model, survey, posed)(moves), moves)[0].any(1)
    assert moved.sum() > 300 and not moved[~body_model.regions["head"]].any()
    assert loss_of(body_model, survey, posed, row=3)(0) == []


def test_it_finds_a_jaw_that_was_fitted_too_far_open(body_model, survey):
    body, rest = body_model, body_model.rig.at_rest()
    opening = torch.tensor(0.04, requires_grad=True)
    rotations = rest.rotations.index_put((torch.tensor(JOINT["jaw"]), torch.tensor(0)), opening)
    posed = body.posed(body.template, body.joints, replace(rest, rotations=rotations))
    assert torch.autograd.grad(loss_of(body, survey, posed)(0), opening)[0] > 0


@pytest.mark.slow
def test_a_gpu_gives_the_same_loss(gpu, body_model, survey):
    posed = survey.sightings[0].posed
    (there,) = loss_of(body_model, replace(survey, device=gpu.device), posed.to(gpu.device))(0.002)
    assert float(there.cpu()) == pytest.approx(float(loss_of(body_model, survey, posed)(0.002)[0]), rel=0.02)
