"""The JSON files that ExAvatar's preprocessing leaves, one a frame: keypoints, and SMPL-X and FLAME values."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from splatar.capture.datasets.dataset import Shot, by_number, number_of, numbers
from splatar.errors import SplatarError
from splatar.formats import supplied
from splatar.formats.capture import Capture
from splatar.formats.parameters import read_exavatar_files, read_json, read_json_array

_KEYPOINTS = (133, 3)
_IDENTITY = {"shape_param.json": (-1,), "face_offset.json": (-1, 3), "joint_offset.json": (55, 3)}


def files_of(folder: Path, shots: Sequence[Shot]) -> dict[int, Path]:
    """By frame. A frame in which the estimator found nobody has no file."""
    files = by_number(folder, {".json"})
    found = {shot.frame: files[number] for shot in shots if (number := number_of(shot.image)) in files}
    if not found:
        raise SplatarError(f"{folder} has no file for any of the frames.")
    return found


def save_parameters(files: Mapping[int, Path], source: Path, out: Path, **fields: Any) -> None:
    if parameters := read_exavatar_files(files, source, **fields):
        parameters.save(out)


def _keypoints(files: Mapping[int, Path], capture: Capture) -> np.ndarray:
    keypoints = np.zeros((len(capture.views), *_KEYPOINTS), np.float32)
    for row, view in enumerate(capture.views):
        if path := files.get(view.frame):
            found = numbers(read_json(path, list), None, _KEYPOINTS, path)
            keypoints[row] = (found + np.array([0.5, 0.5, 0])) * (*capture.scale, 1)  # mmpose's centres are whole.
    return keypoints


def write_estimates(
    folder: Path, parts: Collection[str], shots: Sequence[Shot], capture: Capture, out: Path, *, smoothed: bool
) -> None:
    """ExAvatar trains on `smoothed` poses for its users' own videos, but not for NeuMan."""

    def save(name: str, source: Path, **fields: Any) -> None:
        save_parameters(files_of(source, shots), source, out / name, **fields)

    if "keypoints" in parts:
        np.save(out / supplied.KEYPOINTS, _keypoints(files_of(folder / "keypoints_whole_body", shots), capture))
    if "first_poses" in parts:
        save(supplied.FIRST_POSES, folder / "smplx_init", model="smplx-neutral", expression_space="smplx")
    if "first_faces" in parts:
        faces = folder / "flame_init"
        save(supplied.FIRST_FACES, faces / "flame_params", shape=read_json_array(faces / "shape_param.json").ravel())
    if "poses" in parts:
        fit = folder / "smplx_optimized"
        shape, face, joints = (
            numbers(read_json_array(fit / name), None, size, fit / name).astype(np.float32)
            for name, size in _IDENTITY.items()
        )
        joints[0] = 0  # ExAvatar never applies the pelvis's.
        name = "smplx_params_smoothed" if smoothed and (fit / "smplx_params_smoothed").is_dir() else "smplx_params"
        save(supplied.POSES, fit / name, shape=shape, face_offsets=face, joint_offsets=joints)
