"""`animate` writes what the avatar renders, frame by frame, and loses nothing when it cannot."""

import shutil
import subprocess
import weakref
from dataclasses import replace

import imageio_ffmpeg
import numpy as np
import pytest
import torch
from typer.testing import CliRunner

import splatar
from splatar import Avatar, Motion, Scene, SplatarError
from splatar.cli.main import app
from splatar.cli.pipeline.inputs import identify
from splatar.cli.pipeline.subjects import find_subjects
from splatar.formats.images import read_image
from splatar.formats.ply import plain_harmonics
from splatar.formats.video import write_frames
from splatar.motion.framing import read_cameras

from ..train.miniature import miniature_trainer
from ..train.studio import small_run
from .skeletons import bvh_text

SMALL = {"size": (48, 64), "fps": 1}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """A subject's folder, as the workflow leaves it."""
    (studio, made), folder = small_run(tmp_path_factory), tmp_path_factory.mktemp("Zoë's results")
    for name in "avatar.safetensors", "motion.npz", "cameras.json":
        shutil.copy(made / name, folder)
    shutil.copytree(studio.folder, folder / "work" / "frames")
    return folder


@pytest.fixture(scope="module")
def file(results):
    return results / "avatar.safetensors"


@pytest.fixture(scope="module")
def trained(file):
    return Avatar.load(file)


def pictures(folder):
    return np.stack([read_image(path) for path in sorted(folder.iterdir())]).astype(int)


def decoded(video, channels):
    decoder = ["-c:v", "libvpx-vp9"] if video.suffix == ".webm" else []  # ffmpeg's own drops the alpha
    output = ["-f", "rawvideo", "-pix_fmt", "rgba" if channels == 4 else "rgb24", "-"]
    command = [imageio_ffmpeg.get_ffmpeg_exe(), *decoder, "-i", video, *output]
    return np.frombuffer(subprocess.run(command, capture_output=True, check=True).stdout, np.uint8).astype(int)


def test_the_own_motion_under_the_filmed_camera_replays_the_video(results, file, trained, tmp_path):
    count = splatar.animate(
        file, "own", tmp_path / "out", camera="filmed", side_by_side=True, background="#00cc00", fps=1
    )
    motion, cameras = Motion.load(results / "motion.npz"), read_cameras(results / "cameras.json")[0]
    assert count == 9  # The 42 frames from first to last take 8.4 s.
    assert sorted(path.name for path in (tmp_path / "out").iterdir())[:2] == ["000000.png", "000001.png"]
    for second, row in (0, 0), (3, 2), (6, 5):
        photo, render = np.hsplit(pictures(tmp_path / "out")[second], 2)
        image, alpha = trained.render(motion.poses[row], cameras[row])
        expected = (image + (1 - alpha[..., None]) * torch.tensor([0, 0.8, 0])).clamp(0, 1).numpy() * 255
        assert np.abs(render - expected).mean() < 0.5
        assert (photo == read_image(results / "work" / "frames" / f"{motion.frames[row]:06}.jpg")).all()


@pytest.mark.parametrize(("suffix", "channels"), [(".MP4", 3), (".mov", 4), (".webm", 4), (".mkv", 4)])
def test_each_kind_of_video_holds_the_folders_pictures(trained, tmp_path, suffix, channels):
    for out in "out", f"out{suffix}":
        splatar.animate(trained, "wave", tmp_path / out, background="transparent" if channels == 4 else "gray", **SMALL)
    expected = pictures(tmp_path / "out")
    found = decoded(tmp_path / f"out{suffix}", channels).reshape(expected.shape)
    seen = expected[..., 3:] / 255 if channels == 4 else 1
    assert np.abs((found - expected) * seen).mean() < 3
    assert np.abs(found - expected)[..., -1].mean() < 3
    assert expected[..., -1].std() > 5


def test_blend_shape_weights_pass_through_for_each_pose(trained, tmp_path):
    lifted = replace(trained, blend_shapes={"lift": torch.tensor([0, 0.3, 0]).expand_as(trained.body.template)})
    motion = splatar.load_motion(lifted, "turntable").select([0, 60])
    camera = lifted.camera(motion.poses, 48, 64)
    options = {"camera": camera, "shapes": {"lift": torch.tensor([0, 1.0])}, "background": "black", "fps": 1}
    splatar.animate(lifted, motion, tmp_path / "out", **options)
    for frame, row in (0, 0), (2, 1):
        expected = lifted.render(motion.poses[row], camera, {"lift": row})[0].clamp(0, 1).numpy() * 255
        assert np.abs(pictures(tmp_path / "out")[frame] - expected).mean() < 0.5


def test_the_caricature_swells_and_fades(results, trained, tmp_path):
    shapes = {"caricature": 0.2 * trained.body.template, "caricature_nose": 0 * trained.body.template}
    shutil.copy(results / "motion.npz", tmp_path)
    replace(trained, blend_shapes=shapes).save(file := tmp_path / "caricature" / "avatar.safetensors")
    options = SMALL | {"background": "transparent", "regions": {"nose": 1}}
    for name, strength in ("plain", 0), ("keys", "0:1:0"), ("whole", 1):
        splatar.animate(file, "own", tmp_path / name, caricature=strength, speed=4, **options)
    plain, keys, whole = (pictures(tmp_path / name) for name in ("plain", "keys", "whole"))
    assert np.abs(keys - np.stack([plain[0], whole[1], plain[2]]))[..., 3].max() <= 1
    assert whole[1, ..., 3].sum() > 1.2 * plain[1, ..., 3].sum()
    with pytest.raises(SplatarError, match="it has nose"):
        splatar.animate(file, "own", tmp_path / "out", regions={"noes": 1})


