"""Our own layout: a video for each camera, with `calibration.json` or a COLMAP model in `sparse/`."""

import unicodedata
from copy import copy
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, ValidationError

from splatar.capture.datasets.dataset import in_order
from splatar.capture.layouts import IMAGE_SUFFIXES, files_in, rig_videos
from splatar.capture.rig.folders import CALIBRATION_FILE
from splatar.capture.rig.model import Clip, Rig, RigCamera, Take, lens_of, rigid
from splatar.errors import SplatarError
from splatar.formats.cameras import Row3, Row4
from splatar.formats.colmap import open_colmap
from splatar.formats.parameters import read_json

_METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "unknown": 1.0}


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class _Camera(_Strict):
    size: tuple[PositiveInt, PositiveInt]
    K: tuple[Row3, Row3, Row3]  # OpenCV's, whose pixel centres are whole numbers
    distortion: list[float] = Field([], max_length=8)
    world_to_camera: list[Row4] = Field(min_length=3, max_length=4)
    first_frame: NonNegativeInt | None = None


class _Calibration(_Strict):
    unit: Literal["m", "cm", "mm", "unknown"]
    cameras: dict[str, _Camera] = Field(min_length=1)


def read_plain(folder: Path) -> Rig:
    videos: dict[str, Path] = {}
    for video in in_order(rig_videos(folder)):
        if (twin := videos.setdefault(_spelt(video.stem), video)) != video:
            raise SplatarError(f"{twin} and {video.name} are both of the camera {video.stem!r}; remove one of them.")
    starts: dict[str, int | None] = {}
    if (path := folder / CALIBRATION_FILE).exists():
        file = _read_calibration(path)
        cameras = {_spelt(name): _camera(one, _METRES[file.unit], name, path) for name, one in file.cameras.items()}
        starts, metric = {_spelt(name): one.first_frame for name, one in file.cameras.items()}, file.unit != "unknown"
    else:
        path, metric = folder / "sparse", False
        cameras = _colmap_cameras(path, videos)
    backgrounds = {_spelt(picture.stem): picture for picture in files_in(folder / "backgrounds", IMAGE_SUFFIXES)}
    cameras = {name: replace(camera, background=backgrounds.get(name)) for name, camera in cameras.items()}
    clips = {
        name: Clip(video, in_order(files_in(folder / "masks" / video.stem, IMAGE_SUFFIXES)), starts.get(name))
        for name, video in videos.items()
    }
    return Rig("rig", path, cameras, [Take(clips)], metric)


def _spelt(name: str) -> str:
    """File systems differ in how they encode an accent."""
    return unicodedata.normalize("NFC", name.encode(errors="replace").decode())


def _read_calibration(path: Path) -> _Calibration:
    try:
        return _Calibration.model_validate(read_json(path, object))
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "the whole"
        raise SplatarError(f"{path} is not a calibration as splatar reads it; at {place}: {fault['msg']}.") from error


def _camera(entry: _Camera, metres: float, name: str, path: Path) -> RigCamera:
    K, viewmat = np.array(entry.K), rigid(np.array(entry.world_to_camera), name, path)
    K[:2, 2] += 0.5
    viewmat[:3, 3] *= metres
    return RigCamera(lens_of(K, np.array(entry.size), np.array(entry.distortion), name, path), viewmat)


def _colmap_cameras(folder: Path, videos: dict[str, Path]) -> dict[str, RigCamera]:
    """A video's picture in the model is called as the video is, or lies in a folder that is."""
    model, cameras = open_colmap(folder), {}
    for image in sorted(model.images.values(), key=lambda image: image.name, reverse=True):
        path = PurePosixPath(_spelt(image.name))
        if image.has_pose:
            viewmat = rigid(image.cam_from_world().matrix(), image.name, folder)
            name = path.parent.name if path.parent.name in videos else path.stem
            cameras[name] = RigCamera(copy(model.cameras[image.camera_id]), viewmat)
    return cameras
