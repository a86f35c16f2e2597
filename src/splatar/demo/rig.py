"""Filming the demo person with several cameras at once."""

import json
from dataclasses import replace
from pathlib import Path

import torch
from tqdm import tqdm

from splatar.body.model import BodyModel
from splatar.capture.rig.folders import CALIBRATION_FILE
from splatar.demo.person import DemoPerson
from splatar.demo.video import FRAME_COUNT, SIZE, demo_camera, film
from splatar.formats.atomic import write_text
from splatar.formats.video import write_video
from splatar.geometry.cameras import Camera, look_at

# Radians round to the person's left, and metres above the demo's camera. None stands where scoring looks from.
_PLACES = {"front": (0.0, 0.0), "left": (1.5, 0.45), "rear": (3.3, 0.2), "right": (-1.75, -0.4)}


def rig_cameras(size: tuple[int, int] = SIZE) -> dict[str, Camera]:
    """The first is the demo video's."""
    cameras = {}
    for name, (azimuth, lift) in _PLACES.items():
        level = demo_camera(size, azimuth)
        eye = level.position + torch.tensor([0, lift, 0])
        cameras[name] = replace(level, viewmat=look_at(eye, torch.tensor([0, 0.89, 0])))
    return cameras


def calibration(cameras: dict[str, Camera]) -> dict[str, object]:
    """What `calibration.json` says of them."""
    entries = {}
    for name, camera in cameras.items():
        K = camera.K.clone()
        K[:2, 2] -= 0.5
        size = camera.width, camera.height
        entries[name] = {"size": size, "K": K.tolist(), "world_to_camera": camera.viewmat.tolist()}
    return {"unit": "m", "cameras": entries}


def make_demo_rig(
    body: BodyModel, folder: Path, size: tuple[int, int] = SIZE, frame_count: int = FRAME_COUNT, *, skirt: bool = False
) -> None:
    """Write a video for each camera and then, last, their calibration."""
    person, cameras = DemoPerson(body, skirt=skirt), rig_cameras(size)
    motion = person.motion(frame_count)
    for name, camera in cameras.items():
        poses = (motion.poses[index] for index in tqdm(range(frame_count), name, unit="frame", disable=None))
        write_video(folder / f"{name}.mp4", film(person, poses, camera), motion.fps)
    write_text(folder / CALIBRATION_FILE, json.dumps(calibration(cameras), indent=1) + "\n")
