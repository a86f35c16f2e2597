"""A capture together with what perception found in it."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from splatar.errors import SplatarError
from splatar.formats.capture import CAPTURE_FILE, Capture
from splatar.formats.dropped import DROPPED_FILE, Dropped
from splatar.formats.images import read_image
from splatar.formats.observations import OBSERVATIONS_FILE, Observations
from splatar.formats.supplied import DEPTH, SCORING_MASKS, supplied


@dataclass(frozen=True)
class Footage:
    capture: Capture
    observations: Observations
    frames: Path
    masks: Path
    hidden_below: dict[int, int] = field(default_factory=dict)  # as in `Dropped`

    @staticmethod
    def load(frames: Path, landmarks: Path, masks: Path) -> "Footage":
        capture = Capture.load(frames / CAPTURE_FILE)
        observations = Observations.load(landmarks / OBSERVATIONS_FILE)
        if len(observations.valid) != len(capture.views):
            raise SplatarError(f"{landmarks} was made from other frames than {frames}.")
        dropped = landmarks / DROPPED_FILE
        hidden_below = Dropped.load(dropped).hidden_below if dropped.exists() else {}
        return Footage(capture, observations, frames, masks, hidden_below)

    def views(self, *, held_out: bool) -> list[int]:
        return [index for index, view in enumerate(self.capture.views) if view.held_out == held_out]

    def image(self, view: int) -> np.ndarray:
        """(H, W, 3) uint8."""
        return read_image(self.frames / self.capture.views[view].image)

    def mask(self, view: int) -> np.ndarray:
        """(H, W) uint8, 255 on the person."""
        return read_image(self.masks / self.capture.views[view].png_name)

    def unhidden(self, view: int) -> slice:
        """The rows of pixels above any desk: below it, an empty mask does not mean that nobody is there."""
        return slice(self.hidden_below.get(view))

    def scoring_mask(self, view: int) -> np.ndarray:
        """Like `mask`, but the dataset's own if it has one for this view."""
        path = supplied(self.frames, f"{SCORING_MASKS}/{self.capture.views[view].png_name}")
        return read_image(path) if path else self.mask(view)

    def depth(self, view: int) -> np.ndarray | None:
        """(H, W) metres, 0 off the person, if the dataset supplies the depth of this view."""
        if not (path := supplied(self.frames, f"{DEPTH}/{Path(self.capture.views[view].image).stem}.npz")):
            return None
        with np.load(path) as file:
            return file["metres"]
