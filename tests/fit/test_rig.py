"""With several cameras, a time has one pose, and the person has their true size and place."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from splatar.demo.rig import rig_cameras
from splatar.demo.scoring import motion_errors, true_body
from splatar.errors import SplatarError
from splatar.fit.evidence import OUTLINE_POINTS, Evidence, trace_outline
from splatar.fit.figure import Figure
from splatar.fit.freedom import BODY_JOINTS, Freedom, flatten
from splatar.fit.initial import place_body
from splatar.fit.landmarks import body_sets
from splatar.fit.problem import fit_poses
from splatar.fit.registration import register
from splatar.fit.size import BODY_SPANS, FACE_SPANS, rescaled, seen_size
from splatar.fit.unit import metres_per_unit
from splatar.formats.capture import Capture, View
from splatar.formats.observations import Observations
from splatar.geometry.cameras import CameraPath
from splatar.perceive.agreement import check_rig, turned_round

from .truth import as_bytes, demo_person, observe, true_height

CAMERAS = rig_cameras((405, 540))
COUNT = len(CAMERAS)


@pytest.fixture(scope="module")
def motion():
    return demo_person().motion(40).select([0, 4, 9, 28, 33])


@pytest.fixture(scope="module")
def figure():
    return Figure.of(true_body(demo_person()))


@pytest.fixture(scope="module")
def evidence(motion):
    """A perfect detector's, without outlines."""
    seen = [observe(demo_person().landmarks(motion.poses), camera) for camera in CAMERAS.values()]
    points, confidence, guesses = (
        torch.from_numpy(np.stack([getattr(one, name) for one in seen], 1)).flatten(0, 1)
        for name in ("points", "confidence", "guesses")
    )
    numbers, edges = torch.arange(COUNT).repeat(len(motion.poses)), torch.zeros(len(points), OUTLINE_POINTS, 2)
    viewmats, K = (torch.stack([getattr(one, name) for one in CAMERAS.values()])[numbers] for name in ("viewmat", "K"))
    times, path = (motion.frames / motion.fps).repeat_interleave(COUNT), CameraPath(viewmats, K, 405, 540)
    return Evidence(
        torch.arange(len(times)), times, points, confidence, guesses, edges, edges, path, rig_cameras=numbers
    )


def one_step(figure, evidence, poses, terms):
    freedom = Freedom.of(figure.body.rig, BODY_JOINTS, expressions=False)
    return fit_poses(figure, evidence, poses[evidence.moments.rows], terms, freedom, [1e6])


def test_two_views_of_a_time_count_as_the_sum_of_their_errors(figure, motion, evidence):
    start, terms = replace(motion.poses, rotations=0.8 * motion.poses.rotations), body_sets(figure)
    front = torch.arange(0, len(evidence.times), COUNT)
    twice = one_step(figure, evidence.select(front.repeat_interleave(2)), start, terms)
    once = one_step(figure, evidence.select(front), start, terms + terms)
    assert torch.equal(twice.rotations[::2], twice.rotations[1::2])
    assert_close(twice.rotations[::2], once.rotations, atol=1e-4, rtol=0)
    assert (once.rotations - start.rotations).abs().max() > 0.1


def test_flat_landmarks_from_all_sides_undo_a_shift_along_one_cameras_axis(figure, motion, evidence):
    start = replace(motion.poses, translation=motion.poses.translation + torch.tensor([0, 0, 0.1]))
    found = one_step(figure, replace(evidence, guesses=0 * evidence.guesses), start, body_sets(figure))
    assert_close(found.translation[::COUNT], motion.poses.translation, atol=0.01, rtol=0)


def mistaken(evidence, camera):
    """That camera's detector has the person facing the other way."""
    turn = torch.where((evidence.rig_cameras == camera)[:, None, None], torch.tensor([-1, 1, -1]), 1)
    return replace(evidence, guesses=evidence.guesses * turn)


def test_a_camera_that_takes_the_back_for_the_front_is_outvoted(figure, motion, evidence):
    seen = mistaken(evidence, 0)
    assert torch.equal(turned_round(seen.guesses, seen.confidence, seen.cameras, seen.moments), seen.rig_cameras == 0)
    placed, true = figure.posed(place_body(figure, seen)), figure.posed(motion.poses[seen.moments.rows])
    assert_close(placed.orientations[:, 0], true.orientations[:, 0], atol=0.15, rtol=0)
    assert_close(placed.joints[:, 0], true.joints[:, 0], atol=0.04, rtol=0)


