"""A folder that ExAvatar's scripts have preprocessed from a user's own video."""

from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np

from splatar.capture.datasets.dataset import (
    Dataset,
    Shot,
    by_number,
    companion,
    number_of,
    numbers,
    read_words,
    view_camera,
)
from splatar.capture.datasets.estimates import write_estimates
from splatar.capture.layouts import IMAGE_SUFFIXES
from splatar.capture.pictures import read_mask
from splatar.errors import SplatarError
from splatar.formats.cameras import Cameras
from splatar.formats.capture import Capture, Layout
from splatar.formats.parameters import read_json


class ExAvatar(Dataset):
    layout: ClassVar[Layout] = "exavatar"

    def listed(self, name: str, images: dict[int, Path]) -> set[int] | None:
        """The frames in a list of numbers or file names, if there is such a list."""
        if not (path := self.folder / name).exists():
            return None
        words = read_words(path)
        for word in words:
            if not Path(word).stem.isdecimal() or int(Path(word).stem) not in images:
                raise SplatarError(f"{path} lists {word!r}, but there is no such frame.")
        return {int(Path(word).stem) for word in words}

    def shots(self) -> list[Shot]:
        images = by_number(self.folder / "frames", IMAGE_SUFFIXES)
        test = self.listed("frame_list_test.txt", images) or set()
        train = self.listed("frame_list_train.txt", images)
        train = train or (self.listed("frame_list_all.txt", images) or set(images)) - test
        # The two lists may overlap, and a frame that is trained on cannot be scored.
        return [Shot(images[frame], frame, held_out=frame not in train) for frame in sorted(train | test)]

    @cached_property
    def _masks(self) -> dict[int, Path]:
        return by_number(self.folder / "masks", IMAGE_SUFFIXES)

    def mask(self, shot: Shot) -> tuple[np.ndarray, Path]:
        path = companion(self._masks, number_of(shot.image), shot, self.folder / "masks")
        return read_mask(path), path

    def cameras(self, shots: Sequence[Shot], capture: Capture) -> Cameras:
        if any((self.folder / "sparse").glob("*")):
            return super().cameras(shots, capture)
        folder, views = self.folder / "cam_params", []
        files = by_number(folder, {".json"})
        for shot in shots:
            path = companion(files, shot.frame, shot, folder)
            values, K, viewmat = read_json(path, dict), np.eye(3), np.eye(4)
            K[[0, 1], [0, 1]], K[:2, 2] = (numbers(values, key, (2,), path) for key in ("focal", "princpt"))
            viewmat[:3, :3], viewmat[:3, 3] = numbers(values, "R", (3, 3), path), numbers(values, "t", (3,), path)
            views.append(view_camera(shot, K, viewmat, capture))
        static = len({(view.K, view.viewmat) for view in views}) == 1
        return Cameras(width=capture.width, height=capture.height, static=static, source="supplied", views=tuple(views))

    def write_estimates(self, parts: Collection[str], shots: Sequence[Shot], capture: Capture, out: Path) -> None:
        write_estimates(self.folder, parts, shots, capture, out, smoothed=self.layout == "exavatar")
