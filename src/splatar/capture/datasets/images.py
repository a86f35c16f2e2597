"""A plain folder of images, perhaps with the user's `masks/` and a COLMAP model in `sparse/`."""

from functools import cached_property
from pathlib import Path

import numpy as np

from splatar.capture.datasets.dataset import Dataset, Shot, companion, in_order
from splatar.capture.layouts import IMAGE_SUFFIXES, files_in, images_of
from splatar.capture.pictures import read_mask


class ImageFolder(Dataset):
    layout = "images"

    def shots(self) -> list[Shot]:
        return [Shot(image, frame) for frame, image in enumerate(in_order(images_of(self.folder)))]

    @cached_property
    def _masks(self) -> dict[str, Path]:
        return {path.stem: path for path in files_in(self.folder / "masks", IMAGE_SUFFIXES)}

    def mask(self, shot: Shot) -> tuple[np.ndarray, Path]:
        # The mask of a.jpg is a.png, or a.jpg.png.
        name = shot.image.name if shot.image.name in self._masks else shot.image.stem
        path = companion(self._masks, name, shot, self.folder / "masks")
        return read_mask(path), path
