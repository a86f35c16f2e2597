"""Parameters of SMPL, SMPL-H, SMPL-X and FLAME as others write them. `body.parameters` makes poses of them."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from splatar.errors import SplatarError
from splatar.formats.archives import open_archive
from splatar.formats.atomic import atomic_file
from splatar.formats.skeleton import JOINT_COUNT

# The first joint of each part, the joints that it may have, and the names that it goes by.
_PARTS = (
    (0, (1,), ("global_orient", "root_orient", "root_pose")),
    (1, (21, 23), ("body_pose", "pose_body")),
    (22, (1,), ("jaw_pose", "pose_jaw")),
    (23, (1,), ("leye_pose",)),
    (24, (1,), ("reye_pose",)),
    (23, (2,), ("pose_eye",)),
    (25, (15,), ("left_hand_pose", "lhand_pose")),
    (40, (15,), ("right_hand_pose", "rhand_pose")),
    (25, (30,), ("pose_hand",)),
)
_BODY_JOINTS = 22
_EXPRESSIONS = {"flame": 50, "smplx": 100}


@dataclass(frozen=True)
class Parameters:
    """T frames of one person."""

    frames: np.ndarray  # (T,) source-frame indices
    rotations: np.ndarray  # (T, 55, 3) axis-angle; zero for joints that the source lacks
    transl: np.ndarray  # (T, 3) metres, added to the place that the model's files give the pelvis
    expression: np.ndarray  # (T, E), perhaps of width 0
    shape: np.ndarray  # (S,), perhaps empty
    relaxed_hands: bool  # whether the fingers are relative to the mean hand (`flat_hand_mean=False`)
    expression_space: str = "smplx"  # or "flame", as in ExAvatar and DECA
    in_camera: bool = False  # whether each frame is in its own camera's space, and not in the world
    model: str = "smplx"  # or "smpl", "smplh"; with its gender if that is known, as in "smplx-male"
    # ExAvatar's, in metres: (V, 3) on the template, and (55, 3) on the joints alone.
    face_offsets: np.ndarray = field(default_factory=partial(np.zeros, (0, 3)))
    joint_offsets: np.ndarray = field(default_factory=partial(np.zeros, (0, 3)))

    @staticmethod
    def of(arrays: Mapping[str, Any], source: Path | str, *, relaxed_hands: bool, **others: Any) -> "Parameters":
        """From arrays with a row for each frame, under the names that AMASS, `smplx` or ExAvatar give them.

        `poses` holds 24, 52 or 55 joints; or the parts come one by one. `others` are further fields.
        """
        try:
            rotations, model = _rotations(arrays)
            count = len(rotations)
            transl = _first(arrays, ("transl", "trans"), np.zeros((count, 3))).reshape(count, 3)
            expression = _first(arrays, ("expression", "expr"), np.zeros((count, 0)))
            expression = expression.reshape(count, expression.size // count)
            shape = np.atleast_2d(_first(arrays, ("betas", "shape"), np.zeros(0)))
        except (ValueError, TypeError, ArithmeticError) as error:
            raise SplatarError(f"{source} holds no SMPL, SMPL-H or SMPL-X poses that splatar can read.") from error
        if not all(np.isfinite(values).all() for values in (rotations, transl, expression, shape)):
            raise SplatarError(f"{source} has values that are not finite.")
        expression = expression[:, : _EXPRESSIONS[others.get("expression_space", "smplx")]]
        fields: dict[str, Any] = {"frames": np.arange(count), "shape": shape.mean(0).ravel(), "model": model, **others}
        # SMPL has no fingers, which then look best relaxed.
        relaxed = relaxed_hands or model == "smpl"
        return Parameters(rotations=rotations, transl=transl, expression=expression, relaxed_hands=relaxed, **fields)

    @staticmethod
    def of_frames(frames: Mapping[int, Mapping[str, Any]], source: Path | str, **others: Any) -> "Parameters":
        """Like `of`, from one set of arrays for each source frame."""
        rows = [frames[frame] for frame in sorted(frames)]
        try:
            arrays = {key: np.stack([np.ravel(row[key]) for row in rows]) for key in rows[0]}
        except (LookupError, ValueError, TypeError) as error:
            raise SplatarError(f"{source} needs the same parameters for each frame, and at least one frame.") from error
        return Parameters.of(arrays, source, frames=np.array(sorted(frames)), **others)

    def save(self, path: Path) -> None:
        with atomic_file(path) as temporary, temporary.open("wb") as file:
            np.savez(file, **vars(self))

    @staticmethod
    def load(path: Path) -> "Parameters":
        with open_archive(path, "parameters") as file:
            fields: dict[str, Any] = {key: array if array.ndim else array.item() for key, array in file.items()}
            return Parameters(**fields)


def numbered_json(folder: Path) -> dict[int, Path]:
    return {int(path.stem): path for path in folder.glob("*.[jJ][sS][oO][nN]") if re.fullmatch(r"\d{1,15}", path.stem)}


def read_exavatar_frames(folder: Path) -> Parameters:
    """A folder of ExAvatar's `N.json`: smplx_params, smplx_params_smoothed, smplx_init or flame_params."""
    if not (parameters := read_exavatar_files(numbered_json(folder), folder)):
        raise SplatarError(f"{folder} holds no valid frame.")
    return parameters


