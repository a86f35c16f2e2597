"""A rig's folder, in each layout, becomes a capture whose views have the right picture, time and camera."""

import json
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from splatar.capture.frames import extract_frames
from splatar.capture.layouts import recognise, source_files
from splatar.capture.rig.colour import Grade
from splatar.capture.rig.lenses import Pinhole
from splatar.capture.rig.model import Clip, lens_of
from splatar.capture.rig.timeline import Reel, Stretch, Timeline
from splatar.errors import SplatarError
from splatar.formats.cameras import Cameras
from splatar.formats.capture import Capture
from splatar.formats.images import read_image
from splatar.formats.video import write_video
from splatar.settings.sections import FrameSettings, SplitSettings

from .written import put

WIDTH, HEIGHT = 22, 32  # NeRSemble's shape
K = np.array([[40.0, 0, 10], [0, 41, 15], [0, 0, 1]])
NAMES, SERIALS = ("a", "Zoë b"), ("222200037", "220700191")
VIEWMATS = np.tile(np.eye(4), (2, 1, 1))
VIEWMATS[:, :3, :3], VIEWMATS[:, :3, 3] = Rotation.random(2, 0).as_matrix(), [[1, 2, 3], [-3, 1, 2]]


def picture(camera, frame):
    """Its colour says which it is."""
    return np.full((HEIGHT, WIDTH, 3), (40 + 100 * camera, 20 + 20 * frame, 128), np.uint8)


def film(path, camera, count=6, fps=30):
    path.parent.mkdir(parents=True, exist_ok=True)
    write_video(path, (picture(camera, frame) for frame in range(count)), fps)


def calibration(unit="m", **changes):
    entries = {
        name: {"size": [WIDTH, HEIGHT], "K": K, "world_to_camera": viewmat}
        for name, viewmat in zip(NAMES, VIEWMATS, strict=True)
    }
    entries["a"] |= changes
    return {"unit": unit, "cameras": entries}


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    for camera in range(2):
        film(folder / f"{camera}.mp4", camera)
    return [folder / f"{camera}.mp4" for camera in range(2)]


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


@pytest.fixture
def rig(tmp_path, videos):
    for name, video in zip(NAMES, videos, strict=True):
        link(tmp_path / "rig" / f"{name}.MP4", video)
    put(tmp_path / "rig" / "calibration.json", calibration())
    return tmp_path / "rig"


def extracted(folder, out, test_frames=((2, 2),), **frames):
    extract_frames(folder, out / "frames", FrameSettings(**frames), SplitSettings(test_frames=test_frames))
    return Capture.load(out / "frames" / "capture.json"), Cameras.load(out / "frames" / "supplied" / "cameras.json")


def colour(out, view):
    return read_image(out / "frames" / view.image).mean((0, 1))


