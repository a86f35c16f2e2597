"""The one capture format: a folder of images, and `capture.json`, with the time and the camera of each."""

from collections.abc import Iterable
from typing import Any, Literal, TypeVar

from splatar.formats.documents import Document

CAPTURE_FILE = "capture.json"

Key = TypeVar("Key")
Layout = Literal["video", "images", "neuman", "xhumans", "exavatar", "rig", "nersemble"]
_GOLDEN = (5**0.5 - 1) / 2  # steps of this share of a circle never fall in with a stride


class View(Document):
    image: str  # a file in the capture's folder
    frame: int  # the time: the source frame's index, from 0 in decode order
    seconds: float | None = None  # when a video shows it, which for a varying rate is not quite `frame / fps`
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
    views: tuple[View, ...]  # in order of time; those of a rig's cameras at one time are neighbours, and held out alike

    @property
    def scale(self) -> tuple[float, float]:
        """What takes the source's x and y to the stored images'."""
        width, height = self.source_size or (self.width, self.height)
        return self.width / width, self.height / height

    def seconds(self, row: int) -> float:
        """When a view was taken, at the mean rate. Unlike a video's own times, these never repeat."""
        return self.views[row].frame / self.fps

    def by_camera(self) -> dict[str, list[int]]:
        """Each camera's views. Only within these does one picture follow from the last."""
        return _rows_by([view.camera for view in self.views])

    def select(self, rows: Iterable[int]) -> "Capture":
        return self.model_copy(update={"views": tuple(self.views[row] for row in rows)})

    def pose_rows(self) -> list[int]:
        """Each view's row in the capture's motion, which has one pose for each time."""
        return [row for row, views in enumerate(self._by_time().values()) for _ in views]

    def first_views(self) -> list[int]:
        """The first view of each time: what takes a pose for each view back to a motion."""
        return [views[0] for views in self._by_time().values()]

    def test_views(self) -> dict[int, int]:
        """The view that is scored at each held-out frame. A rig's cameras take turns."""
        times = [(frame, views) for frame, views in self._by_time().items() if self.views[views[0]].held_out]
        return {frame: views[int(turn * _GOLDEN % 1 * len(views))] for turn, (frame, views) in enumerate(times)}

    def _by_time(self) -> dict[int, list[int]]:
        return _rows_by([view.frame for view in self.views])


def _rows_by(keys: list[Key]) -> dict[Key, list[int]]:
    rows: dict[Key, list[int]] = {}
    for row, key in enumerate(keys):
        rows.setdefault(key, []).append(row)
    return rows


def scaled_size(width: int, height: int, max_side: int) -> dict[str, Any]:
    """A capture's `width`, `height` and `source_size`, for a source of this size."""
    scale = min(1.0, max_side / max(width, height))
    stored = {"width": max(1, round(width * scale)), "height": max(1, round(height * scale))}
    return stored | {"source_size": (width, height) if scale < 1 else None}
