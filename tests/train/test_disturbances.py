"""What happens in front of the lens, or inside the camera, is not learnt as part of the person."""

import pytest
import torch

from splatar.demo.scoring import true_body
from splatar.formats.images import read_image, write_image
from splatar.formats.motion import Motion
from splatar.geometry.cameras import CameraPath
from splatar.train.sightings import Sighting, stillness
from splatar.train.targets import Target
from splatar.train.trainer import Trainer

from ..fit.truth import as_bytes, demo_person
from .studio import CAMERA, Studio


def test_a_hole_deep_in_the_mask_is_an_object_in_front():
    person = demo_person()
    pose, body = person.motion(50).poses[0], true_body(person)
    colour, coverage = person.render(pose, CAMERA)
    whole = torch.from_numpy(as_bytes(torch.cat([colour, coverage[..., None]], -1)))
    x, y = CAMERA.project(pose.translation[None] + torch.tensor([0, 0.2, 0]))[0].long().tolist()
    holed = whole.clone()
    holed[y - 6 : y + 6, x - 30 : x + 4] = 0

    assert not len(Sighting.of(body, pose, Target(whole, CAMERA)).target.occluded)
    completed = Sighting.of(body, pose, Target(holed, CAMERA)).target.completed_by(colour, coverage)
    assert abs(completed.int() - whole)[y - 6 : y + 6, x - 12 : x + 4].max() <= 1


def test_a_moving_arm_counts_less_than_the_still_trunk():
    motion, body = demo_person().motion(50).select([0, 0, 0]), true_body(demo_person())
    motion.frames[:] = torch.arange(3)
    motion.poses.rotations[:, 16, 2] += torch.tensor([-0.8, 0, 0.8])
    cameras = CameraPath(CAMERA.viewmat.expand(3, 4, 4), 4 * CAMERA.K.expand(3, 3, 3), CAMERA.width, CAMERA.height)
    weights = stillness(body, motion, cameras, [[0, 1, 2]], [1])[0]
    assert weights[body.regions["left_hand"]].max() < 0.1
    assert weights[body.regions["right_hand"]].min() > 0.99


def test_a_darker_frame_gets_its_own_exposure(tmp_path, monkeypatch):
    studio = Studio.film(tmp_path / "frames", [0, 1, 2, 3])
    dark = studio.folder / "000002.jpg"
    write_image(dark, (0.8 * read_image(dark)).astype("uint8"))
    exposures, avatar = [], Trainer.avatar
    monkeypatch.setattr(Trainer, "avatar", lambda self: exposures.append(self.exposures.mean(1)) or avatar(self))
    studio.fit(tmp_path)
    studio.train(tmp_path, steps=80, alignments=0)
    assert (exposures[-1][2] - exposures[-1][[0, 1, 3]].mean()).exp() == pytest.approx(0.8, abs=0.07)
    fitted, trained = (Motion.load(folder / "motion.npz").poses for folder in (tmp_path / "fit", tmp_path))
    torch.testing.assert_close(vars(trained), vars(fitted))  # no alignments were asked for
