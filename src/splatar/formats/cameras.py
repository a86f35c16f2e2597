"""`cameras.json`: a pinhole camera for each view of a capture."""

from typing import Literal

from splatar.formats.documents import Document

FOCAL_PER_SIDE = 1.2  # the first guess of a lens: between a phone's main camera and a portrait lens

Row3 = tuple[float, float, float]
Row4 = tuple[float, float, float, float]
Point = tuple[float, float, float, int, int, int]  # x, y, z in the world; red, green, blue from 0 to 255


class ViewCamera(Document):
    frame: int
    camera: str = "video"
    K: tuple[Row3, Row3, Row3]  # pixels, with pixel centres at +0.5
    viewmat: tuple[Row4, Row4, Row4, Row4]  # world to camera; x right, y down, z forward; metres
    located: bool = True  # if not, the viewmat is only interpolated from the views before and after


class Cameras(Document):
    version: Literal[1] = 1
    width: int  # the image size that K refers to
    height: int
    static: bool  # whether the background stands still in the video
    source: Literal["guessed", "reconstructed", "supplied"] = "guessed"  # a guessed focal length is for the fit to find
    calibrated: bool = False  # whether lens and world are final: in metres, with y up. If not, the fit aligns the world
    metric: bool = False  # whether a rig's unit is the metre already. If not, the person's height sets it
    no_scene_reason: str | None = None  # a sentence on why there can be no 3D background
    views: tuple[ViewCamera, ...]  # in the order of the capture's views
    points: tuple[Point, ...] = ()  # on the background, for its Gaussians to start from

    @property
    def is_rig(self) -> bool:
        """Whether several cameras, fixed to each other, film at once."""
        return len({view.camera for view in self.views}) > 1
