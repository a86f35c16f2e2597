"""From what the user names to a motion for one avatar."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from splatar.avatar.model import Avatar
from splatar.body.expressions import OVERLAP_NAMES, convert
from splatar.errors import SplatarError
from splatar.fit.summary import CAMERAS_FILE, MOTION_FILE
from splatar.formats.archives import open_archive
from splatar.formats.motion import Motion
from splatar.motion.builtin import BUILT_IN
from splatar.motion.face import face_alone, shows_only_a_face, without_resting_face
from splatar.motion.filmed import at_true_pace, pictures_beside
from splatar.motion.limits import check_length, check_values
from splatar.motion.livelink import load_livelink
from splatar.motion.playback import duration
from splatar.motion.retarget import Placement, is_own, retarget
from splatar.motion.smpl import exavatar_folder, load_exavatar, load_parameters
from splatar.motion.upright import World

_log = logging.getLogger(__name__)

Source = str | Path | Motion | Mapping[str, Any]  # The mapping holds SMPL-X parameters, as an archive would.
Overlaps = Callable[[], Tensor | None]  # asked for only when there are expression codes to convert


@dataclass(frozen=True)
class Take:
    """A motion of the avatar, and what came with it."""

    motion: Motion
    placement: Placement = field(default_factory=Placement.identity)  # from the source's world to the motion's
    folder: Path | None = None  # the source's, if a video's frames may lie near it
    cameras: Path | None = None
    first_frame: int = 0  # the source's number for the motion's first pose
    source_fps: float = 30.0
    played: Tensor | None = None  # (T,) the source's frame for each pose, if its frames were not evenly timed

    def source_frames(self, seconds: Tensor) -> Tensor:
        ticks = seconds * self.source_fps
        if self.played is None:
            return self.first_frame + ticks
        return torch.from_numpy(np.interp(ticks, np.arange(len(self.played)), self.played))

    def pictures(self) -> dict[int, Path]:
        return pictures_beside(self.folder) if self.folder else {}


def read_motion(avatar: Avatar, source: Source) -> Motion:
    """A built-in name, a file or a folder, retargeted to `avatar`."""
    return read_take(avatar, source).motion


def read_take(
    avatar: Avatar, source: Source, *, up: str | None = None, only_face: bool = False, overlaps: Overlaps | None = None
) -> Take:
    name = source if isinstance(source, str | Path) else "The motion"
    if isinstance(source, str) and source in BUILT_IN:
        source = BUILT_IN[source](avatar)
    motion, world, folder = _load(avatar, source)
    check_length(name, len(motion.poses), duration(motion) if len(motion.poses) else 0)
    check_values(name, motion)
    own = world is None and is_own(avatar.body, motion)
    only_face |= Path(name).suffix.lower() == ".csv" or (not own and shows_only_a_face(motion))
    played = None
    if folder and not own:
        motion, played = at_true_pace(without_resting_face(motion), folder)
    motion = _with_own_expressions(avatar, motion, name, overlaps)
    if only_face:
        placed, placement = face_alone(avatar, motion), Placement.identity()
    else:
        placed, placement = retarget(avatar.body, motion, world, up)
    cameras = folder / CAMERAS_FILE if folder and (folder / CAMERAS_FILE).is_file() and not only_face else None
    return Take(placed, placement, folder, cameras, int(motion.frames[0]), motion.fps, played)


def _load(avatar: Avatar, source: Source) -> tuple[Motion, World | None, Path | None]:
    """In the source's own axes and unit. The world is None for splatar's own motions."""
    if isinstance(source, Motion):
        return source, None, None
    if isinstance(source, Mapping):
        return *load_parameters(avatar.body, source, "The motion"), None
    if isinstance(source, np.ndarray | Tensor):
        raise SplatarError("An array does not say what its columns are; name them, as in {'body_pose': rows[:, 3:66]}.")
    path = Path(source)
    if path.is_dir():
        for folder in path, path / "work" / "fit", path / "fit":
            if (folder / MOTION_FILE).is_file():
                return _load(avatar, folder / MOTION_FILE)
        if frames := exavatar_folder(path):
            return *load_exavatar(avatar.body, frames), frames
        raise SplatarError(f"{path} holds neither a {MOTION_FILE} nor ExAvatar's numbered JSON files.")
    if not path.is_file():
        raise SplatarError(f"There is no file or folder {path}, and the built-in motions are {', '.join(BUILT_IN)}.")
    match path.suffix.lower():
        case ".bvh":
            from splatar.motion.bvh.transfer import load_bvh

            return *load_bvh(avatar.body, path), None
        case ".csv":
            return load_livelink(path), None, None
        case ".npz":
            with open_archive(path, "motion or an SMPL") as file:
                if "splatar_motion_version" not in file:
                    return *load_parameters(avatar.body, file, path), None
            return Motion.load(path), None, path.parent if path.name == MOTION_FILE else None
        case ".fbx" | ".dae":
            raise SplatarError(f"splatar cannot read {path}; import it in Blender, and export its armature as a .bvh.")
        case ".npy":
            raise SplatarError(
                f"{path} does not say what its columns are; name them for splatar.load_motion in Python."
            )
    raise SplatarError(f"{path} is not a kind of motion that splatar reads: .bvh, .npz, .csv, a folder or a video.")


def _with_own_expressions(avatar: Avatar, motion: Motion, name: object, overlaps: Overlaps | None) -> Motion:
    rig, names = avatar.body.rig, motion.expression_names
    used = {name for name, weights in zip(names, motion.poses.expression.T, strict=True) if weights.any()}
    needs_files = rig.expression_overlaps is None and (used - {*rig.expression_names}) & {*OVERLAP_NAMES}
    poses, left_out = convert(motion.poses, names, rig, overlaps() if overlaps and needs_files else None)
    if lost := [name for name in left_out if name in used]:
        reason = "converting them needs the SMPL-X and FLAME files" if needs_files else "the avatar has none like them"
        listed = lost[0] if len(lost) == 1 else f"{lost[0]} and {len(lost) - 1} more"
        _log.warning(f"{name} plays without its expressions {listed}: {reason}.")
    return replace(motion, poses=poses, expression_names=rig.expression_names)
