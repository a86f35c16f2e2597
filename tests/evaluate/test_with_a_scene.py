"""The whole-frame protocols, and that held-out pixels reach neither the scene nor the face's texture."""

import shutil
from functools import cache, partial
from unittest.mock import patch

import numpy as np
import pytest

from splatar.capture.footage import Footage
from splatar.evaluate.scores import METRICS_FILE, Metrics
from splatar.evaluate.stills import held_out_stills
from splatar.formats.images import read_image, write_image
from splatar.scene.model import SCENE_FILE
from splatar.settings.paper import LossSettings
from splatar.settings.scene import SceneSettings

from ..train import studio as studios

CHOICES = {"scene": SceneSettings(steps=48, max_splats=1000, max_side=64), "loss": LossSettings(face=0.8)}


def train(studio, fit, out):
    with patch.object(studios, "train_avatar", partial(studios.train_avatar, **CHOICES)):
        studio.train(out, fit, steps=5, alignments=0)
    return out


trained_once = cache(train)


@pytest.fixture
def run(tmp_path_factory, tmp_path):
    studio, shared = studios.small_run(tmp_path_factory)
    out = trained_once(studio, shared / "fit", shared.with_name("shared with a scene"))
    return studios.Studio(shutil.copytree(studio.folder, tmp_path / "studio")), shutil.copytree(out, tmp_path / "out")


def psnr(*files):
    first, second = (read_image(file) / 255 for file in files)
    return -10 * np.log10(np.square(first - second).mean())


def test_whole_frames_are_scored_in_the_scene_and_against_the_nearest_training_frame(run):
    studio, out = run
    studio.evaluate(out, frames=(31,), fitting="descent", steps=2, mask_steps=0)
    metrics, photo = Metrics.load(out / "eval" / METRICS_FILE), studio.folder / "000031.jpg"
    pictures = {name: out / "eval" / name / "000031.png" for name in ("background_fitted", "background_unfitted")}
    for name, picture in (pictures | {"nearest_frame": studio.folder / "000030.jpg"}).items():
        assert metrics.protocols[name].frames[31]["psnr"] == pytest.approx(psnr(picture, photo), abs=1e-3), name
    assert read_image(pictures["background_fitted"])[10:30, 10:30].mean((0, 1)) == pytest.approx([0, 204, 0], abs=20)
    assert "2 steps of descent" in metrics.conditions and "in its scene" in metrics.conditions


def test_a_frame_with_an_empty_mask_is_in_no_protocol_and_does_not_stop_the_report(run):
    studio, out = run
    studio.erase_masks([3])
    studio.evaluate(out, frames=(16, 31), fitting="descent", steps=1, mask_steps=0)
    metrics = Metrics.load(out / "eval" / METRICS_FILE)
    stills = held_out_stills(Footage.load(**studio.perception), metrics, out / "eval", 64)
    assert list(stills) == [31] and "fitted, in its scene" in stills[31]
    assert list(metrics.protocols["nearest_frame"].frames) == [31]


def test_held_out_pictures_and_masks_change_neither_scene_nor_avatar(run, tmp_path_factory, tmp_path):
    studio, out = run
    for name in "000016.jpg", "000031.jpg", "000016.png":
        write_image(studio.folder / name, np.roll(read_image(studio.folder / name), 25, 1))
    altered = train(studio, studios.small_run(tmp_path_factory)[1] / "fit", tmp_path / "altered")
    for name in SCENE_FILE, "avatar.safetensors", "cameras.json":
        assert (altered / name).read_bytes() == (out / name).read_bytes(), name
