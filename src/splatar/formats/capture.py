"""The one capture format: a folder of images, and `capture.json`, with the time and the camera of each."""

from typing import Literal

from splatar.formats.documents import Document

CAPTURE_FILE = "capture.json"


class View(Document):
    image: str  # a file in the capture's folder
    frame: int  # the time: the source frame's index, from 0 in decode order
    camera: str = "video"
    held_out: bool = False

    @property
    def png_name(self) -> str:
        """What a mask or a render of this view is called."""
        return f"{self.image.rpartition('.')[0]}.png"


class Capture(Document):
    version: Literal[1] = 1
    fps: float
    frame_count: int  # in the source, tracked or not
    width: int  # of the stored images
    height: int
    views: tuple[View, ...]  # in order of time