def test_the_scene_lies_behind_any_motion(results, tmp_path):
    folder = shutil.copytree(results, tmp_path / "subject")
    wall = torch.tensor([[0.0, 1, -4]]), torch.eye(4)[:1], torch.tensor([[30, 30, 0.01]]), torch.ones(1)
    Scene(*wall, plain_harmonics(torch.tensor([[0.0, 0, 1]]))).save(folder / "scene.ply")
    for background in "scene", "blue":
        options = SMALL | {"background": background, "camera": "fixed"}
        splatar.animate(folder / "avatar.safetensors", "wave", tmp_path / background, **options)
    assert np.abs(pictures(tmp_path / "scene") - pictures(tmp_path / "blue")).mean() < 3
    splatar.animate(folder / "avatar.safetensors", "wave", tmp_path / "filmed", background="scene", **SMALL)
    assert 0.03 < (pictures(tmp_path / "filmed")[..., 2] < 200).mean() < 0.5


def test_the_command_plays_a_file_at_another_speed(file, tmp_path):
    (tmp_path / "my walk.bvh").write_text(bvh_text())
    arguments = [file, tmp_path / "my walk.bvh", "--out", tmp_path / "a.mp4", "--size=33x64", "--fps=4", "--speed=0.5"]
    result = CliRunner().invoke(app, ["animate", *map(str, arguments), "--camera=orbit", "--face=expressions"])
    assert result.exit_code == 0, result.exception
    assert len(decoded(tmp_path / "a.mp4", 3)) == 48 * 34 * 64 * 3  # 6 s of expressions; H.264 needs an even width


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"avatar": "cut.safetensors"}, "damaged"),
        ({"avatar": "cut.npz"}, "damaged"),
        ({"motion": "cut.npz"}, "damaged"),
        ({"motion": "cut.safetensors"}, "not a kind of motion"),
        ({"motion": "cut.npy"}, "load_motion"),
        ({"motion": "waev"}, "turntable, wave, expressions"),
        ({"motion": "notes"}, "holds neither"),
        ({"motion": "out.mp4"}, "replace an input"),
        ({"out": "notes"}, "other files"),
        ({"out": "out.gif"}, "name a .mp4"),
        ({"background": "transparent"}, "cannot be transparent"),
        ({"background": "scene"}, "no .*scene.ply"),
        ({"background": "bleu"}, "colour"),
        ({"camera": "filmed"}, "cameras"),
        ({"camera": "orbti"}, "orbit"),
        ({"side_by_side": True}, "side by side"),
        ({"size": (9000, 64)}, "4096"),
        ({"caricature": 0.5}, "caricature.enabled"),
        ({"caricature": "0:2"}, "less than or equal to 1"),
        ({"shapes": {"nose": 1}}, "no blend shape"),
    ],
    ids=str,
)
def test_what_cannot_be_played_gets_a_sentence_and_costs_nothing(
    results, file, tmp_path, monkeypatch, changes, message
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes").mkdir()
    kept = {"out.mp4": b"an earlier video", "notes/diary.txt": b"mine", "cut.npy": b""}
    kept |= {f"cut{path.suffix}": path.read_bytes()[:3000] for path in (file, results / "motion.npz")}
    for name, content in kept.items():
        (tmp_path / name).write_bytes(content)
    with pytest.raises(SplatarError, match=message):
        splatar.animate(**{"avatar": file, "motion": "wave", "out": "out.mp4"} | SMALL | changes)
    assert {str(path.relative_to(tmp_path)): path.read_bytes() for path in tmp_path.rglob("*.*")} == kept


@pytest.mark.parametrize("name", ["alice.mp4", "alice"])
def test_an_animation_never_replaces_what_its_avatar_was_made_from(tmp_path, name):
    source, home = tmp_path / name, tmp_path / "results" / "alice"
    for path in [source] if source.suffix else [source / "000000.png", source / "000001.png"]:
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(b"the only copy")
    identify(*find_subjects([source]), home).save(home)
    for avatar in home / "avatar.safetensors", home / "caricature" / "avatar.safetensors":
        with pytest.raises(SplatarError, match="what this avatar was made from"):
            splatar.animate(avatar, "wave", source)


@pytest.mark.parametrize("name", ["out", "out.mkv"])
def test_only_a_few_frames_are_held_and_a_failure_keeps_the_old_output(tmp_path, name):
    drawn = []

    def frames(count, fail):
        for index in range(count):
            drawn.append(weakref.ref(frame := np.full((16, 16, 3), index, np.uint8)))
            assert sum(each() is not None for each in drawn) < 10
            yield frame
        if fail:
            raise KeyboardInterrupt

    write_frames(tmp_path / name, frames(40, fail=False), 30)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    with pytest.raises(KeyboardInterrupt):
        write_frames(tmp_path / name, frames(9, fail=True), 30)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


@pytest.mark.slow
def test_a_gpu_draws_the_same(body_model, tmp_path, monkeypatch, gpu):
    trained = miniature_trainer(body_model, torch.device("cpu"), steps=1).avatar()
    options = {"size": (16, 16), "speed": 100, "background": "transparent"}
    splatar.animate(trained, "wave", tmp_path / "cpu", settings={"device": "cpu"}, **options)
    monkeypatch.setattr("splatar.motion.animation.choose_device", lambda _: gpu.device)
    splatar.animate(trained, "wave", tmp_path / "gpu", **options)
    assert np.abs(pictures(tmp_path / "gpu") - pictures(tmp_path / "cpu"))[..., 3].max() <= 2
