"""The one observation format, between every estimator and the fit."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from splatar.errors import SplatarError
from splatar.formats.archives import open_archive
from splatar.formats.atomic import atomic_file
from splatar.formats.capture import Capture
from splatar.formats.landmarks import LANDMARK_NAMES, WHOLE_BODY

OBSERVATIONS_FILE = "observations.npz"


@dataclass(frozen=True)
class Observations:
    """A row for each of a capture's N views, and a column for each of the L `LANDMARK_NAMES`. All values are finite."""

    points: np.ndarray  # (N, L, 2) pixels of the stored images, pixel centres at +0.5
    confidence: np.ndarray  # (N, L) from 0, not seen or rejected, to 1
    # (N, L, 3) first guesses in the camera's axes. Each landmark group has its own origin and unit, or is all zero.
    guesses: np.ndarray
    valid: np.ndarray  # (N,) whether the view shows the person and its landmarks can be trusted

    def select(self, rows: np.ndarray | slice | list[int]) -> "Observations":
        return Observations(self.points[rows], self.confidence[rows], self.guesses[rows], self.valid[rows])

    def training_rows(self, capture: Capture) -> list[int]:
        """The views that are valid and not held out."""
        return [row for row, view in enumerate(capture.views) if self.valid[row] and not view.held_out]

    @staticmethod
    def empty(count: int) -> "Observations":
        """Of `count` views with nobody in them."""
        table = np.zeros((count, len(LANDMARK_NAMES), 6), np.float32)
        return Observations(table[..., :2], table[..., 2], table[..., 3:], np.zeros(count, bool))

    @staticmethod
    def of_whole_body(points: np.ndarray, confidence: np.ndarray) -> "Observations":
        """From (N, 133, 2) COCO-WholeBody points and their (N, 133) confidence."""
        kept, columns = list(WHOLE_BODY), list(WHOLE_BODY.values())
        seen = Observations.empty(len(points))
        seen.points[:, columns], seen.confidence[:, columns] = points[:, kept], confidence[:, kept]
        seen.valid[:] = seen.confidence.max(1) > 0
        return seen

    @property
    def whole_body(self) -> bool:
        """Whether they are COCO-WholeBody's points, and not MediaPipe's."""
        return not np.delete(self.confidence.any(0), list(WHOLE_BODY.values())).any()

    def save(self, path: Path) -> None:
        with atomic_file(path) as partial, partial.open("wb") as file:
            np.savez(file, names=np.array(LANDMARK_NAMES), **vars(self))

    @staticmethod
    def load(path: Path) -> "Observations":
        with open_archive(path, "observations") as file:
            if tuple(file["names"]) != LANDMARK_NAMES:
                raise SplatarError(f"{path} names other landmarks than splatar's.")
            return Observations(file["points"], file["confidence"], file["guesses"], file["valid"])