@pytest.mark.parametrize("regressed", [False, True])
def test_the_body_is_placed_from_flat_landmarks_too(figure, motion, evidence, regressed):
    seen, truth = replace(evidence, guesses=0 * evidence.guesses), motion.poses[evidence.moments.rows]
    if regressed:  # Its root is of no use, being in the space of one of the cameras.
        expected = F.pad(flatten(truth)[:, 3:], (3, 0))
        seen = replace(seen, expected=expected, trust=F.pad(torch.ones(len(truth), 162), (3, expected.shape[1] - 165)))
    placed = place_body(figure, seen)
    assert torch.equal(placed.rotations[:, 1:], truth.rotations[:, 1:]) == regressed
    assert_close(*(figure.posed(poses).orientations[:, 0] for poses in (placed, truth)), atol=0.3, rtol=0)
    assert_close(placed.translation, truth.translation, atol=0.05, rtol=0)


@pytest.mark.parametrize("spans", [BODY_SPANS, FACE_SPANS])
def test_the_size_that_is_seen_follows_the_rigs(figure, evidence, spans):
    evidence = replace(evidence, confidence=torch.ones_like(evidence.confidence))
    assert seen_size(figure, rescaled(evidence, 7), spans) == pytest.approx(7, rel=0.02)
    assert seen_size(figure, evidence.select(evidence.rig_cameras == 0), spans) is None


def test_millimetres_that_are_called_metres_are_refused(evidence):
    with pytest.raises(SplatarError, match=r"about 1\.\d+e\+03 m tall"):
        metres_per_unit(demo_person().body, rescaled(evidence, 1000), metric=True, height=1.7)


def check(evidence, viewmats, held_out=False):
    names = list(CAMERAS)
    views = [
        View(image="", frame=row // COUNT, camera=names[row % COUNT], held_out=held_out and row >= 2 * COUNT)
        for row in range(len(viewmats))
    ]
    arrays = (values.numpy() for values in (evidence.points, evidence.confidence, evidence.guesses))
    capture = Capture(fps=1, frame_count=len(views), width=405, height=540, views=tuple(views))
    check_rig(capture, Observations(*arrays, np.ones(len(views), bool)), replace(evidence.cameras, viewmats=viewmats))


def test_wrong_cameras_are_found_out(evidence):
    true = evidence.cameras.viewmats
    check(evidence, true)
    misplaced = true.clone()
    misplaced[1::COUNT, 1, 3] += 0.3
    with pytest.raises(SplatarError, match="The camera 'left' does not"):
        check(evidence, misplaced)
    check(evidence, torch.cat([true[: 2 * COUNT], misplaced[2 * COUNT :]]), held_out=True)
    for order in [1, 0, 2, 3], [2, 1, 0, 3]:  # The front camera is one of the two that are swapped.
        with pytest.raises(SplatarError, match=r"(The cameras disagree|The camera 'front').* name"):
            check(evidence, true.view(-1, COUNT, 4, 4)[:, order].flatten(0, 1))
    for wrong in true.inverse(), torch.diag(torch.tensor([1.0, -1, -1, 1])) @ true:
        with pytest.raises(SplatarError, match="The cameras disagree"):
            check(evidence, wrong)


@pytest.mark.slow
@pytest.mark.parametrize(("size", "metric"), [(1.0, True), (0.8, True), (12.0, False)])
@torch.no_grad()
def test_the_fit_finds_the_true_size_and_place(figure, motion, evidence, size, metric):
    person, body = demo_person(), demo_person().body
    masks = (person.render(motion.poses[row], one)[1] for row in range(len(motion.poses)) for one in CAMERAS.values())
    edges = torch.from_numpy(np.stack([trace_outline(as_bytes(mask)) for mask in masks]))
    seen = rescaled(replace(evidence, outline=edges[..., :2], outward=edges[..., 2:]), size)
    unit = metres_per_unit(body, seen, metric=metric, height=2.0 if metric else true_height())
    found = register(body, rescaled(seen, unit), 4, fit_focal=False, height=2.0)
    fitted, poses = found.identity.applied(body), found.poses[::COUNT]
    errors = motion_errors(person, motion.poses, fitted, poses)
    print(size, unit * size, found.identity.height(body) / true_height(), errors)
    assert unit * size == pytest.approx(size if metric else 1, rel=0.015)
    assert found.identity.height(body) == pytest.approx(unit * size * true_height(), rel=0.015)
    assert errors.joints < 0.012
    assert_close(poses.translation, unit * size * motion.poses.translation, atol=0.03, rtol=0)
