"""A sequence of NeuMan (Jiang et al., ECCV 2022), as released or with the folders that ExAvatar adds to it."""

from functools import cached_property
from pathlib import Path

import numpy as np

from splatar.capture.datasets.dataset import Shot, by_number, companion, number_of
from splatar.capture.datasets.exavatar import ExAvatar
from splatar.capture.layouts import IMAGE_SUFFIXES
from splatar.capture.pictures import read_mask


def official_split(count: int) -> tuple[list[int], list[int]]:
    """The positions of the test and the validation frames: about every fifth, of which the first half is tested."""
    stride = count // (count // 5) if count >= 5 else count + 1
    held_out = list(range(stride // 2, count, stride))
    return held_out[: len(held_out) // 2], held_out[len(held_out) // 2 :]


class NeuMan(ExAvatar):
    layout = "neuman"

    def shots(self) -> list[Shot]:
        """Validation frames are left out: the published methods neither train on them nor score them."""
        images = by_number(self.folder / "images", IMAGE_SUFFIXES)
        frames = list(images)
        test, validation = ({frames[row] for row in rows} for rows in official_split(len(frames)))
        test = self.listed("test_split.txt", images) or test
        train = self.listed("train_split.txt", images) or set(frames) - test - validation
        return [Shot(images[frame], frame, held_out=frame in test) for frame in sorted(train | test)]

    @cached_property
    def _segmentations(self) -> dict[int, Path]:
        return by_number(self.folder / "segmentations", IMAGE_SUFFIXES)

    def scoring_mask(self, shot: Shot) -> tuple[np.ndarray, Path]:
        path = companion(self._segmentations, number_of(shot.image), shot, self.folder / "segmentations")
        return 255 - read_mask(path), path  # NeuMan's person is black.

    def mask(self, shot: Shot) -> tuple[np.ndarray, Path]:
        return super().mask(shot) if self._masks else self.scoring_mask(shot)
