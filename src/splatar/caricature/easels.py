"""Each field's way to draw a lesson from the rows that are being trained."""

from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from splatar.avatar.binding import Binding, ShownSplats
from splatar.avatar.model import Avatar
from splatar.avatar.rows import FACING
from splatar.caricature.lessons import Lesson
from splatar.formats.shapes import CARICATURE
from splatar.formats.tensors import to_device
from splatar.train.sightings import squareness

_NEAR = 0.7  # of a crop's sides, from its centre


class Sketch(NamedTuple):
    shown: ShownSplats
    clarity: Tensor  # (U,) how far the frame's colours can be trusted at each of the easel's vertices


class Easel(Protocol):
    kept: Tensor  # (N,) the M splats that it draws
    vertices: Tensor  # (U,) those that carry them
    binding: Binding  # of the M to the U

    def sketch(self, lesson: int, strength: int, rows: Tensor) -> Sketch:
        """From (M, 16) rows, at strength 0 or 1."""


class DirectEasel:
    """Only what the crops show is placed, on meshes that are posed once."""

    @torch.no_grad()
    def __init__(self, avatar: Avatar, lessons: list[Lesson], device: torch.device) -> None:
        self.kept = _in_view(avatar, lessons)[avatar.binding.corners[:, 0]]
        self.vertices, corners = avatar.binding.corners[self.kept].unique(return_inverse=True)
        self.binding = to_device(Binding(corners.int(), avatar.binding.barycentric[self.kept]), device)
        self._carriers = [
            [avatar.carriers(one.pose, one.real.camera, {CARICATURE: end})[self.vertices].to(device) for end in (0, 1)]
            for one in lessons
        ]

    def sketch(self, lesson: int, strength: int, rows: Tensor) -> Sketch:
        ends = self._carriers[lesson]
        shown = self.binding.show(ends[strength].detach().requires_grad_(), rows)
        return Sketch(shown, squareness(ends[0][:, FACING]))


class PaperEasel:
    """The networks pose the whole avatar in every step, and learn nothing."""

    def __init__(self, avatar: Avatar, lessons: list[Lesson], device: torch.device) -> None:
        self.kept, self.vertices = torch.ones(len(avatar.rows), dtype=torch.bool), torch.arange(len(avatar.filmed))
        self._avatar, self._poses = to_device((avatar, [lesson.pose for lesson in lessons]), device)
        self.binding = self._avatar.binding

    def sketch(self, lesson: int, strength: int, rows: Tensor) -> Sketch:
        rows = rows.detach().requires_grad_()
        splats = self._avatar.conditioned(rows, self._poses[lesson], {CARICATURE: 1} if strength else None)
        shown = ShownSplats(splats, torch.arange(len(rows), device=rows.device), rows)
        return Sketch(shown, rows.new_ones(len(self.vertices)))


def _in_view(avatar: Avatar, lessons: list[Lesson]) -> Tensor:
    """(V,) the vertices in or near any lesson's crop."""
    seen = avatar.body.regions["head"].clone()
    for lesson in lessons:
        camera = lesson.real.camera
        shares = camera.project(avatar.posed_mesh(lesson.pose)) / torch.tensor([camera.width, camera.height])
        seen |= ((shares - 0.5).abs() < _NEAR).all(1)
    return seen
