"""One call for every format, which the output's name chooses."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch

from splatar.avatar.model import Avatar
from splatar.errors import SplatarError
from splatar.export.choices import DEGREE, MAX_DEGREE, TEXTURE_SIZE, TEXTURE_SIZES, export_format
from splatar.export.gltf.character import encode_character
from splatar.export.gltf.splats import encode_splats
from splatar.export.page.document import encode_page
from splatar.export.spz import encode_spz
from splatar.export.still import still_gaussians
from splatar.formats.atomic import atomic_file
from splatar.formats.motion import Motion, Pose
from splatar.formats.ply import write_ply
from splatar.formats.shapes import CARICATURE
from splatar.formats.tensors import to_device
from splatar.motion.playback import poses_at
from splatar.motion.sliders import weights_along
from splatar.motion.sources import read_motion


@torch.no_grad()
def export_avatar(
    avatar: Avatar,
    out: Path | str,
    *,
    motions: Mapping[str, Motion] | None = None,
    frame: int | None = None,
    shapes: Mapping[str, float | Sequence[float]] | None = None,
    name: str = "Avatar",
    splats: bool = False,
    degree: int = DEGREE,
    texture_size: int = TEXTURE_SIZE,
) -> None:
    """Write a .ply, .spz, .glb or .html file.

    `motions` are this avatar's own, by name; a character and a page can play them. The avatar stands in `frame` of the
    first motion (by default its first), or relaxed if there is none. `shapes` weighs the named blend shapes; several
    numbers are evenly spaced over each motion. `splats` puts still splats into a .glb in place of the character. Still
    splats get harmonics up to `degree`.
    """
    avatar, out = avatar.to("cpu"), Path(out)
    keys = {shape: tuple(np.ravel(weights).astype(float).tolist()) for shape, weights in (shapes or {}).items()}
    motions = {title: to_device(motion, "cpu") for title, motion in (motions or {}).items()}
    kind = export_format(out, splats=splats, motion_count=len(motions), frame=frame)
    if not 0 <= degree <= MAX_DEGREE:
        raise SplatarError(f"The degree of the harmonics is 0 to {MAX_DEGREE}, not {degree}.")
    if texture_size not in TEXTURE_SIZES:
        raise SplatarError(
            f"A texture has {TEXTURE_SIZES[0]} to {TEXTURE_SIZES[-1]} texels a side, not {texture_size}."
        )
    if not all(values and all(map(math.isfinite, values)) for values in keys.values()):
        raise SplatarError("The weight of a blend shape must be a finite number.")
    changing = {shape: values for shape, values in keys.items() if len(values) > 1}
    if changing and not motions and kind != ".html":
        raise SplatarError("A strength that changes over time needs a motion; name one, or give one number.")
    for motion_name, motion in motions.items():
        if motion.expression_names != avatar.body.rig.expression_names:
            raise SplatarError(f"The motion {motion_name!r} was made for another body model; retarget it first.")
    pose, seconds = _chosen_pose(avatar, motions, frame)
    weights = {shape: values[0] for shape, values in keys.items()}
    if frame is not None:
        now = weights_along(changing, changing, next(iter(motions.values())), torch.tensor([frame]))[0]
        weights.update(zip(changing, now.tolist(), strict=True))
    avatar.posed_mesh(pose, weights)  # refuses a blend shape that the avatar lacks

    if kind == ".html":
        steady = {shape: weight for shape, weight in weights.items() if shape not in changing}
        data = encode_page(avatar, steady, motions, None if frame is None else seconds, name, changing)
    elif kind == ".glb" and not splats:
        data = encode_character(avatar, pose, weights, motions, name, texture_size, keys)
    else:
        gaussians = still_gaussians(avatar, pose, weights, degree)
        if kind == ".ply":
            return write_ply(out, gaussians, antialiased=True)
        data = encode_splats(gaussians, name) if splats else encode_spz(gaussians)
    with atomic_file(out) as partial:
        partial.write_bytes(data)


def export_file(avatar: Path, out: Path, motion: Path | None = None) -> None:
    """The workflow's stage. A character and a page get the `motion`; still splats stand relaxed.

    A caricature is at its full strength.
    """
    model = Avatar.load(avatar)
    motions = {motion.stem: read_motion(model, motion)} if motion and export_format(out) in (".glb", ".html") else None
    export_avatar(model, out, motions=motions, shapes={CARICATURE: 1.0} if CARICATURE in model.blend_shapes else None)


def _chosen_pose(avatar: Avatar, motions: Mapping[str, Motion], frame: int | None) -> tuple[Pose, float]:
    """And how many seconds into the first motion it lies."""
    if not motions:
        return avatar.pose(), 0.0
    name, motion = next(iter(motions.items()))
    first, last = int(motion.frames[0]), int(motion.frames[-1])
    if frame is not None and not first <= frame <= last:
        raise SplatarError(f"The motion {name!r} has frames {first} to {last}, so there is no frame {frame}.")
    seconds = 0.0 if frame is None else (frame - first) / motion.fps
    return poses_at(motion, torch.tensor([seconds], dtype=torch.float64))[0], seconds