def read_exavatar_files(files: Mapping[int, Path], source: Path, **fields: Any) -> Parameters | None:
    """Such files, by frame. Those in which DECA found no face are left out, and that may be all of them."""
    rows = {frame: row for frame, path in files.items() if (row := read_json(path, dict)).get("is_valid", True)}
    fields = {"expression_space": "flame", "in_camera": True, "model": "smplx-male"} | fields
    return Parameters.of_frames(rows, source, relaxed_hands=True, **fields) if rows else None


def read_json_array(path: Path) -> np.ndarray:
    """ExAvatar's shape_param.json, face_offset.json or joint_offset.json."""
    try:
        return np.asarray_chkfinite(read_json(path, list), np.float32)
    except (ValueError, TypeError, OverflowError) as error:
        raise SplatarError(f"{path} is not an array of numbers.") from error


def read_json(path: Path, kind: type) -> Any:
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise SplatarError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise SplatarError(f"{path} is not JSON.") from error
    if not isinstance(content, kind):
        raise SplatarError(f"{path} does not hold what ExAvatar writes there.")
    return content


def _first(arrays: Mapping[str, Any], names: Sequence[str], default: Any = None) -> Any:
    with np.errstate(over="ignore"):  # What is not finite is refused later.
        return next((np.asarray(arrays[name], np.float32) for name in names if name in arrays), default)


def _rotations(arrays: Mapping[str, Any]) -> tuple[np.ndarray, str]:
    """(T, 55, 3), and the model that they were made for."""
    if (poses := _first(arrays, ("poses",))) is not None:
        poses = poses.reshape(len(poses), -1, 3)
        if poses.shape[1] not in (22, 24, 52, JOINT_COUNT):
            raise ValueError("another number of joints")
        arrays = {"root_pose": poses[:, :1], "body_pose": poses[:, 1:_BODY_JOINTS]}
        arrays |= {"pose_hand": poses[:, -30:]} if poses.shape[1] >= 52 else {}
        arrays |= {"jaw_pose": poses[:, 22], "pose_eye": poses[:, 23:25]} if poses.shape[1] == JOINT_COUNT else {}
    parts = [(first, sizes, part) for first, sizes, names in _PARTS if (part := _first(arrays, names)) is not None]
    if not parts:
        raise ValueError("no rotations")
    rotations = np.zeros((len(parts[0][2]), JOINT_COUNT, 3), np.float32)
    for first, sizes, part in parts:
        part = part.reshape(len(rotations), -1, 3)
        if part.shape[1] not in sizes:
            raise ValueError("another number of joints")
        rotations[:, first : first + sizes[0]] = part[:, : sizes[0]]
    firsts = {first for first, _, _ in parts}
    return rotations, "smplx" if 22 in firsts else "smplh" if 25 in firsts else "smpl"
