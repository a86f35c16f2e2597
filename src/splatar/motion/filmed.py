"""What lies beside a motion that was taken from a video: its frames, and when they were shown."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from splatar.fit.summary import MOTION_FILE
from splatar.formats.capture import CAPTURE_FILE, Capture, View
from splatar.formats.motion import Motion
from splatar.motion.limits import check_length
from splatar.motion.playback import poses_at


def _views(folder: Path) -> tuple[Path, list[View]]:
    """The workflow's folder of frames, and its first camera's views."""
    frames = (folder.absolute().parent if folder.absolute().name == "fit" else folder / "work") / "frames"
    views = Capture.load(frames / CAPTURE_FILE).views if (frames / CAPTURE_FILE).is_file() else ()
    return frames, [view for view in views if view.camera == views[0].camera]


def pictures_beside(folder: Path) -> dict[int, Path]:
    """The video's frames by their numbers, as the workflow or ExAvatar keeps them."""
    if (folder / MOTION_FILE).is_file():
        frames, views = _views(folder)
        return {view.frame: frames / view.image for view in views}
    folder = folder.absolute()
    frames = (folder.parents[1] if folder.parent.name == "smplx_optimized" else folder.parent) / "frames"
    return {int(path.stem): path for path in frames.glob("*.png") if path.stem.isdecimal()}


def at_true_pace(motion: Motion, folder: Path) -> tuple[Motion, Tensor | None]:
    """If the video's frame rate varied: a pose for each tick of its mean rate, and the source frame of each."""
    shown = {view.frame: view.seconds for view in _views(folder)[1] if view.seconds is not None}
    frames = motion.frames.numpy()
    if not shown.keys() >= set(frames.tolist()):
        return motion, None
    ticks = motion.fps * np.array([shown[frame] - shown[frames[0]] for frame in frames])
    if np.abs(frames[0] + ticks - frames).max() < 1:
        return motion, None
    check_length(folder, count := round(ticks.max()) + 1, count / motion.fps)
    played = torch.from_numpy(np.interp(np.arange(count), ticks, frames))
    poses = poses_at(motion, (played - frames[0]) / motion.fps)
    return replace(motion, poses=poses, frames=frames[0] + torch.arange(count)), played