def test_each_view_has_its_own_picture_mask_and_camera_and_a_time_is_held_out_whole(rig, tmp_path):
    (rig / "a.MP4").unlink()
    film(rig / "a.mp4", 0, count=9)
    text = json.dumps(calibration("mm", first_frame=2), default=np.ndarray.tolist, indent=1)
    (rig / "calibration.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    put(rig / "backgrounds" / "a.png", picture(1, 9))
    for name, count in zip(NAMES, (9, 6), strict=True):
        for frame in range(count):
            put(
                rig / "masks" / name / f"{frame + 5}.png",
                np.uint8(np.arange(WIDTH * HEIGHT) <= frame).reshape(HEIGHT, -1),
            )
    capture, cameras = extracted(rig, tmp_path)
    assert [(view.frame, view.camera) for view in capture.views] == [(t, name) for t in range(6) for name in NAMES]
    assert capture.pose_rows() == [view.frame for view in capture.views]
    assert capture.first_views() == [0, 2, 4, 6, 8, 10]
    assert cameras.is_rig and cameras.metric and cameras.static
    for view, camera in zip(capture.views, cameras.views, strict=True):
        number = NAMES.index(view.camera)
        own_frame = view.frame + 2 * (view.camera == "a")
        assert view.held_out == (view.frame == 2)
        assert colour(tmp_path, view) == pytest.approx(picture(number, own_frame)[0, 0], abs=4)
        assert np.count_nonzero(read_image(tmp_path / "frames/supplied/masks" / view.png_name)) == own_frame + 1
        np.testing.assert_allclose(camera.viewmat[:3], VIEWMATS[number, :3] * (1, 1, 1, 1e-3), atol=1e-9)
        np.testing.assert_allclose(camera.K, K + np.array([[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]]))
    assert np.array_equal(read_image(tmp_path / "frames/supplied/plates/a.png"), picture(1, 9))


def test_a_colmap_model_gives_cameras_without_a_unit(rig, tmp_path):
    (rig / "calibration.json").unlink()
    put(rig / "sparse/0/cameras.txt", f"1 PINHOLE {2 * WIDTH} {2 * HEIGHT} 80 82 20 30\n")
    put(rig / "sparse/0/points3D.txt", "")
    poses = [[*Rotation.from_matrix(one[:3, :3]).as_quat(scalar_first=True), *one[:3, 3]] for one in VIEWMATS]
    (rig / "Zoë b.MP4").rename(rig / "b.mp4")  # COLMAP's text cannot hold a name with a space
    lines = [f"{n + 1} {' '.join(map(str, poses[n]))} 1 {name}\n\n" for n, name in enumerate(("a.png", "b/0001.jpg"))]
    put(rig / "sparse/0/images.txt", "".join(lines))
    _, cameras = extracted(rig, tmp_path)
    assert not cameras.metric
    np.testing.assert_allclose([view.viewmat for view in cameras.views[:2]], VIEWMATS, atol=1e-6)
    np.testing.assert_allclose(cameras.views[1].K, K)


SWAP = np.array([[0.0, 1, 0], [0, 0, 1], [1, 0, 0]])  # red takes green's value, if colours are columns


def nersemble(root, release, videos):
    """The participant's folder, and that of the sequence that CaricatureGS tests on."""
    person = root / "017"
    sequences = person if release == "first" else person / "sequences"
    for number, serial in enumerate(SERIALS):
        for sequence in ("EMO-1-shout+laugh", "EXP-2-eyes", "GLASSES"):
            if release != "pictures":
                link(sequences / sequence / ("images" * (release == "second")) / f"cam_{serial}.mp4", videos[number])
                continue
            for frame in range(6):
                inner = sequences / sequence / f"frame_{frame:05d}"
                put(inner / "images-2x-73fps" / f"cam_{serial}.png", picture(number, frame))
                put(inner / "alpha_map-73fps" / f"cam_{serial}.png", np.full((2 * HEIGHT, 2 * WIDTH), 255, np.uint8))
        put(sequences / "BACKGROUND" / f"image_{serial}.jpg", picture(number, 0))
        if release != "second":
            annotations = [person / "annotations" / one.name / "color_correction" for one in sequences.iterdir()]
            for folder in annotations if release == "pictures" else [root / "color_correction/017"]:
                folder.mkdir(parents=True, exist_ok=True)
                np.save(folder / f"{serial}.npy", np.block([[SWAP.T, np.zeros((3, 1))], [np.array([0, 0, 0, 1])]]))
    folder = {"second": person / "calibration", "first": root / "camera_params/017", "pictures": person}[release]
    lens = np.diag([2200 / WIDTH, 3208 / HEIGHT, 1]) @ K
    put(folder / "camera_params.json", {"intrinsics": lens, "world_2_cam": dict(zip(SERIALS, VIEWMATS, strict=True))})
    if release == "second":
        put(folder / "color_calibration.json", dict.fromkeys(SERIALS, SWAP))
    return person, sequences / "EXP-2-eyes"


@pytest.mark.parametrize(("release", "whole"), [("second", True), ("first", False), ("pictures", True)])
def test_nersemble_as_released(tmp_path, videos, release, whole):
    person, sequence = nersemble(tmp_path / "set", release, videos)
    assert recognise(person) == recognise(sequence) == "nersemble"
    assert recognise(tmp_path / "set") is None
    for source in person, sequence:
        assert "camera_params.json" in {path.relative_to(source).name for path in source_files(source)}
    capture, cameras = extracted(person if whole else sequence, tmp_path, None if whole else ((2, 2),))
    times = sorted({view.frame for view in capture.views})
    assert len(times) == (12 if whole else 6)
    assert sorted(capture.test_views()) == (times[6:] if whole else [2])
    assert cameras.metric
    assert len(list((tmp_path / "frames/supplied").glob("masks/*"))) == (24 if release == "pictures" else 0)
    for view, camera in zip(capture.views, cameras.views, strict=True):
        number = SERIALS.index(view.camera)
        assert colour(tmp_path, view) == pytest.approx(SWAP @ picture(number, times.index(view.frame) % 6)[0, 0], abs=4)
        np.testing.assert_allclose(camera.viewmat, VIEWMATS[number], atol=1e-9)
        np.testing.assert_allclose(camera.K, K)
    plate = read_image(tmp_path / f"frames/supplied/plates/{SERIALS[1]}.png")
    assert plate.mean((0, 1)) == pytest.approx(SWAP @ picture(1, 0)[0, 0], abs=3)


def test_one_of_nersembles_cameras_is_a_video_with_a_known_lens(tmp_path, videos):
    _, sequence = nersemble(tmp_path / "set", "second", videos)
    (sequence / "images" / f"cam_{SERIALS[0]}.mp4").unlink()
    capture, cameras = extracted(sequence, tmp_path, start=0.03)
    assert [view.frame for view in capture.views] == [1, 2, 3, 4, 5]
    assert not cameras.is_rig and cameras.source == "supplied"
    np.testing.assert_allclose(cameras.views[0].K, K)


def test_a_grade_acts_on_linear_light():
    ramp = np.arange(256, dtype=np.uint8)[None, :, None].repeat(3, 2)
    assert np.array_equal(Grade(np.eye(3), linear=True).applied(ramp), ramp)
    assert Grade(np.eye(3) / 2, linear=True).applied(ramp)[0, 255, 0] == 188  # sRGB's half light
    products = np.zeros((3, 7))
    products[[0, 1, 2], [3, 5, 6]] = 1, 1, 0.2  # red by green, green by blue, and a constant
    assert Grade(products, linear=False).applied(np.uint8([[[255, 102, 51]]])).tolist() == [[[102, 20, 51]]]


@pytest.mark.parametrize("k1", [-0.25, 0.25])
def test_a_distorted_picture_is_straightened_as_opencv_would(k1):
    lens, distortion = np.array([[150.0, 0, 77], [0, 155, 62], [0, 0, 1]]), np.array([k1, 0.03, 0.004, -0.003, 0.01])
    centred = np.array([[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]])
    pinhole = Pinhole.of(lens_of(lens + centred, np.array([160, 120]), distortion, "a", Path()), (160, 120), "a")
    theirs = cv2.initUndistortRectifyMap(lens, distortion, None, pinhole.K - centred, (160, 120), cv2.CV_32FC2)[0]
    np.testing.assert_allclose(pinhole.sources, theirs, atol=1e-3)
    assert (theirs >= -0.5).all() and (theirs <= (159.5, 119.5)).all()


@pytest.mark.parametrize(
    ("cameras", "takes", "most"), [(2, 1, 4), (3, 1, 400), (5, 1, 50), (16, 1, 400), (16, 9, 400), (16, 1, 10_000)]
)
def test_the_views_keep_to_the_count_and_use_every_camera(cameras, takes, most):
    reels = {str(name): Reel(Clip(Path()), 200, (1, 1), 30, None) for name in range(cameras)}
    timeline = Timeline([Stretch(range(300 * take, 300 * take + 200), reels, False) for take in range(takes)], 30)
    views = timeline.views(FrameSettings(max_count=most), SplitSettings())
    training, held_out = (Counter(frame for _, frame, _, held in views if held == kind) for kind in (False, True))
    assert min(most, 0.9 * 200 * cameras) - cameras < training.total() <= most
    assert min(training.values()) >= 2
    assert held_out and not set(training) & set(held_out)
    assert {camera for _, _, camera, held in views if not held} == set(reels)


FAULTS = {
    "at unit": calibration("yards"),
    "at cameras.a.K": calibration(K=[[1, 2], [3, 4]]),
    "at cameras.a.R:": calibration(R=np.eye(3)),
    "at the whole": [],
    "no camera 'Zoë b' for .*; it has a": {"unit": "m", "cameras": {"a": calibration()["cameras"]["a"]}},
    "should be 3×4, or end in": calibration(world_to_camera=VIEWMATS[0].T),
    "scales or mirrors": calibration(world_to_camera=np.diag([1, -1, 1, 1])),
    "in the same place": calibration(world_to_camera=VIEWMATS[1]),
    "intrinsics of the camera 'a'": calibration(K=K.T),
    "22×32 pixels, which is not the shape of its camera": calibration(size=[HEIGHT, WIDTH]),
    "too few to start at 5": calibration(first_frame=5),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_faulty_calibration_is_refused(rig, tmp_path, message):
    put(rig / "calibration.json", FAULTS[message])
    with pytest.raises(SplatarError, match=message):
        extracted(rig, tmp_path)
    assert not (tmp_path / "frames").exists()


@pytest.mark.parametrize(("count", "fps", "message"), [(8, 30, "has 8 frames and .* has 6"), (6, 25, "at one rate")])
def test_videos_that_are_out_of_step_are_refused(rig, tmp_path, count, fps, message):
    (rig / "a.MP4").unlink()
    film(rig / "a.mp4", 0, count, fps)
    with pytest.raises(SplatarError, match=message):
        extracted(rig, tmp_path)


def test_videos_without_their_cameras_are_refused(rig, tmp_path, videos):
    (rig / "calibration.json").unlink()
    with pytest.raises(SplatarError, match=r"add their calibration\.json"):
        extracted(rig, tmp_path)
    link(tmp_path / "set/017/EXP-1-head/cam_222200037.mp4", videos[0])
    with pytest.raises(SplatarError, match=r"camera_params\.json is in none of"):
        extracted(tmp_path / "set/017", tmp_path)
