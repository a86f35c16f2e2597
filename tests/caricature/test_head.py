"""The blend shapes of a real head: what grows, what stays, and what still closes."""

import pytest
import torch

from splatar.caricature.head import Head
from splatar.caricature.shapes import exaggerate
from splatar.formats.landmarks import LANDMARK
from splatar.formats.shapes import CARICATURE, region_shape
from splatar.geometry.meshes import vertex_areas
from splatar.settings.caricature import BUILT_IN_REGIONS, CaricatureSettings

from ..body.downloads import stand_in

JAW = {"jaw": {"points": [172, 397], "radius": 0.03}}


def shapes_of(body, fitted=None, **settings):
    return exaggerate(body, body.template if fitted is None else fitted, body.template, CaricatureSettings(**settings))


@pytest.fixture(scope="module")
def made(body_model):
    return shapes_of(body_model, own_regions=JAW)


def point(body, vertices, index):
    return body.landmarks.locate(vertices, body.joints)[LANDMARK[f"face_{index}"]]


def test_the_blend_is_within_a_hundredth_of_the_head_and_within_its_bound(made):
    error = made[1]
    assert 0 < error.largest < 0.01 and 0 < error.energy < error.bound


def test_only_head_and_neck_move_and_the_seam_is_gentle(made, body_model):
    assert set(made[0]) == {CARICATURE, *map(region_shape, [*BUILT_IN_REGIONS, "jaw"])}
    below = ~(body_model.regions["head"] | body_model.regions["neck"])
    for moves in made[0].values():
        assert not moves[below].any() and moves.norm(dim=1).max() > 0.002
        seam = body_model.faces[below[body_model.faces].any(1)]
        assert moves[seam].norm(dim=-1).max() < 0.0015


def test_nose_and_ears_grow(made, body_model):
    def growth(name, region):
        areas = (vertex_areas(body_model.template + one, body_model.faces)[region].sum() for one in (made[0][name], 0))
        return next(areas) / next(areas)

    nose = (body_model.template - point(body_model, body_model.template, 1)).norm(dim=1) < 0.015
    assert growth(CARICATURE, nose) > 1.5 and growth(CARICATURE, body_model.regions["ears"]) > 1.5
    assert growth(region_shape("nose"), nose) > 1.5 and growth(region_shape("nose"), body_model.regions["ears"]) == 1


def test_lids_keep_their_place_on_the_eye_and_the_lips_their_gap(made, body_model):
    for moves in made[0].values():
        for side, upper, lower in (-1, 159, 145), (1, 386, 374):
            ball = moves[body_model.regions["eyes"] & (side * body_model.template[:, 0] > 0)]
            for lid in upper, lower:
                assert (ball - point(body_model, moves, lid)).norm(dim=1).max() < 1e-4
        assert (point(body_model, moves, 13) - point(body_model, moves, 14)).norm() < 2e-4


def test_teeth_go_with_the_mouth(made, body_model):
    moves = made[0][CARICATURE]
    teeth, mouth = (moves[body_model.regions[name]].mean(0) for name in ("teeth", "mouth_cavity"))
    assert (teeth - mouth).norm() < 0.5 * mouth.norm()


def test_what_is_distinctive_grows_and_an_average_head_of_any_size_stays(body_model):
    tip = point(body_model, body_model.template, 152)
    long_chin = (
        torch.tensor([0, -0.006, 0]) * (-(((body_model.template - tip).norm(dim=1, keepdim=True) / 0.03) ** 2)).exp()
    )
    moves = shapes_of(body_model, body_model.template + long_chin, mode="distinctive")[0][CARICATURE]
    assert (point(body_model, moves, 152) - point(body_model, moves, 1))[1] < -0.002
    assert shapes_of(body_model, 1.1 * body_model.template + 0.2, mode="distinctive")[0][CARICATURE].abs().max() < 1e-5


@pytest.mark.slow
@pytest.mark.parametrize("model", ["anny", "smplx"])
def test_any_face_point_can_be_a_region_on_either_body(body_model, model):
    head = Head(body_model if model == "anny" else stand_in().body)
    assert all(head.at([index]).any() for index in range(468))
    points = {"lid": 159, "lip": 13, "corner": 133, "brow_top": 10}
    shapes, error = shapes_of(
        head.body, own_regions={name: {"points": [at], "radius": 0.003} for name, at in points.items()}
    )
    assert error.largest < 0.01 and all(moves.norm(dim=1).max() < 0.3 * head.size for moves in shapes.values())


def test_the_skin_round_the_eyes_is_hardly_stretched(made, body_model):
    near = torch.from_numpy(Head(body_model).distances(body_model.regions["eye_cavity"].numpy()) < 0.15)
    before, after = (
        vertex_areas(body_model.template + one, body_model.faces)[near] for one in (0, made[0][CARICATURE])
    )
    assert (after / before).quantile(0.95) < 1.5


def test_regions_add_to_the_whole(made, body_model):
    shapes = shapes_of(body_model, regions={"chin": -0.5})[0]
    torch.testing.assert_close(shapes[CARICATURE], made[0][CARICATURE] - 0.5 * made[0][region_shape("chin")])
