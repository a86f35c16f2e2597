"""Motions as SMPL, SMPL-H or SMPL-X parameters: AMASS's archives, others like them, and ExAvatar's folders."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from splatar.body.model import BodyModel
from splatar.body.parameters import to_poses
from splatar.errors import SplatarError
from splatar.formats.motion import Motion
from splatar.formats.parameters import Parameters, numbered_json, read_exavatar_frames
from splatar.motion.upright import World

_log = logging.getLogger(__name__)

USUAL_FPS = 30.0
_RATES = ("mocap_framerate", "mocap_frame_rate", "fps", "frame_rate")
_HANDS = ("left_hand_pose", "right_hand_pose", "lhand_pose", "rhand_pose")
_BODIES = ("poses", "body_pose", "pose_body", "jaw_pose", "pose_jaw")
_EXAVATAR_FOLDERS = (
    *(Path(parent, name) for parent in ("smplx_optimized", "") for name in ("smplx_params_smoothed", "smplx_params")),
    Path("smplx_init"),
    Path(),
)


def load_parameters(body: BodyModel, arrays: Mapping[str, Any], source: Path | str) -> tuple[Motion, World]:
    """From arrays under the names that AMASS or the `smplx` package give them."""
    if not any(name in arrays for name in _BODIES):
        raise SplatarError(f"{source} holds no motion: it has neither splatar's arrays nor SMPL's `poses`.")
    # Only these are opened: AMASS's archives also hold pickles.
    names = [name for name in arrays if "pose" in name or name.endswith("orient") or name.startswith(("trans", "expr"))]
    known = {name: _as_axis_angle(arrays[name]) for name in names if not name.endswith("_names")}
    for name in _HANDS:
        if name in known and known[name].size != 45 * len(known[name]):
            _log.warning(f"{source} gives {name} as PCA components, which are left out; save it with use_pca=False.")
            del known[name]
    space = "flame" if "expressions" in known else "smplx"  # BEAT2's spelling
    known |= {"expression": known["expressions"]} if space == "flame" else {}
    flat = bool(arrays["flat_hand_mean"]) if "flat_hand_mean" in arrays else "poses" in known or "pose_hand" in known
    has_hands = any(name in known for name in (*_HANDS, "poses", "pose_hand"))
    parameters = Parameters.of(known, source, relaxed_hands=not (flat and has_hands), expression_space=space)

    fps = next((float(np.asarray(arrays[name]).item()) for name in _RATES if name in arrays), USUAL_FPS)
    if not 0 < fps < np.inf:
        raise SplatarError(f"{source} cannot be played: its frame rate is {fps}.")
    poses, expressions = to_poses(parameters, body)
    from_amass = any(name in arrays for name in _RATES[:2])
    return Motion(poses, torch.arange(len(poses)), fps, expressions), World("z" if from_amass else "y", from_amass)


def exavatar_folder(folder: Path) -> Path | None:
    """The folder of `N.json` files that is `folder`, or lies in it."""
    return next((folder / name for name in _EXAVATAR_FOLDERS if numbered_json(folder / name)), None)


def load_exavatar(body: BodyModel, folder: Path) -> tuple[Motion, World]:
    parameters = read_exavatar_frames(folder)
    poses, expressions = to_poses(parameters, body)
    return Motion(poses, torch.from_numpy(parameters.frames), USUAL_FPS, expressions), World("-y")


def _as_axis_angle(given: Any) -> np.ndarray:
    values = given.numpy(force=True) if isinstance(given, torch.Tensor) else np.asarray(given)
    if values.ndim < 3 or values.shape[-2:] != (3, 3):
        return values
    return Rotation.from_matrix(values.reshape(-1, 3, 3)).as_rotvec().reshape(len(values), -1)
