"""The detector itself: on nobody, and on real people."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

from splatar.capture.frames import extract_frames
from splatar.errors import SplatarError
from splatar.formats.capture import CAPTURE_FILE, Capture
from splatar.formats.images import read_image, write_image
from splatar.formats.landmarks import LANDMARK, LANDMARK_GROUPS
from splatar.formats.observations import OBSERVATIONS_FILE, Observations
from splatar.formats.video import write_video
from splatar.perceive import landmarks
from splatar.perceive.cameras import camera_is_static
from splatar.perceive.matte import finger_bones, refine_matte
from splatar.settings.sections import FrameSettings, SplitSettings


def detect(video, folder, count, test_frames=()):
    frames = folder / "frames"
    extract_frames(video, frames, FrameSettings(max_count=count), SplitSettings(test_frames=test_frames))
    landmarks.detect_landmarks(frames, folder / "landmarks", threads=2)
    return Capture.load(frames / CAPTURE_FILE), Observations.load(folder / "landmarks" / OBSERVATIONS_FILE)


def test_the_stages_do_not_import_torch():
    modules = ["capture.frames", "perceive.landmarks", "perceive.cameras", "perceive.masks", "perceive.selection"]
    code = f"import sys, {', '.join(f'splatar.{name}' for name in modules)}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_nobody_gives_one_sentence_and_no_log_noise(tmp_path, capfd):
    ramp = np.broadcast_to(np.arange(200, dtype=np.uint8)[None, :, None], (160, 200, 3))
    write_video(tmp_path / "room.mkv", [ramp] * 8, 30)
    with pytest.raises(SplatarError, match=r"^No person was found in the video\. See .*landmarks-refused\.jpg$"):
        detect(tmp_path / "room.mkv", tmp_path, 8)
    assert not (tmp_path / "landmarks").exists()
    lines = capfd.readouterr().err.splitlines()
    assert all(line.startswith(("frames:", "landmarks:")) for line in lines if line.strip())


def test_neither_threads_nor_held_out_pixels_change_the_training_views(samples, tmp_path, monkeypatch):
    monkeypatch.setattr(landmarks, "_RUN_VIEWS", 6)
    capture, first = detect(samples / "clips" / "turn-short.mp4", tmp_path, 12, [[20, 22]])
    frames = shutil.copytree(tmp_path / "frames", tmp_path / "altered")
    for view in capture.views:
        if view.held_out:
            write_image(frames / view.image, np.roll(read_image(frames / "000000.jpg"), 90, axis=1))
    landmarks.detect_landmarks(frames, tmp_path / "again", threads=1)
    second = Observations.load(tmp_path / "again" / OBSERVATIONS_FILE)
    assert first.valid.sum() >= 14
    for row, view in enumerate(capture.views):
        same = [np.array_equal(array[row], getattr(second, name)[row]) for name, array in vars(first).items()]
        masks = {(tmp_path / name / view.png_name).read_bytes() for name in ("landmarks", "again")}
        assert all(same) == (len(masks) == 1) == (not view.held_out)


def test_a_talking_head_has_a_face_and_no_limbs(samples, tmp_path):
    _, observations = detect(samples / "clips" / "talking-head.mp4", tmp_path, 5)
    assert observations.confidence[:, LANDMARK_GROUPS["face"]].min() > 0.9
    assert not observations.confidence[:, LANDMARK["left_elbow"] : LANDMARK_GROUPS["face"].start].any()
    assert (observations.points[:, LANDMARK["left_ear"], 0] > observations.points[:, LANDMARK["right_ear"], 0]).all()


def test_touching_hands_are_told_apart_and_the_matte_agrees_with_sam(samples, tmp_path):
    capture, observations = detect(samples / "clips" / "signing.mkv", tmp_path, 4, [[40, 44]])
    row = [view.frame for view in capture.views].index(42)
    points, confidence = observations.points[row], observations.confidence[row]
    thumbs = [LANDMARK["right_hand_4"], LANDMARK["left_hand_4"]]
    assert confidence[thumbs].min() > 0.5
    assert np.diff(points[thumbs, 0]) > 70  # they point away from each other

    image, rough = read_image(tmp_path / "frames" / "000042.jpg"), read_image(tmp_path / "landmarks" / "000042.png")
    ours = refine_matte(image, rough, finger_bones(rough.shape, points, confidence), None) > 127
    theirs = read_image(samples / "clips" / "masks" / "signing" / "000042.png") > 0
    assert (ours & theirs).sum() / (ours | theirs).sum() > 0.99


@pytest.mark.parametrize(("clip", "static"), [("handheld.mp4", False), ("turn-short.mp4", True)])
def test_real_cameras(samples, tmp_path, clip, static):
    capture, _ = detect(samples / "clips" / clip, tmp_path, 5)
    assert camera_is_static(tmp_path / "frames", tmp_path / "landmarks", capture) == static
