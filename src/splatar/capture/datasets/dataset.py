"""What every reader provides, and the helpers that they share."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from natsort import natsorted, ns

from splatar.capture.layouts import files_in
from splatar.capture.probe import MAX_FRAMES
from splatar.capture.splits import MIN_TRAINING_FRAMES, split_frames
from splatar.errors import SplatarError
from splatar.formats.cameras import Cameras, ViewCamera
from splatar.formats.capture import Capture, Layout
from splatar.settings.sections import FrameSettings, SplitSettings


@dataclass(frozen=True)
class Shot:
    image: Path
    frame: int
    held_out: bool = False


@dataclass(frozen=True)
class Dataset(ABC):
    """One subject's folder. Arrays are at the size of its images; a method is called only if `supplies` lists it."""

    layout: ClassVar[Layout]
    folder: Path

    @abstractmethod
    def shots(self) -> list[Shot]:
        """The usable images, in order of time, with the dataset's own split if it has one."""

    @abstractmethod
    def mask(self, shot: Shot) -> tuple[np.ndarray, Path]:
        """(H, W) uint8, 255 on the person, and the file that it is from."""

    def scoring_mask(self, shot: Shot) -> tuple[np.ndarray, Path] | None:
        """Like `mask`: the one that the dataset's published scores use."""
        return None

    def depth(self, shot: Shot) -> tuple[np.ndarray, Path] | None:
        """(H, W) metres, 0 off the person."""
        return None

    def cameras(self, shots: Sequence[Shot], capture: Capture) -> Cameras:
        from splatar.formats.colmap import read_colmap  # pycolmap is slow to load.

        return read_colmap(self.folder / "sparse", capture, [shot.image.name for shot in shots])

    def write_estimates(self, parts: Collection[str], shots: Sequence[Shot], capture: Capture, out: Path) -> None:  # noqa: B027
        """Write those of `parts` that are keypoints or poses into the folder `out`."""

    def split(self, frames: FrameSettings, split: SplitSettings) -> list[Shot]:
        """The shots that are used, held out as `split_frames` has it."""
        shots = self.shots()
        if len(shots) < MIN_TRAINING_FRAMES:
            raise SplatarError(f"{self.folder} has {len(shots)} frames; at least {MIN_TRAINING_FRAMES} are needed.")
        if shots[-1].frame >= MAX_FRAMES:
            raise SplatarError(f"{shots[-1].image} is frame {shots[-1].frame}; the limit is {MAX_FRAMES} frames.")
        tested = [shot.frame for shot in shots if shot.held_out]
        parts = split_frames(self.folder, [shot.frame for shot in shots], frames.fps, tested, frames, split)
        training, held_out = map(set, parts)
        used = training | held_out
        return [replace(shot, held_out=shot.frame in held_out) for shot in shots if shot.frame in used]


def in_order(paths: Iterable[Path]) -> list[Path]:
    """As people count: 2.png comes before 10.png."""
    return natsorted(paths, key=lambda path: path.stem, alg=ns.IGNORECASE)


def number_of(path: Path) -> int:
    """The last number in a file's stem, however it is padded."""
    if not (numbers := re.findall(r"[0-9]+", path.stem)):
        raise SplatarError(f"{path} has no frame number in its name.")
    return int(numbers[-1])


def by_number(folder: Path, suffixes: Collection[str]) -> dict[int, Path]:
    found: dict[int, Path] = {}
    for path in files_in(folder, suffixes):
        if (first := found.setdefault(number_of(path), path)) != path:
            raise SplatarError(f"{first} and {path.name} are both frame {number_of(path)}; remove one of them.")
    return dict(sorted(found.items()))


def companion(files: dict[Any, Path], key: object, shot: Shot, folder: Path) -> Path:
    if key not in files:
        raise SplatarError(f"{folder} has no file for {shot.image.name}.")
    return files[key]


def read_words(path: Path) -> list[str]:
    try:
        return path.read_text(encoding="utf-8-sig").split()
    except OSError as error:
        raise SplatarError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise SplatarError(f"{path} is not text in UTF-8.") from error


def numbers(values: Any, key: str | None, shape: tuple[int, ...], path: Path) -> np.ndarray:
    """`values[key]`, or `values` themselves, as finite floats of that shape. They were read from `path`."""
    try:
        array = np.asarray(values if key is None else values[key], np.float64).reshape(shape)
        if np.isfinite(array).all():
            return array
    except (KeyError, IndexError, TypeError, ValueError):
        pass
    size = "×".join("N" if length < 0 else str(length) for length in shape)
    raise SplatarError(f"{path} should hold {size} finite numbers{f' under {key!r}' if key else ''}.")


def view_camera(shot: Shot, K: np.ndarray, viewmat: np.ndarray, capture: Capture) -> ViewCamera:
    """`K` (3, 3) is for the source's size."""
    scaled = np.diag([*capture.scale, 1]) @ K
    return ViewCamera(frame=shot.frame, K=scaled.tolist(), viewmat=viewmat.tolist())
