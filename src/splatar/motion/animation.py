"""Drawing a motion into a video or a folder of pictures."""

from dataclasses import replace
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor
from tqdm import tqdm

from splatar.avatar.model import Avatar
from splatar.avatar.player import Shapes, play
from splatar.devices import choose_device, memory_advice
from splatar.errors import SplatarError
from splatar.formats.video import write_frames
from splatar.geometry.cameras import Camera, CameraPath
from splatar.motion.backgrounds import beside, parse_colour
from splatar.motion.framing import cameras_at, fitted_to, framed, read_cameras
from splatar.motion.in_scene import InScene
from splatar.motion.limits import check_length
from splatar.motion.playback import duration, frame_count, frames_at, neighbours, poses_at, shown_rate
from splatar.motion.sliders import slider_keys
from splatar.motion.sources import Take
from splatar.settings.outputs import AnimationSettings


@torch.no_grad()
def render_animation(
    avatar: Avatar,
    take: Take,
    out: Path,
    settings: AnimationSettings,
    *,
    device: str = "auto",
    home: Path | None = None,
    camera: Camera | CameraPath | None = None,
    shapes: Shapes | None = None,
    shown: Take | None = None,
) -> int:
    """Write the frames as they are drawn, and return their number.

    `home` is the avatar's folder, where its scene is. `camera` is one for all of the motion's poses, or one for each,
    and stands in for the settings'. `shown` is the take whose video plays side by side, if not this one.
    """
    motion, fps = take.motion, settings.fps or shown_rate(take.motion)
    count = frame_count(motion, fps / settings.speed)
    check_length("The animation", count, duration(motion) / settings.speed)
    seconds = torch.arange(count).double() * settings.speed / fps
    poses, frames = poses_at(motion, seconds), frames_at(motion, seconds)
    weights = {name: _weights_at(name, values, motion.frames, frames) for name, values in (shapes or {}).items()}
    weights |= {name: _spread(keys, count) for name, keys in slider_keys(settings, avatar.blend_shapes).items()}
    scene = InScene.load(avatar, home) if settings.background == "scene" else None

    if camera is not None:
        cameras = fitted_to(_for_each_pose(camera, motion.frames, frames), settings.size)
    elif settings.camera == "filmed" or isinstance(settings.camera, Path):
        cameras = _given(take, take.cameras if settings.camera == "filmed" else settings.camera, seconds, settings)
    elif scene and settings.camera == "auto":  # A scene looks best, or only right, from where it was filmed.
        own = scene.own
        replay = take.folder and own.folder and take.folder.samefile(own.folder)
        cameras = _given(own, own.cameras, seconds if replay else 0 * seconds + duration(own.motion) / 2, settings)
    else:
        cameras = framed(avatar, poses, fps, settings)

    with memory_advice("lower --size"):
        avatar = avatar.to(choose_device(device))
        if scene:
            pictures = scene.play(avatar, poses, cameras, weights)
        else:
            pictures = play(avatar, poses, cameras, weights, parse_colour(settings.background))
        if settings.side_by_side:
            shown = shown or take
            if not (originals := shown.pictures()):
                raise SplatarError("There is nothing to show side by side: this motion does not come with a video.")
            pictures = beside(originals, shown.source_frames(seconds), pictures)
        write_frames(out, tqdm(pictures, "Drawing", count, unit="frame", disable=None), fps)
    return count


def _for_each_pose(camera: Camera | CameraPath, known: Tensor, frames: Tensor) -> CameraPath:
    if isinstance(camera, Camera):
        camera = CameraPath(camera.viewmat[None], camera.K[None], camera.width, camera.height)
    if len(camera.K) not in (1, len(known)):
        raise SplatarError(f"The motion has {len(known)} poses, but there are {len(camera.K)} cameras.")
    return cameras_at(camera, known[: len(camera.K)], frames)


def _given(take: Take, path: Path | None, seconds: Tensor, settings: AnimationSettings) -> CameraPath:
    """The file's cameras are in the world of the take's source."""
    if path is None:
        raise SplatarError("The camera cannot be `filmed`: this motion does not come with a video's cameras.")
    cameras = cameras_at(*read_cameras(path), take.source_frames(seconds))
    return fitted_to(replace(cameras, viewmats=take.placement.viewmats(cameras.viewmats)), settings.size)


def _weights_at(name: str, values: float | Tensor, known: Tensor, frames: Tensor) -> Tensor:
    values = torch.as_tensor(values, dtype=torch.float32)
    if values.shape not in ((), known.shape) or not values.isfinite().all():
        raise SplatarError(f"The blend shape {name!r} needs one weight, or one for each of the {len(known)} poses.")
    before, after, share = neighbours(known, frames)
    return values.expand(len(known))[before].lerp(values.expand(len(known))[after], share)


def _spread(keys: tuple[float, ...], count: int) -> Tensor:
    return F.interpolate(torch.tensor([[keys]]), count, mode="linear", align_corners=True)[0, 0]
