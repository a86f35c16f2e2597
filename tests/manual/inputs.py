"""The files that the manual's commands and snippets name, in a folder to run them in."""

import json
from dataclasses import replace

import numpy as np
import torch

from splatar import Avatar
from splatar.cli.pipeline.requirements import missing_files
from splatar.demo.rig import calibration, rig_cameras
from splatar.formats.shapes import CARICATURE, region_shape
from splatar.settings.load import resolve

from ..capture.written import noise, write_neuman
from ..motion.skeletons import bvh_text

VIDEOS = (
    "alice.mp4",
    "my-video.mp4",
    "friend.mov",
    "talking.mp4",
    "clips/friend.mov",
    "videos/IMG_0042.MOV",
    "data/bob/turning.mp4",
)


def _short_walk(frames=3):
    skeleton, _, motion = bvh_text().partition("MOTION")
    lines = motion.strip().splitlines()
    return "\n".join([f"{skeleton}MOTION", f"Frames: {frames}", *lines[1 : 2 + frames], ""])


def write_inputs(folder, video):
    for name in VIDEOS:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(video)
    for name in "walk.bvh", "dance.bvh", "motions/dance.bvh":
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(_short_walk())
    np.save(folder / "talkshow.npy", np.zeros((2, 265), np.float32))
    write_neuman(folder / "neuman" / "dataset" / "bike", noise(10))
    (folder / "people.csv").write_text("input\nmy-video.mp4\nfriend.mov\n")


def write_false_rig(folder, video):
    """Good enough for a dry run: every camera has the same video."""
    folder.mkdir()
    (folder / "calibration.json").write_text(json.dumps(calibration(rig_cameras())))
    for name in rig_cameras():
        (folder / f"{name}.mp4").symlink_to(video)


def write_results(folder, results, names):
    """As if each of these subjects had been run. The caricature has blend shapes, but no training."""
    for name in names:
        (folder / "results" / name).mkdir(parents=True)
        for entry in results.iterdir():
            (folder / "results" / name / entry.name).symlink_to(entry)
    avatar = Avatar.load(results / "avatar.safetensors")
    swelling = 0.01 * torch.ones_like(avatar.body.template) * avatar.body.regions["head"][:, None]
    shapes = dict.fromkeys([CARICATURE, *map(region_shape, ("nose", "ears", "chin"))], swelling)
    replace(avatar, blend_shapes=shapes).save(folder / "caricature.safetensors")
    for name in names:
        (folder / "results" / name / "caricature").mkdir()
        (folder / "results" / name / "caricature" / "avatar.safetensors").hardlink_to(folder / "caricature.safetensors")


def write_empty_models(home):
    """With the names of the licensed files, and of conda: a dry run asks for no more."""
    folders = {"folder": home / "splatar-models"}
    checkouts = {"deca": folders["folder"] / "DECA", "hand4whole": folders["folder"] / "Hand4Whole_RELEASE"}
    settings = resolve({"stack": "paper", "body": folders, "regressors": checkouts | {"python": home / "bin/conda"}})
    for item in missing_files(settings):
        (item.folder / item.name).parent.mkdir(parents=True, exist_ok=True)
        (item.folder / item.name).touch(0o755)
