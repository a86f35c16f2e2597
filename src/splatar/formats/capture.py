"""The one capture format: a folder of images, and `capture.json`, with the time and the camera of each."""

from typing import Any, Literal

from splatar.formats.documents import Document

CAPTURE_FILE = "capture.json"

Layout = Literal["video", "images", "neuman", "xhumans", "exavatar"]


class View(Document):
    image: str  # a file in the capture's folder
    frame: int  # the time: the source frame's index, from 0 in decode order
    camera: str = "video"
    held_out: bool = False
    source: str | None = None  # the image that it was made from, relative to the subject's folder

    @property
    def png_name(self) -> str:
        """What a mask or a render of this view is called."""
        return f"{self.image.rpartition('.')[0]}.png"


class Capture(Document):
    version: Literal[1] = 1
    layout: Layout = "video"  # what it was made from
    fps: float
    frame_count: int  # in the source, tracked or not
    width: int  # of the stored images
    height: int
    source_size: tuple[int, int] | None = None  # width and height before scaling down, if it was scaled
    views: tuple[View, ...]  # in order of time

    @property
    def scale(self) -> tuple[float, float]:
        """What takes the source's x and y to the stored images'."""
        width, height = self.source_size or (self.width, self.height)
        return self.width / width, self.height / height


def scaled_size(width: int, height: int, max_side: int) -> dict[str, Any]:
    """A capture's `width`, `height` and `source_size`, for a source of this size."""
    scale = min(1.0, max_side / max(width, height))
    stored = {"width": max(1, round(width * scale)), "height": max(1, round(height * scale))}
    return stored | {"source_size": (width, height) if scale < 1 else None}
