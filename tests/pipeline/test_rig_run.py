"""The demo person, filmed by four cameras, goes through the real stages."""

import json
import shutil

import pytest

from splatar.demo.rig import make_demo_rig
from splatar.demo.scoring import score_demo
from splatar.evaluate.scores import Metrics
from splatar.formats.cameras import Cameras
from splatar.formats.capture import Capture
from splatar.formats.images import read_image, write_image
from splatar.formats.motion import Motion

from ..fit.truth import demo_person
from .conftest import splatar_run

pytestmark = pytest.mark.slow

COUNT, HELD_OUT = 16, (3, 13)
SETTINGS = {
    "split": {"test_frames": [[frame, frame] for frame in HELD_OUT]},
    "subject": {"height": 2.1},  # which the calibration must overrule
    "fit": {"steps": 4},
    "avatar": {"max_splats": 40_000},
    "train": {"steps": 200, "alignments": 2, "max_frames": 42},
    "eval": {"steps": 3},
    "turntable": {"size": 64, "frame_count": 2},
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rig")
    make_demo_rig(demo_person().body, folder / "four", (360, 480), COUNT)
    (folder / "settings.yaml").write_text(json.dumps(SETTINGS))
    splatar_run(folder / "four", folder / "settings.yaml", "--cores=1")
    return folder / "results" / "four"


def test_the_avatar_has_the_true_size_and_one_true_pose_for_each_time(results):
    assert Motion.load(results / "motion.npz").frames.tolist() == list(range(COUNT))
    cameras = Cameras.load(results / "cameras.json")
    assert len(cameras.views) == 4 * COUNT
    assert len({view.viewmat for view in cameras.views}) == 4
    errors = score_demo(demo_person(), results).motion
    print(errors)
    assert errors.scale == pytest.approx(1, abs=0.02)
    assert errors.joints < 0.02
    assert errors.tilt < 2


def test_held_out_times_are_scored_from_different_cameras(results):
    trained = json.loads((results / "work" / "training.json").read_text())["frames"]
    assert not set(trained) & set(HELD_OUT)
    assert len(set(trained)) < len(trained) / 3
    strict = Metrics.load(results / "eval" / "metrics.json").protocols["strict"]
    assert tuple(strict.frames) == HELD_OUT
    assert strict.mean["iou"] > 0.88
    assert len({path.stem[-2:] for path in (results / "eval" / "strict").iterdir()}) == 2
    assert (results / "report.html").exists() and not (results / "scene.ply").exists()


def test_no_cameras_picture_of_a_held_out_time_reaches_the_avatar(results, tmp_path):
    shutil.copytree(results.parents[1], tmp_path, dirs_exist_ok=True, symlinks=True)
    copy = tmp_path / "results" / "four"
    for view in Capture.load(copy / "work" / "frames" / "capture.json").views:
        if view.held_out:
            path = copy / "work" / "frames" / view.image
            write_image(path, read_image(path)[:, ::-1, ::-1].copy())
    rerun = "--", "--forcerun", "landmarks", "--until", "train"
    splatar_run(results.parents[1] / "four", tmp_path / "settings.yaml", "--cores=1", *rerun)
    assert (copy / "avatar.safetensors").read_bytes() == (results / "avatar.safetensors").read_bytes()
    assert (copy / "motion.npz").read_bytes() != (results / "motion.npz").read_bytes()
