"""A damaged file is read, or refused in one sentence: never a traceback, a hang or a vast allocation."""

import json
import pickle
from dataclasses import fields, replace

import numpy as np
import pillow_heif
import pycolmap
import pytest
import torch
from PIL import Image
from safetensors import safe_open
from safetensors.numpy import load, save
from scipy import sparse

from splatar import Avatar, SplatarError
from splatar.avatar.binding import Binding
from splatar.capture.pictures import read_mask, read_photo
from splatar.capture.probe import parse_picture, parse_times
from splatar.cli.pipeline.sheets import read_sheet
from splatar.export.gltf.skeleton import bone_names
from splatar.export.page.controls import soles, tabs
from splatar.formats.capture import Capture, View
from splatar.formats.colmap import read_colmap
from splatar.formats.pickles import load_pickle
from splatar.formats.ply import Gaussians, read_ply, write_ply
from splatar.motion.framing import cameras_at, fitted_to, framed, read_cameras
from splatar.motion.sources import read_motion
from splatar.settings.load import gather, resolve
from splatar.settings.outputs import AnimationSettings

from ..export.mannequin import kick, mannequin
from ..motion.faces import take
from ..motion.skeletons import bvh_text
from .harm import assert_survives, harm_archive, harm_array, harm_bytes, little_memory, rounds

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def play(path):
    poses = read_motion(mannequin(), path).poses
    assert all(part.isfinite().all() for part in vars(poses).values())


@rounds
def test_bvh(tmp_path, rounds):
    header, frames = bvh_text().split("Frame Time:")
    header = header[: header.index("Frames:")] + "Frames: 3\nFrame Time:"
    (path := tmp_path / "take.bvh").write_text(header + "".join(frames.splitlines(keepends=True)[:4]))
    assert_survives(path, play, rounds)


@rounds
def test_live_link(tmp_path, rounds):
    (path := tmp_path / "take.csv").write_text(take(step=20))
    assert_survives(path, play, rounds)


@rounds
def test_motion(tmp_path, rounds):
    replace(kick(mannequin()), leg_length=0.9).save(path := tmp_path / "take.npz")
    assert_survives(path, play, rounds, harm_archive)


@rounds
@pytest.mark.parametrize("parts", [{"poses": 156}, {"body_pose": 63, "left_hand_pose": 45, "expression": 10}])
def test_smpl_parameters(tmp_path, rounds, parts):
    arrays = {name: np.random.default_rng(0).normal(0, 0.1, (3, width)) for name, width in parts.items()}
    np.savez(path := tmp_path / "take.npz", **arrays, trans=np.eye(3), fps=30.0, flat_hand_mean=True)
    assert_survives(path, play, rounds, harm_archive)


@rounds
def test_exavatars_frames(tmp_path, rounds):
    for frame in range(2):
        row = {"root_pose": [3, 0, frame], "body_pose": [[0.1] * 3] * 21, "jaw_pose": [0.1, 0, 0], "trans": [0, 0, 3]}
        (tmp_path / f"{frame}.json").write_text(json.dumps(row))
    assert_survives(tmp_path / "0.json", lambda path: play(path.parent), rounds)


@rounds
@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_pickles(tmp_path, rounds, protocol):
    content = {"a": np.eye(2), "b": [np.float32(1), "é"], "c": sparse.csc_matrix(np.eye(2))}
    (path := tmp_path / "model.pkl").write_bytes(pickle.dumps(content, protocol))
    assert_survives(path, load_pickle, 4 * rounds)


@rounds
def test_npy(tmp_path, rounds):
    np.save(path := tmp_path / "shape.npy", np.eye(3))
    assert_survives(path, load_pickle, 4 * rounds)


@rounds
def test_ply(tmp_path, rounds):
    def read(path):
        assert all(part.isfinite().all() for part in vars(read_ply(path)).values())

    shapes = (3,), (4,), (3,), (), (1, 3)
    write_ply(path := tmp_path / "scene.ply", Gaussians(*(torch.full((5, *shape), 0.5) for shape in shapes)))
    assert_survives(path, read, 4 * rounds)


@rounds
@pytest.mark.parametrize(
    "name", [f"{part}.{form}" for part in ("cameras", "images", "points3D") for form in ("txt", "bin")]
)
def test_colmap(tmp_path, rounds, name):
    (tmp_path / "cameras.txt").write_text("1 PINHOLE 48 64 50 50 24 32\n")
    (tmp_path / "images.txt").write_text("1 1 0 0 0 0 0 1 1 0.png\n5 5 1\n2 1 0 0 0 1 0 1 1 1.png\n6 5 1\n")
    (tmp_path / "points3D.txt").write_text("1 0 0 2 9 9 9 0.5 1 0 2 0\n")
    if name.endswith("bin"):
        pycolmap.Reconstruction(tmp_path).write_binary(tmp_path)
    views = tuple(View(image=f"{frame}.png", frame=frame) for frame in range(2))
    capture = Capture(fps=30, frame_count=2, width=48, height=64, views=views)
    assert_survives(tmp_path / name, lambda _: read_colmap(tmp_path, capture, ["0.png", "1.png"]), rounds)


