"""Filming the demo person in the room."""

import math
from collections.abc import Iterable, Iterator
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


def film(person: DemoPerson, poses: Iterable[Pose], camera: Camera) -> Iterator[np.ndarray]:
    """One (H, W, 3) uint8 picture of the person in the room for each pose."""
    image, floor = render_room(camera.resized(SUPERSAMPLING * camera.width, SUPERSAMPLING * camera.height))
    room, floor = downsampled(image), downsampled(floor[..., None])[..., 0]
    for pose in poses:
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
) -> None:
    """Write the demo video, `size` being (width, height); and to `truth`, its true motion."""
    if min(*size, frame_count) < 2 or size[0] % 2 or size[1] % 2:
        raise SplatarError("The demo video needs an even width and height, and at least two frames.")
    person = DemoPerson(body, skirt=skirt)
    motion = person.motion(frame_count)
    poses = (motion.poses[index] for index in tqdm(range(frame_count), "demo video", unit="frame", disable=None))
    write_video(out, film(person, poses, demo_camera(size)), motion.fps)
    if truth is not None:
        motion.save(truth)
