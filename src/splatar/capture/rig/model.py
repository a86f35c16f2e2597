"""A rig and its recordings, whatever layout they came in."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pycolmap

from splatar.capture.rig.colour import Grade
from splatar.errors import SplatarError
from splatar.formats.capture import Layout

MAX_CAMERAS = 256
_RIGID = 1e-2  # leaves room for matrices that were printed with three decimals


@dataclass(frozen=True)
class RigCamera:
    lens: pycolmap.Camera  # with pixel centres at +0.5; its pictures may be scaled copies
    viewmat: np.ndarray  # (4, 4) world to camera
    background: Path | None = None  # a picture of the empty set


@dataclass(frozen=True)
class Clip:
    """What one camera filmed of one take."""

    source: Path | list[Path]  # a video, or pictures
    masks: list[Path] = field(default_factory=list)  # one for each frame
    first_frame: int | None = None  # the one at the take's start, if the cameras did not start together
    grade: Grade | None = None

    @property
    def path(self) -> Path:
        return self.source if isinstance(self.source, Path) else self.source[0]


@dataclass(frozen=True)
class Take:
    clips: dict[str, Clip]  # by camera
    held_out: bool = False


@dataclass(frozen=True)
class Rig:
    layout: Layout
    calibration: Path
    cameras: dict[str, RigCamera]
    takes: list[Take]
    metric: bool  # whether the viewmats are in metres
    fps: float | None = None  # of clips that are pictures

    def __post_init__(self) -> None:
        for take in self.takes:
            for name, clip in take.clips.items():
                if name not in self.cameras:
                    known = ", ".join(list(self.cameras)[:8]) + (", ..." if len(self.cameras) > 8 else "")
                    raise SplatarError(f"{self.calibration} has no camera {name!r} for {clip.path}; it has {known}.")
        if len(names := self.names()) > MAX_CAMERAS:
            raise SplatarError(f"{self.calibration} is of {len(names)} cameras; the limit is {MAX_CAMERAS}.")
        places: dict[bytes, str] = {}
        for name in names:
            if (twin := places.setdefault(self.cameras[name].viewmat.tobytes(), name)) != name:
                raise SplatarError(f"{self.calibration} puts the cameras {twin!r} and {name!r} in the same place.")

    def names(self) -> list[str]:
        """Of the cameras that filmed anything."""
        return list(dict.fromkeys(name for take in self.takes for name in take.clips))


def rigid(matrix: np.ndarray, name: str, path: Path) -> np.ndarray:
    """The exact (4, 4) turn and shift that the camera's (3 or 4, 4) `matrix` in the file stands for."""
    if len(matrix) not in (3, 4) or not np.allclose(matrix[3:], (0, 0, 0, 1), atol=_RIGID):
        raise SplatarError(f"The matrix of the camera {name!r} in {path} should be 3×4, or end in the row 0, 0, 0, 1.")
    left, stretches, right = np.linalg.svd(matrix[:3, :3])
    if np.abs(stretches - 1).max() > _RIGID or np.linalg.det(left @ right) < 0:
        raise SplatarError(
            f"The matrix of the camera {name!r} in {path} scales or mirrors; it may only turn and shift."
        )
    return np.block([[left @ right, matrix[:3, 3:]], [np.array([0.0, 0, 0, 1])]])


def lens_of(K: np.ndarray, size: np.ndarray, distortion: np.ndarray, name: str, path: Path) -> pycolmap.Camera:
    """From (3, 3) intrinsics for a (2,) width and height, and up to eight of OpenCV's coefficients."""
    centred = (K[:2, 2] > 0).all() and (K[:2, 2] < size).all()
    if K.diagonal().min() <= 0 or not np.allclose(K[2], (0, 0, 1)) or not centred or size.max() > 1e5:
        raise SplatarError(
            f"The intrinsics of the camera {name!r} in {path} should be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], "
            f"in pixels of a picture of {size[0]:g}×{size[1]:g}."
        )
    values = [*K.diagonal()[:2], *K[:2, 2], *np.pad(distortion, (0, 8 - len(distortion)))]
    return pycolmap.Camera(model="FULL_OPENCV", width=int(size[0]), height=int(size[1]), params=values)
