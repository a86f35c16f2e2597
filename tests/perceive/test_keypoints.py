"""The 133-point estimators: mmpose's files, rtmlib on stand-in networks, and following one person."""

import json

import numpy as np
import pytest
import torch

from splatar.errors import SplatarError
from splatar.formats.capture import CAPTURE_FILE, Capture, View
from splatar.formats.images import write_image
from splatar.formats.landmarks import LANDMARK, LANDMARK_GROUPS
from splatar.perceive.keypoints import as_observations, confidences
from splatar.perceive.wholebody import detect_keypoints, follow_one
from splatar.settings.estimators import LandmarkSettings

EYES_AND_CHIN = {23 + 36: (-4, -30), 23 + 45: (4, -30), 23 + 8: (0, -20)}  # right eye, left eye, chin


def person(x, y, size=1.0, score=0.9):
    points = np.random.default_rng(0).uniform(-30, 30, (133, 2))
    points[list(EYES_AND_CHIN)] = list(EYES_AND_CHIN.values())
    return np.column_stack([size * points + (x, y), np.full(133, score)]).astype(np.float32)


def capture_of(frames, held_out=(), **fields):
    views = tuple(View(image=f"{frame:06d}.png", frame=frame, held_out=frame in held_out) for frame in frames)
    return Capture(**{"fps": 30, "frame_count": max(frames) + 1, "width": 400, "height": 300, "views": views} | fields)


def test_points_land_in_the_columns_of_their_names():
    keypoints = person(100, 100)
    seen = as_observations(keypoints[None], 400, 300)
    names = {0: "nose", 5: "left_shoulder", 16: "right_ankle", 19: "left_heel", 91: "left_hand_0", 132: "right_hand_20"}
    for index, name in names.items():
        assert seen.points[0, LANDMARK[name]].tolist() == keypoints[index, :2].tolist()
    assert np.count_nonzero(seen.confidence) == 131  # all but the small toes


def test_a_face_drawn_on_the_back_of_the_head_is_dropped():
    mirrored = person(100, 100) * (-1, 1, 1) + (200, 0, 0)
    seen = as_observations(np.stack([person(100, 100), mirrored, person(100, 100, score=0.1)]), 400, 300)
    assert seen.confidence[:, LANDMARK_GROUPS["face"]].max(1).tolist() == [1, 0, 0]
    assert seen.valid.tolist() == [True, True, False]


def test_confidence_does_not_depend_on_the_scale_of_unbounded_scores():
    keypoints = person(0, 0, score=1)
    keypoints[:20, 2] = np.linspace(0, 1, 20)
    assert confidences(keypoints * (1, 1, 7)) == pytest.approx(confidences(keypoints))
    assert confidences(keypoints)[[0, 19]].tolist() == [0, 1]


def test_one_person_is_followed_past_a_larger_one_and_through_a_gap():
    def people(view):
        ours, other = person(60 + view.frame, 100), person(300, 150, size=2)
        return np.stack([[ours, person(200, 50, size=0.5)], [other, ours], [other], [other, ours]][view.frame])

    keypoints = follow_one(people, capture_of(range(4)))
    assert keypoints[:, 23 + 8, 0].tolist() == [60, 61, 0, 63]


def test_held_out_views_do_not_steer_the_others():
    def followed(drift):
        def people(view):
            return np.stack([person(100 + drift, 100)] if view.held_out else [person(100, 100), person(130, 100, 0.99)])

        return follow_one(people, capture_of(range(3), held_out=[1]))[[0, 2]]

    assert (followed(0) == followed(30)).all()


def mmpose_frames(first):
    def instance(one):
        return {"keypoints": one[:, :2].tolist(), "keypoint_scores": one[:, 2].tolist(), "bbox": [[0, 0, 9, 9]]}

    return [{"frame_id": first + n, "instances": [instance(person(200 + n, 200))] * (n != 4)} for n in range(5)]


def from_file(folder, content):
    capture_of([0, 3, 4], source_size=(800, 600)).save(folder / CAPTURE_FILE)
    (file := folder / "résultats vidéo.json").write_text(json.dumps(content, indent="\t"), "utf-8-sig", newline="\r\n")
    detect_keypoints(folder, folder / "out.npy", LandmarkSettings(estimator="mmpose", file=file), "cpu", 1)
    return np.load(folder / "out.npy")


@pytest.mark.parametrize("content", [mmpose_frames(0), {"meta_info": {}, "instance_info": mmpose_frames(1)}])
def test_both_of_mmposes_files_give_the_same_frames_at_the_stored_size(tmp_path, content):
    assert from_file(tmp_path, content)[:, 23 + 8, :2].tolist() == [[100.25, 90.25], [101.75, 90.25], [0, 0]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"images": []}, "not what mmpose saves"),
        (mmpose_frames(0)[:2], "describes 2 frames, but the video has 5"),
        ([{"frame_id": 0, "instances": [{"keypoints": [[0, 0]] * 17, "keypoint_scores": [1] * 17}]}], "has 17 points"),
    ],
)
def test_another_file_is_refused_with_the_cause(tmp_path, content, cause):
    with pytest.raises(SplatarError, match=cause):
        from_file(tmp_path, content)


class Detector(torch.nn.Module):
    """Has the inputs and outputs of mmdeploy's YOLOX, and finds somebody if the last channel, its red, is lit."""

    def forward(self, image):
        score = (image[:, 2, :100].amax() > 250).float()
        return (torch.tensor([[[160.0, 80, 480, 400, 1]]]) * score,)


class RedSpotter(torch.nn.Module):
    """Has those of mmdeploy's SimCC models, with two bins a pixel. Every point is where the first channel peaks."""

    def forward(self, image):
        red = image[:, :1].expand(1, 133, -1, -1)
        return tuple((red.amax(axis) - red.amin()).repeat_interleave(2, -1) for axis in (2, 3))


@pytest.mark.filterwarnings("ignore")
def test_rtmlib_gets_each_networks_channel_order_and_returns_frame_pixels(tmp_path):
    files = {"detector_model": (Detector(), (640, 640)), "pose_model": (RedSpotter(), (384, 288))}
    for name, (network, size) in files.items():
        torch.onnx.export(network, (torch.zeros(1, 3, *size),), tmp_path / f"{name}.onnx", dynamo=False)
    capture_of([0, 1]).save(tmp_path / CAPTURE_FILE)
    image = np.zeros((300, 400, 3), np.uint8)
    image[100:104, 120:124, 2] = 255
    write_image(tmp_path / "000001.png", image)
    image[50:52, 230:232, 0] = 255
    write_image(tmp_path / "000000.png", image)
    settings = LandmarkSettings(estimator="dwpose", **{name: tmp_path / f"{name}.onnx" for name in files})
    detect_keypoints(tmp_path, tmp_path / "out.npy", settings, "auto", 1)
    found, nobody = np.load(tmp_path / "out.npy")
    assert found[:, :2] == pytest.approx(np.tile([231, 51], (133, 1)), abs=0.6)
    assert not nobody.any()

    (tmp_path / "pose_model.onnx").write_text("no network")
    with pytest.raises(SplatarError, match="not an ONNX model"):
        detect_keypoints(tmp_path, tmp_path / "out.npy", settings, "auto", 1)
