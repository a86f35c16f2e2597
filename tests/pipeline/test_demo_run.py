"""A real run gives the promised files, comes near the demo's truth, and learns nothing from held-out frames."""

import cv2
import numpy as np
import pytest
import torch
from safetensors import safe_open

import splatar
from splatar.cli.pipeline.cache import baked_body
from splatar.cli.pipeline.stages import STAGES
from splatar.demo.scoring import score_demo
from splatar.evaluate.metrics import mean_scores
from splatar.evaluate.scores import Metrics
from splatar.formats.cameras import Cameras
from splatar.formats.observations import Observations
from splatar.geometry.cameras import CameraPath
from splatar.settings.layers import merge
from splatar.settings.load import resolve
from splatar.train.history import TrainingHistory
from splatar.train.stage import train_avatar

from ..fit.truth import demo_person
from .conftest import FRAME_COUNT, HELD_OUT, SETTINGS, SIZE, DemoRun


@pytest.fixture(scope="module")
def scores(demo):
    return score_demo(demo_person(), demo.results)


def test_avatar_motion_and_cameras_replay_the_video(demo):
    with safe_open(demo.results / "avatar.safetensors", "np") as file:
        assert '"version"' in file.metadata()["splatar"]
    avatar = splatar.Avatar.load(demo.results / "avatar.safetensors")
    motion, cameras = splatar.Motion.load(demo.results / "motion.npz"), Cameras.load(demo.results / "cameras.json")
    assert motion.frames.tolist() == [view.frame for view in cameras.views] == list(range(FRAME_COUNT))
    assert cameras.static
    assert len(avatar.rows) <= SETTINGS["avatar"]["max_splats"]
    for frame in (0, 15, 42):
        image, alpha = avatar.render(motion.poses[frame], CameraPath.of(cameras)[frame])
        misses = (image - torch.from_numpy(demo.frames[frame]) / 255)[alpha > 0.98]
        assert len(misses) > 0.08 * alpha.numel()
        assert misses.abs().mean() < 0.04


@pytest.mark.parametrize("protocol", ["strict", "fitted"])
def test_held_out_renders_are_whole_frames_with_straight_alpha(demo, protocol):
    folder = demo.results / "eval" / protocol
    assert sorted(file.name for file in folder.iterdir()) == [f"{frame:06d}.png" for frame in HELD_OUT]
    render = cv2.imdecode(np.fromfile(folder / "000001.png", np.uint8), cv2.IMREAD_UNCHANGED)
    assert render.shape == (SIZE[1], SIZE[0], 4)
    faint, solid = (render[..., 3] > 20) & (render[..., 3] < 80), render[..., 3] > 240
    assert render[faint, :3].mean() > 0.6 * render[solid, :3].mean()
    assert not render[:, :20, 3].any()


def test_scores_name_their_protocol_and_fitting_helps(demo):
    protocols = Metrics.load(demo.results / "eval" / "metrics.json").protocols
    papers = [f"{picture}_{pose}" for picture in ("background", "masked") for pose in ("unfitted", "fitted")]
    for name in "strict", "fitted", *papers, "nearest_frame":
        assert tuple(protocols[name].frames) == HELD_OUT and protocols[name].description
    strict, fitted = protocols["strict"].mean, protocols["fitted"].mean
    assert fitted["inside"] > strict["inside"] > 24
    assert fitted["iou"] > 0.955


def test_training_lowers_the_loss_without_held_out_frames(demo):
    history = TrainingHistory.load(demo.results / "work" / "training.json")
    assert not set(history.frames) & set(HELD_OUT)
    assert np.mean(history.losses[-10:]) < 0.8 * np.mean(history.losses[:10])
    assert not (demo.results / "work" / "checkpoint.safetensors").exists()


def test_the_turntable_shows_the_whole_person_from_changing_sides(demo):
    video, frames = cv2.VideoCapture(str(demo.results / "turntable.mp4")), []
    while (frame := video.read()[1]) is not None:
        frames.append(frame)
    person = np.stack(frames).min(-1) < 225
    assert person.shape == (6, 128, 128)
    assert (person.any(2).sum(1) > 90).all()
    assert not person[:, [0, -1]].any()
    assert (person[0] != person[1]).mean() > 0.01


def test_the_report_is_one_file(demo):
    page = (demo.results / "report.html").read_text(encoding="utf-8")
    assert "data:image/" in page
    assert page.count('src="') == page.count('src="data:')


def test_a_second_run_does_nothing(demo):
    outputs = [file for file in demo.results.rglob("*") if file.suffix in (".safetensors", ".npz", ".png", ".html")]
    before = [file.stat().st_mtime_ns for file in outputs]
    assert demo.run().startswith("Up to date")
    assert [file.stat().st_mtime_ns for file in outputs] == before


def test_motion_size_and_lens_are_near_the_truth(scores):
    assert scores.motion.joints < 0.035
    assert scores.motion.fingers < 0.035
    assert scores.motion.tilt < 3
    assert scores.motion.scale == pytest.approx(1, abs=0.03)
    assert scores.focal == pytest.approx(1, abs=0.25)


def test_the_avatar_looks_right_in_unseen_poses_from_unseen_cameras(scores):
    for pose, views in scores.unseen.items():
        assert mean_scores(views).iou > 0.885, pose
        assert mean_scores(views).inside > 17.2, pose


def train_briefly(work, out):
    """Long enough for all phases, two alignments, and the background's growth and recutting of the masks."""
    brief = {"train": {"steps": 10, "alignments": 2}, "scene": {"steps": 80}}
    settings = resolve(merge([SETTINGS, brief]))
    train_avatar(
        **{name: work / name for name in ("frames", "landmarks", "masks", "fit")},
        body=baked_body(),
        out_avatar=out / "avatar.safetensors",
        **{f"out_{name}": out / name for name in ("motion", "cameras", "history")},
        checkpoint=out / "checkpoint",
        **{name: getattr(settings, name) for name in STAGES["train"].sections},
    )
    return [(out / name).read_bytes() for name in ("avatar.safetensors", "cameras", "scene.ply")]


def altered_in_held_out_frames(demo, folder):
    frames = list(demo.frames)
    frames[1] = np.zeros_like(frames[1])
    frames[20], frames[21] = np.roll(frames[44], 40, 1), frames[5][:, ::-1]
    frames[46] = frames[2][..., ::-1]
    altered = DemoRun(folder)
    altered.write_inputs(frames)
    return altered


def test_held_out_frames_have_no_say_in_the_avatar(demo, tmp_path):
    altered = altered_in_held_out_frames(demo, tmp_path)
    altered.run("--", "--until", "fit")

    files = (run.results / "work" / "landmarks" / "observations.npz" for run in (demo, altered))
    before, after = (Observations.load(file).points for file in files)
    assert tuple(np.flatnonzero((before != after).any((1, 2)))) == HELD_OUT
    trained = train_briefly(demo.results / "work", tmp_path / "before")
    assert train_briefly(altered.results / "work", tmp_path / "after") == trained


@pytest.mark.slow
def test_nor_in_a_longer_training(demo, tmp_path):
    altered = altered_in_held_out_frames(demo, tmp_path)
    altered.run("--", "--until", "train")
    for name in ("avatar.safetensors", "cameras.json", "scene.ply"):
        assert (altered.results / name).read_bytes() == (demo.results / name).read_bytes()
