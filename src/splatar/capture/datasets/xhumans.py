"""A subject of X-Humans (Shen et al., CVPR 2023): takes of a scanned person, rendered by a circling camera."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from splatar.capture.datasets.dataset import (
    Dataset,
    Shot,
    by_number,
    companion,
    in_order,
    number_of,
    numbers,
    read_words,
    view_camera,
)
from splatar.capture.datasets.estimates import save_parameters
from splatar.capture.layouts import IMAGE_SUFFIXES
from splatar.capture.pictures import open_upright
from splatar.errors import SplatarError
from splatar.formats import supplied
from splatar.formats.archives import open_archive
from splatar.formats.cameras import Cameras
from splatar.formats.capture import Capture
from splatar.formats.parameters import Parameters, read_json_array
from splatar.formats.pickles import load_pickle

FRAMES_BETWEEN_TAKES = 60  # The takes share one time line, on which nothing should be smoothed from one into the next.
_FARTHEST = 10  # metres; the camera is 6 m away, and the background has the depth of the far plane


@dataclass(frozen=True)
class _Take:
    folder: Path

    @cached_property
    def images(self) -> dict[int, Path]:
        return by_number(self.folder / "render" / "image", IMAGE_SUFFIXES)

    @cached_property
    def depths(self) -> dict[int, Path]:
        return by_number(self.folder / "render" / "depth", IMAGE_SUFFIXES)

    @cached_property
    def poses(self) -> dict[int, Path]:
        return by_number(self.folder / "SMPLX", {".pkl"})

    @cached_property
    def faces(self) -> dict[int, Path]:
        return by_number(self.folder / "render" / "flame_init" / "flame_params", {".json"})

    @cached_property
    def cameras(self) -> dict[Path, tuple[np.ndarray, np.ndarray]]:
        """K and viewmat, by image. The file's rows follow the images' order, not their numbers."""
        path = self.folder / "render" / "cameras.npz"
        with open_archive(path, "X-Humans cameras") as file:
            K = numbers(file, "intrinsic", (3, 3), path)
            viewmats = numbers(file, "extrinsic", (len(self.images), 4, 4), path)
        return {image: (K, viewmat) for image, viewmat in zip(self.images.values(), viewmats, strict=True)}


class XHumans(Dataset):
    layout = "xhumans"

    @cached_property
    def _takes(self) -> dict[Path, _Take]:
        renders = (self.folder.glob(f"{part}/*/render") for part in ("train", "test"))
        return {folder: _Take(folder) for found in renders for folder in in_order(path.parent for path in found)}

    def _take(self, shot: Shot) -> _Take:
        return self._takes[shot.image.parents[2]]

    def shots(self) -> list[Shot]:
        shots: list[Shot] = []
        for take in self._takes.values():
            start = shots[-1].frame + FRAMES_BETWEEN_TAKES if shots else 0
            first, held_out = min(take.images, default=0), take.folder.parent.name == "test"
            shots += [Shot(image, start + number - first, held_out) for number, image in take.images.items()]
        return shots

    def depth(self, shot: Shot) -> tuple[np.ndarray, Path]:
        take = self._take(shot)
        path = companion(take.depths, number_of(shot.image), shot, take.folder / "render" / "depth")
        depth = np.asarray(open_upright(path).convert("F"))
        return np.where((depth < depth.max()) & (depth <= _FARTHEST), depth, 0), path

    def mask(self, shot: Shot) -> tuple[np.ndarray, Path]:
        depth, path = self.depth(shot)
        return np.where(depth > 0, 255, 0).astype(np.uint8), path

    scoring_mask = mask

    def cameras(self, shots: Sequence[Shot], capture: Capture) -> Cameras:
        return Cameras(
            width=capture.width,
            height=capture.height,
            static=False,
            source="supplied",
            calibrated=True,
            no_scene_reason="X-Humans is rendered without a background.",
            views=tuple(view_camera(shot, *self._take(shot).cameras[shot.image], capture) for shot in shots),
        )

    def _poses(self, shots: Sequence[Shot]) -> Parameters:
        rows = {}
        for shot in shots:
            take = self._take(shot)
            rows[shot.frame] = load_pickle(companion(take.poses, number_of(shot.image), shot, take.folder / "SMPLX"))
        gender = " ".join(read_words(self.folder / "gender.txt")).lower()
        if gender not in ("male", "female", "neutral"):
            raise SplatarError(f"{self.folder / 'gender.txt'} should say male, female or neutral.")
        path = self.folder / "mean_shape_smplx.npy"
        shape = numbers(load_pickle(path), None, (-1,), path).astype(np.float32)
        return Parameters.of_frames(rows, self.folder, relaxed_hands=True, model=f"smplx-{gender}", shape=shape)

    def write_estimates(self, parts: Collection[str], shots: Sequence[Shot], capture: Capture, out: Path) -> None:
        if "poses" in parts:
            self._poses(shots).save(out / supplied.POSES)
        if "first_faces" in parts:
            files = {shot.frame: path for shot in shots if (path := self._take(shot).faces.get(number_of(shot.image)))}
            takes = sorted({self._take(shot).folder for shot in shots if not shot.held_out})
            shapes = [read_json_array(take / "render" / "flame_init" / "shape_param.json").ravel() for take in takes]
            save_parameters(files, self.folder, out / supplied.FIRST_FACES, shape=np.mean(shapes, axis=0))
