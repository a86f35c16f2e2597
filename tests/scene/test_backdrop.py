"""The background learns the room and not the person, within its cap, on either device and past a checkpoint."""

from dataclasses import replace

import numpy as np
import pytest
import roma
import torch

from splatar.demo.room import BACK_WALL
from splatar.demo.video import handheld_cameras
from splatar.formats.cameras import Cameras, ViewCamera
from splatar.formats.images import encode_image
from splatar.formats.motion import Pose
from splatar.geometry.cameras import CameraPath
from splatar.settings.scene import SceneSettings
from splatar.train.backdrop import Backdrop
from splatar.train.targets import Target

from .room import empty_room, film, speckled_corner

CAMERAS, HELD_OUT, CPU = handheld_cameras((48, 64), 7), 3, torch.device("cpu")


def backdrop(footage, cameras, device=CPU, source="reconstructed", **settings):
    static, random = cameras[0] is cameras[1], torch.Generator().manual_seed(0)
    across, along = torch.rand(2, 150, generator=random)
    wall = torch.stack([6 * across - 3, 3 * along, torch.full((150,), BACK_WALL)], 1)
    floor = torch.stack([4 * across - 2, 0 * along, BACK_WALL + 2.5 * along], 1)
    document = Cameras(
        width=cameras[0].width,
        height=cameras[0].height,
        static=static,
        source="guessed" if static else source,
        views=[
            ViewCamera(frame=row, K=one.K.tolist(), viewmat=one.viewmat.tolist()) for row, one in enumerate(cameras)
        ],
        points=[] if static else [(*point, 128, 128, 128) for point in torch.cat([wall, floor]).tolist()],
    )
    views = footage.views(held_out=False)
    pelvis = torch.tensor([0, 0.9, 0]).expand(len(views), 3)
    settings = SceneSettings(**{"steps": 200, "max_splats": 2000} | settings)
    return Backdrop(footage, document, views, pelvis, settings, 0, device)


def error(scene, camera):
    return float((scene.render(camera)[0] - torch.from_numpy(empty_room(camera)) / 255).abs().mean())


def redness(scene, camera):
    image = scene.render(camera)[0]
    return float((image[..., 0] - image[..., 1:].amax(-1))[:, 18:30].max())


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    return film(tmp_path_factory.mktemp("room"), CAMERAS, empty_room, [HELD_OUT])


@pytest.fixture(scope="module")
def trained(footage):
    training = backdrop(footage, CAMERAS)
    first = training.scene()
    training.advance(1)
    return first, training.scene()


def test_an_unseen_view_shows_the_room_without_the_person(trained):
    first, last = trained
    neighbour = np.abs(empty_room(CAMERAS[HELD_OUT + 1]) / 255 - empty_room(CAMERAS[HELD_OUT]) / 255).mean()
    assert error(last, CAMERAS[HELD_OUT]) < min(neighbour, 0.5 * error(first, CAMERAS[HELD_OUT]))
    assert max(redness(last, camera) for camera in CAMERAS) < 0.4  # the person's is 1, and the floor's 0.15


def test_splats_multiply_up_to_the_cap_and_learn_shape_and_direction(trained):
    first, last = trained
    assert len(first) < len(last) <= 2000
    assert (last.scales.amax(1) / last.scales.amin(1)).median() > 1.1 and last.harmonics[:, 1:].any()


def test_a_static_camera_starts_from_the_clean_plate(tmp_path):
    cameras = [CAMERAS[3]] * 6
    training = backdrop(film(tmp_path, cameras, empty_room, places=[-0.6] * 3 + [0.6] * 3), cameras, steps=240)
    training.advance(1)
    scene = training.scene()
    assert error(scene, cameras[0]) < 0.04 and scene.harmonics.shape[1] == 1
    assert scene.means[:, 1].min() > -0.2 and scene.means[scene.means[:, 1] > 0.5, 2].max() < -0.5  # floor and wall


def test_a_splat_that_hides_the_person_is_pruned(footage):
    training = backdrop(footage, CAMERAS)
    count = len(training.scene())
    training.field.rows["anchors"][0] = torch.tensor([0, 1.0, 0]).lerp(CAMERAS[2].position, 0.4)
    assert len(training.scene()) == count - 1


def test_a_mask_that_was_cut_again_still_ends_at_a_desk(footage):
    training = backdrop(replace(footage, hidden_below={0: 36}), CAMERAS)
    training.masks[0] = torch.tensor(list(encode_image(footage.mask(0), ".png")), dtype=torch.uint8)
    first = Target.cut_out(training.footage, 0, training.path[0])
    assert len(first.pixels) < len(Target.cut_out(footage, 0, training.path[0]).pixels)
    assert training.person_targets([first])[0].pixels.equal(first.pixels)


def test_a_restored_run_ends_the_same(footage, trained):
    killed, resumed = backdrop(footage, CAMERAS), backdrop(footage, CAMERAS)
    killed.advance(0.2)
    resumed.restore({name: values.detach().clone() for name, values in killed.state().items()})
    resumed.advance(1)
    torch.testing.assert_close(vars(resumed.scene()), vars(trained[1]), rtol=0, atol=0)


@pytest.mark.parametrize(("source", "least", "most"), [("reconstructed", 0, 0.5), ("supplied", 0.999, 1.001)])
def test_a_wrong_camera_is_refined_unless_supplied_and_the_person_keeps_their_picture(tmp_path, source, least, most):
    footage, given, turn = film(tmp_path, CAMERAS, speckled_corner), list(CAMERAS), torch.eye(4)
    turn[:3, :3] = roma.rotvec_to_rotmat(torch.tensor([1 / given[2].K[0, 0], 0, 0]))  # one pixel
    given[2] = replace(given[2], viewmat=turn @ given[2].viewmat)
    training = backdrop(footage, given, source=source, steps=140 if source == "reconstructed" else 7)
    training.advance(1)
    place = torch.tensor([[0, 0.9, BACK_WALL]])
    poses, cameras = training.refined(Pose(torch.zeros(7, 55, 3), place.expand(7, 3), torch.zeros(7, 0)))
    refined = CameraPath.of(cameras)[2]
    before, after = ((one.project(place) - CAMERAS[2].project(place)).norm() for one in (given[2], refined))
    assert least <= after / before <= most
    torch.testing.assert_close(refined.project(poses.translation[2:3]), given[2].project(place), atol=1e-3, rtol=0)


@pytest.mark.slow
def test_a_gpu_takes_the_same_steps(footage, gpu):
    scenes = []
    for device in CPU, gpu.device:
        training = backdrop(footage, CAMERAS, device, steps=2, max_splats=1000, max_side=64)
        training.advance(1)
        training.field = training.field.densified(training._hiding_person(), 1000, torch.Generator().manual_seed(0))
        scenes.append(training.scene().render(CAMERAS[HELD_OUT])[0])
    np.testing.assert_allclose(*scenes, atol=0.02)
