"""A participant of NeRSemble (Kirschstein et al., SIGGRAPH 2023), in either release, or one of their sequences."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from natsort import natsorted

from splatar.capture.datasets.dataset import numbers
from splatar.capture.rig.colour import TERMS, Grade
from splatar.capture.rig.folders import NERSEMBLE_PICTURES, NERSEMBLE_VIDEOS, NeRSembleFolder
from splatar.capture.rig.model import Clip, Rig, RigCamera, Take, lens_of, rigid
from splatar.errors import SplatarError
from splatar.formats.parameters import read_json
from splatar.formats.pickles import load_pickle

_SIZE = np.array([2200, 3208])  # that the intrinsics are for, whatever the pictures' own
_FPS = 73
_TEST_SEQUENCE = "EXP-2-"  # CaricatureGS's


def read_nersemble(source: Path) -> Rig:
    folder = NeRSembleFolder.at(source)
    assert folder is not None
    if not (path := next(filter(Path.is_file, folder.camera_params()), None)):
        places = ", ".join(str(place.parent.resolve()) for place in folder.camera_params())
        raise SplatarError(f"{source} holds NeRSemble's recordings, but camera_params.json is in none of {places}.")
    values = read_json(path, object)
    K, matrices = numbers(values, "intrinsics", (3, 3), path), values.get("world_2_cam")
    if not isinstance(matrices, dict) or not matrices:
        raise SplatarError(f"{path} should hold a matrix for each camera under 'world_2_cam'.")
    backgrounds = {_serial(picture): picture for picture in folder.backgrounds()}
    cameras = {
        serial: RigCamera(
            lens_of(K, _SIZE, np.zeros(0), serial, path),
            rigid(numbers(matrices, serial, (4, 4), path), serial, path),
            backgrounds.get(serial),
        )
        for serial in matrices
    }
    several = len(folder.sequences) > 1
    takes = [
        Take(_clips(sequence, _grades(folder, sequence)), several and sequence.name.startswith(_TEST_SEQUENCE))
        for sequence in folder.sequences
    ]
    return Rig("nersemble", path, cameras, takes, metric=True, fps=_FPS)


def _serial(path: Path) -> str:
    return path.stem.rpartition("_")[2]


def _clips(sequence: Path, grades: dict[str, Grade]) -> dict[str, Clip]:
    clips = {_serial(video): Clip(video) for pattern in NERSEMBLE_VIDEOS for video in sequence.glob(pattern)}
    pictures = defaultdict(list)
    for picture in () if clips else natsorted(sequence.glob(NERSEMBLE_PICTURES)):
        pictures[_serial(picture)].append(picture)
    for serial, paths in pictures.items():
        masks = (one.parent.with_name(one.parent.name.replace("images-2x", "alpha_map")) / one.name for one in paths)
        clips[serial] = Clip(paths, list(filter(Path.exists, masks)))
    return {serial: replace(clips[serial], grade=grades.get(serial)) for serial in sorted(clips)}


def _grades(folder: NeRSembleFolder, sequence: Path) -> dict[str, Grade]:
    """The second release corrects linear light, and the first the stored values."""
    if (path := folder.color_calibration()).is_file():
        values = read_json(path, object)
        matrices = (
            {serial: numbers(values, serial, (3, -1), path) for serial in values} if isinstance(values, dict) else {}
        )
        if not matrices or any(matrix.shape[1] not in TERMS for matrix in matrices.values()):
            raise SplatarError(f"{path} should hold a matrix of 3 rows and {sorted(TERMS)} columns for each camera.")
        return {serial: Grade(matrix, linear=True) for serial, matrix in matrices.items()}
    return {path.stem: _affine_grade(path) for path in folder.color_corrections(sequence)}


def _affine_grade(path: Path) -> Grade:
    matrix = numbers(numbers(load_pickle(path), None, (-1, 4), path)[:3], None, (3, 4), path)
    # Its colours are rows, which multiply the matrix from the left.
    return Grade(np.c_[matrix[:, :3].T, matrix[:, 3]], linear=False)