@rounds
def test_cameras(tmp_path, rounds):
    def read(path):
        cameras = fitted_to(cameras_at(*read_cameras(path), torch.arange(3.0)), None)
        assert cameras.K.isfinite().all() and cameras.viewmats.isfinite().all()
        assert min(cameras.width, cameras.height) > 0

    views = [{"frame": frame, "K": np.diag([90, 90, 1]).tolist(), "viewmat": np.eye(4).tolist()} for frame in (0, 2)]
    (path := tmp_path / "cameras.json").write_text(
        json.dumps({"width": 64, "height": 48, "static": True, "views": views})
    )
    assert_survives(path, read, 4 * rounds)


@rounds
def test_settings(tmp_path, rounds):
    (path := tmp_path / "my.yaml").write_text(
        "preset: preview\nframes: &a {start: 0:03}\nsplit:\n  test_frames: [[1, 2]]\n"
        "outputs.animations:\n  one: {motion: a.bvh, size: [64, 64], caricature: '0:1'}\n"
    )
    assert_survives(path, lambda path: resolve(gather(config=path)), rounds)


@rounds
def test_sheets(tmp_path, rounds):
    (path := tmp_path / "sheet.csv").write_text(
        'input,body.folder,train.steps,split.test_frames\na.mp4,b,5,"[[1, 2]]"\n'
    )
    assert_survives(path, read_sheet, rounds)


@rounds
@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".webp", ".heic"])
def test_pictures(tmp_path, rounds, suffix):
    (exif := Image.Exif())[274] = 6
    image = Image.effect_mandelbrot((32, 24), (-2, -1, 1, 1), 9).convert("RGB")
    image = pillow_heif.from_pillow(image) if suffix == ".heic" else image
    image.save(path := tmp_path / f"a{suffix}", exif=exif.tobytes())
    assert_survives(path, lambda path: (read_photo(path), read_mask(path)), rounds)


@rounds
def test_what_ffmpeg_says_of_a_video(tmp_path, rounds):
    def read(path):
        text = path.read_text(errors="replace")
        parse_picture(path, text), parse_times(path, text)

    (path := tmp_path / "log").write_text(
        "#tb 0: 1/600\n0,  -20,   0,  20,  9, 0x1\n0,    0,  20,  20,  9, 0x2, F=0x0\n"
        "[Parsed_showinfo_0 @ 0x1] [info] n: 0 fmt:yuv420p cl:left sar:1/1 s:64x48 i:P iskey:1\n"
        "[Parsed_showinfo_0 @ 0x1] [info] color_range:tv color_space:bt709 color_primaries:bt709 color_trc:bt709\n"
    )
    assert_survives(path, read, 10 * rounds)


@pytest.mark.parametrize("rounds", [8, pytest.param(144, marks=pytest.mark.slow)])
def test_avatars(tmp_path, rounds):
    def harm(data, chance):
        arrays, metadata = load(data), dict(sound)
        name = chance.choice(sorted(arrays))
        match chance.randrange(8):
            case 0:
                return harm_bytes(data, chance)
            case 1:
                metadata["splatar"] = harm_bytes(sound["splatar"].encode(), chance).decode(errors="replace")
            case 2:
                del arrays[name]
            case _:
                arrays[name] = harm_array(arrays[name], chance)
        return save(arrays, metadata)

    def read(path):
        avatar = Avatar.load(path)
        pose = read_motion(avatar, motion).poses[2]
        tabs(avatar, {}), soles(avatar), bone_names(avatar.body.rig)
        avatar.render(pose, framed(avatar, pose[None], 30, AnimationSettings(size=(32, 32), framing="face"))[0])

    whole = mannequin()
    motion = replace(kick(whole), leg_length=0.9)
    binding = Binding(*(getattr(whole.binding, field.name)[::50].clone() for field in fields(Binding)))
    replace(whole, binding=binding, rows=whole.rows[::50]).save(path := tmp_path / "avatar.safetensors")
    with safe_open(path, "np") as file:
        sound = file.metadata()
    assert_survives(path, read, rounds, harm)


def test_nesting_cannot_multiply_a_small_file(tmp_path):
    lines = ["a0: &a0 [0]", *(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]" for n in range(12))]
    (tmp_path / "model.pkl").write_bytes(pickle.dumps([[[0] * 2000] * 2000] * 2000))
    (tmp_path / "my.yaml").write_text("\n".join(lines))
    with little_memory(), pytest.raises(SplatarError, match="is damaged"):
        load_pickle(tmp_path / "model.pkl")
    with little_memory(), pytest.raises(SplatarError, match="more than 100,000 values"):
        gather(config=tmp_path / "my.yaml")
