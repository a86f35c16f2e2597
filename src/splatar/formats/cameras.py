"""`cameras.json`: a pinhole camera for each view of a capture."""

from typing import Literal

from splatar.formats.documents import Document

Row3 = tuple[float, float, float]
Row4 = tuple[float, float, float, float]


class ViewCamera(Document):
    frame: int
    camera: str = "video"
    K: tuple[Row3, Row3, Row3]  # pixels, with pixel centres at +0.5
    viewmat: tuple[Row4, Row4, Row4, Row4]  # world to camera; x right, y down, z forward; metres


class Cameras(Document):
    version: Literal[1] = 1
    width: int  # the image size that K refers to
    height: int
    static: bool  # whether the background stands still in the video
    calibrated: bool = False  # if not, the focal length and the world's up direction are for the fit to find
    views: tuple[ViewCamera, ...]  # in the order of the capture's views
