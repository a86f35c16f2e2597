"""Cameras for a motion: framed by themselves, or read from a file."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d
from torch import Tensor

from splatar.avatar.model import Avatar
from splatar.capture.probe import MAX_SIDE
from splatar.errors import SplatarError
from splatar.formats.cameras import Cameras
from splatar.formats.motion import Pose
from splatar.formats.skeleton import JOINT
from splatar.geometry.cameras import CameraPath, intrinsics
from splatar.motion.face import FACE, NECK
from splatar.motion.kinematics import moves, orientation, outermost, over_surface
from splatar.motion.playback import neighbours
from splatar.motion.retarget import ARMS, LEGS
from splatar.motion.turns import between, from_euler
from splatar.settings.outputs import AnimationSettings

_SIZE = (1024, 1024)
_FAR = 1e9
_LENS = 2.5  # the focal length, in image sides
_MARGINS = {"body": 1.1, "upper": 1.1, "face": 1.3}
_LAG = 0.5  # seconds over which a following camera evens out the body's path
_SHRINKAGE = 1.3  # A camera follows if the person would otherwise be this many times smaller.
_SHORTEST_ORBIT, _LONGEST_ORBIT = 4.0, 20.0  # seconds for a turn


def framed(avatar: Avatar, poses: Pose, fps: float, settings: AnimationSettings) -> CameraPath:
    """A camera for each pose that keeps the chosen part of the avatar in the picture throughout."""
    part = moving_part(poses) if settings.framing == "auto" else settings.framing
    vertices = outermost(avatar.body, _vertices(avatar, part))
    boxes = over_surface(avatar.body, poses, vertices, lambda points, _: torch.stack(points.aminmax(dim=1), 1))
    still = ((boxes[:, 0].amin(0) + boxes[:, 1].amax(0)) / 2).expand(len(poses), 3)
    following = _evened_out(boxes.mean(1), _LAG * fps)
    if part == "body" and boxes[:, 0, 1].median() < 0.2:  # With the feet in view, the floor should keep still.
        following[:, 1] = still[:, 1]

    width, height = settings.size or _SIZE
    focal = _LENS * max(width, height)
    turns = _turns(len(poses), fps, settings)
    slopes = _MARGINS[part] * 2 * focal / torch.tensor([width, height])

    def distances(targets: Tensor) -> tuple[float, float]:
        """How far the camera must be from its targets, and how far that puts it from the person at the most."""

        def needed_by(points: Tensor, rows: slice) -> Tensor:
            local = (points - targets[rows, None]) @ turns[rows].mT
            return ((local[..., :2].abs() * slopes).amax(-1) - local[..., 2]).amax(1)

        needed = over_surface(avatar.body, poses, vertices, needed_by)
        return float(needed.max()), float(needed.max() + ((boxes.mean(1) - targets) * turns[:, 2]).sum(1).max())

    targets, (distance, farthest) = still, distances(still)
    if settings.camera != "fixed" and _SHRINKAGE * (close := distances(following))[1] < farthest:
        targets, distance = following, close[0]
    viewmats = torch.eye(4).repeat(len(poses), 1, 1)
    viewmats[:, :3, :3] = turns
    viewmats[:, :3, 3] = torch.tensor([0, 0, distance]) - (turns @ targets[..., None])[..., 0]
    return CameraPath(viewmats, intrinsics(focal, width, height).expand(len(poses), 3, 3), width, height)


def moving_part(poses: Pose) -> str:
    facing = orientation(poses.rotations, JOINT["pelvis"])[..., 2]
    if moves(poses, LEGS) or (facing @ facing[0]).min() < 0.5:
        return "body"
    if moves(poses, ARMS):
        return "upper"
    return "face" if moves(poses, FACE + NECK) or not poses.expression.eq(poses.expression[0]).all() else "body"


def _vertices(avatar: Avatar, part: str) -> Tensor:
    """(V,) those of the part that the avatar's video showed."""
    body = avatar.body
    if part == "face":
        wanted = body.regions["head"] | body.regions["neck"]
    else:
        wanted = body.weights @ body.rig.lineage[:, JOINT["spine1" if part == "upper" else "pelvis"]] > 0.3
    return wanted & avatar.filmed if (wanted & avatar.filmed).any() else wanted


def _evened_out(path: Tensor, sigma: float) -> Tensor:
    """(T, 3). The path is carried on past its ends, or the camera would start ahead of a walker and end behind."""
    extra = math.ceil(4 * sigma)
    longer = np.pad(path.numpy(), ((extra, extra), (0, 0)), mode="reflect", reflect_type="odd")
    return torch.from_numpy(gaussian_filter1d(longer, sigma, axis=0)[extra:-extra])


def _turns(count: int, fps: float, settings: AnimationSettings) -> Tensor:
    """(T, 3, 3) from the world's axes to the camera's. An orbit makes whole turns, unless those would be dizzying."""
    seconds, azimuths = count / fps, torch.full((count,), math.radians(settings.azimuth))
    if settings.camera == "orbit":
        rounds = math.ceil(seconds / _LONGEST_ORBIT) * min(seconds / _SHORTEST_ORBIT, 1)
        azimuths += torch.arange(count) * 2 * math.pi * rounds / count
    pitches = torch.full((count,), math.pi + math.radians(settings.elevation))
    return from_euler("XY", torch.stack([pitches, -azimuths], 1))


def read_cameras(path: Path) -> tuple[CameraPath, Tensor]:
    """The views of the file's first camera, and their rising frames."""
    cameras = Cameras.load(path)
    rows = {view.frame: row for row, view in enumerate(cameras.views) if view.camera == cameras.views[0].camera}
    if not rows or not all(0 < side <= MAX_SIDE for side in (cameras.width, cameras.height)):
        raise SplatarError(f"{path} needs a view, and a size of 1 to {MAX_SIDE} pixels a side.")
    views = CameraPath.of(cameras).select([rows[frame] for frame in sorted(rows)])
    if max(map(abs, rows)) > _FAR or not all((part.abs() < _FAR).all() for part in (views.K, views.viewmats)):
        raise SplatarError(f"{path} is damaged: its numbers are far beyond those of a camera.")
    return views, torch.tensor(sorted(rows))


def cameras_at(path: CameraPath, known: Tensor, frames: Tensor) -> CameraPath:
    """At (T,) `frames`, from the views at the `known` ones."""
    before, after, share = neighbours(known, frames)
    viewmats, K = (values[before].lerp(values[after], share[:, None, None]) for values in (path.viewmats, path.K))
    viewmats[:, :3, :3] = between(path.viewmats[before, :3, :3], path.viewmats[after, :3, :3], share[:, None])
    return replace(path, viewmats=viewmats, K=K)


def fitted_to(path: CameraPath, size: tuple[int, int] | None, largest: int = 4096) -> CameraPath:
    """The same views in the middle of a picture of another size, scaled to fit it."""
    shrink = min(largest / max(path.width, path.height), 1)
    width, height = size or (max(round(shrink * path.width), 1), max(round(shrink * path.height), 1))
    scale = min(width / path.width, height / path.height)
    K = path.K * torch.tensor([[scale], [scale], [1]])
    K[:, :2, 2] += torch.tensor([width - scale * path.width, height - scale * path.height]) / 2
    return CameraPath(path.viewmats, K, width, height)
