"""A sheet of captioned frames, which shows the user why a video or a part of it was not used."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from splatar.capture.splits import spread
from splatar.formats.capture import Capture
from splatar.formats.dropped import Loss
from splatar.formats.images import read_image
from splatar.perceive.people.crowd import Sighting

_COLUMNS, _TILE = 3, 420
_CAPTION_LETTERS, _LINE_HEIGHT = 48, 20
_OUTLINE = (255, 40, 160)


class Exhibit(NamedTuple):
    row: int  # of the capture's views
    caption: str
    mask: Path | None = None  # whose outline is drawn


def examples(losses: Sequence[Loss], shown: dict[int, Sighting]) -> list[Exhibit]:
    """A row of the sheet for each reason, from well inside its views."""
    return [
        Exhibit(row, loss.reason, shown[row].mask if row in shown else None)
        for loss in losses
        for row in (spread(list(loss.views), _COLUMNS + 2)[1:-1] or loss.views)
    ]


def draw_sheet(frames: Path, capture: Capture, exhibits: list[Exhibit]) -> np.ndarray:
    """(H, W, 3) uint8."""
    zoom = _TILE / max(capture.width, capture.height)
    width, height = max(1, round(capture.width * zoom)), max(1, round(capture.height * zoom))
    columns, pitch = min(_COLUMNS, len(exhibits)), height + 2 * _LINE_HEIGHT + 12
    sheet = np.full((-(-len(exhibits) // columns) * pitch, columns * (_TILE + 4), 3), 255, np.uint8)
    for place, (row, caption, mask) in enumerate(exhibits):
        tile = cv2.resize(read_image(frames / capture.views[row].image), (width, height), interpolation=cv2.INTER_AREA)
        if mask:
            person = (cv2.resize(read_image(mask), (width, height)) > 127).astype(np.uint8)
            cv2.drawContours(tile, cv2.findContours(person, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0], -1, _OUTLINE, 1)
        top, left = place // columns * pitch, place % columns * (_TILE + 4)
        sheet[top : top + height, left : left + width] = tile
        for line, text in enumerate(textwrap.wrap(f"{capture.seconds(row):.1f} s: {caption}", _CAPTION_LETTERS), 1):
            origin = left + 2, top + height + line * _LINE_HEIGHT
            cv2.putText(sheet, text, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.5, (0, 0, 0), 1, cv2.LINE_AA)
    return sheet
