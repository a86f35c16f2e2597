"""Filming the demo person in the room."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import repeat
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from splatar.body.model import BodyModel
from splatar.demo.person import SUPERSAMPLING, DemoPerson, downsampled
from splatar.demo.room import floor_shadow, render_room
from splatar.errors import SplatarError
from splatar.formats.motion import Pose
from splatar.formats.video import write_video
from splatar.geometry.cameras import Camera, intrinsics, look_at

SIZE = (540, 720)
FRAME_COUNT = 150


def demo_camera(size: tuple[int, int] = SIZE, azimuth: float = 0.0) -> Camera:
    """The video's camera, at chest height and pitched down; or one `azimuth` radians round to the person's left."""
    width, height = size
    eye = torch.tensor([2.6 * math.sin(azimuth), 1.25, 2.6 * math.cos(azimuth)])
    focal = 1.33 * min(height, width * 4 / 3)
    return Camera(look_at(eye, torch.tensor([0, 0.89, 0])), intrinsics(focal, width, height), width, height)


def handheld_cameras(size: tuple[int, int], frame_count: int) -> list[Camera]:
    """A camera carried a sixth of the way round the person, bobbing with each step and not quite steadily aimed."""
    cameras = []
    for time in torch.linspace(0, 1, frame_count):
        still = demo_camera(size, float(time) - 0.5)
        eye = still.position * (1.06 + 0.06 * (5 * time).sin()) + 0.02 * (time * torch.tensor([17, 38, 23])).sin()
        aim = torch.tensor([0, 0.89, 0]) + torch.tensor([0.08, 0.03, 0]) * (time * torch.tensor([11, 19, 0])).sin()
        cameras.append(replace(still, viewmat=look_at(eye, aim)))
    return cameras


def film(person: DemoPerson, poses: Iterable[Pose], cameras: Camera | Iterable[Camera]) -> Iterator[np.ndarray]:
    """One (H, W, 3) uint8 picture of the person in the room for each pose, from one camera or from one each."""
    previous = None
    for pose, camera in zip(poses, repeat(cameras) if isinstance(cameras, Camera) else cameras, strict=False):
        if camera is not previous:
            image, floor = render_room(camera.resized(SUPERSAMPLING * camera.width, SUPERSAMPLING * camera.height))
            room, floor, previous = downsampled(image), downsampled(floor[..., None])[..., 0], camera
        surface = person.surface(pose)
        colour, coverage = person.draw(surface, camera)
        behind = (1 - coverage) * (1 - floor * floor_shadow(surface, person.faces, camera))
        yield ((colour + behind[..., None] * room) * 255 + 0.5).clamp(0, 255).byte().contiguous().numpy()


def make_demo_video(
    body: BodyModel,
    out: Path,
    size: tuple[int, int] = SIZE,
    frame_count: int = FRAME_COUNT,
    truth: Path | None = None,
    *,
    skirt: bool = False,
    moving: bool = False,
) -> None:
    """Write the demo video, `size` being (width, height); and to `truth`, its true motion."""
    if min(*size, frame_count) < 2 or size[0] % 2 or size[1] % 2:
        raise SplatarError("The demo video needs an even width and height, and at least two frames.")
    person = DemoPerson(body, skirt=skirt)
    motion = person.motion(frame_count)
    poses = (motion.poses[index] for index in tqdm(range(frame_count), "demo video", unit="frame", disable=None))
    cameras = handheld_cameras(size, frame_count) if moving else demo_camera(size)
    write_video(out, film(person, poses, cameras), motion.fps)
    if truth is not None:
        motion.save(truth)
