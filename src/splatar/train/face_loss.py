"""The face loss (the paper's section 3.4): the face's mesh, drawn in a fixed texture, must match the photo.

Splats can take any colour, so the image loss would as soon paint lips on the chin as move the mesh's lips. Here only
the vertices can give way.
"""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.body.model import BodyModel
from splatar.body.parts import interior
from splatar.formats.tensors import to_device
from splatar.geometry.cameras import Camera
from splatar.render.triangles import rasterize_triangles, track_vertices
from splatar.train.parts import Addon, Drawing, Pull, Turn
from splatar.train.sightings import Sighting, Survey

_CELL = 6  # texels along each triangle's side
_FRONTAL = math.cos(math.radians(135))  # between the way that the face looks and the camera's ray to it
_TEXTURE_VIEWS = 40


@dataclass(frozen=True)
class FaceTexture:
    """Each of F triangles has a square of texels, across which its second and third barycentric weights run from 0 to
    1. So no UV layout is needed, and nothing overlaps."""

    faces: Tensor  # (F, 3)
    texels: Tensor  # (F, 6, 6, 3)
    known: Tensor  # (F,) whether a view showed the triangle

    @staticmethod
    def unwrapped(faces: Tensor, sightings: list[Sighting]) -> "FaceTexture":
        """The mean over the views in which the face looks at the camera."""
        third, second = torch.meshgrid(*[torch.linspace(0, 1, _CELL)] * 2, indexing="ij")
        barycentric = torch.stack([1 - second - third, second, third], -1).view(-1, 3)
        totals, counts = torch.zeros(len(faces), _CELL**2, 3), torch.zeros(len(faces))
        frontal = [sighting for sighting in sightings if looks_at_camera(faces, sighting.posed, sighting.target.camera)]
        for sighting in frontal[:: len(frontal) // _TEXTURE_VIEWS + 1]:
            camera, shown = sighting.target.camera, _shown(faces, sighting)
            pixels = camera.project(barycentric @ sighting.posed[faces[shown]])
            grid = 2 * pixels / torch.tensor([camera.width, camera.height]) - 1
            photo = sighting.target.pixels[..., :3].permute(2, 0, 1)[None] / 255
            totals[shown] += F.grid_sample(photo, grid[None], align_corners=False)[0].permute(1, 2, 0)
            counts[shown] += 1
        return FaceTexture(faces, (totals / counts.clamp(min=1)[:, None, None]).view(-1, _CELL, _CELL, 3), counts > 0)

    def draw(self, vertices: Tensor, triangles: Tensor, camera: Camera) -> tuple[Tensor, Tensor]:
        """The (H, W, 3) unlit picture of the (M,) `triangles`, differentiable in the vertices, and where it is."""
        mesh = vertices, self.faces.index_select(0, triangles), camera.viewmat, camera.K
        fragments = track_vertices(*mesh, rasterize_triangles(*mesh, camera.width, camera.height))
        column, row = (fragments.barycentric[..., 1:] * (_CELL - 1)).unbind(-1)
        left, top = (place.detach().floor().clamp(0, _CELL - 2) for place in (column, row))
        first = (triangles[fragments.face.clamp(min=0)] * _CELL + top.long()) * _CELL + left.long()
        a, b, c, d = (F.embedding(first + step, self.texels.view(-1, 3)) for step in (0, 1, _CELL, _CELL + 1))
        across, down = (column - left)[..., None], (row - top)[..., None]
        return a.lerp(b, across).lerp(c.lerp(d, across), down), fragments.face >= 0


@dataclass(frozen=True)
class _View:
    triangles: Tensor  # (M,) those with a texture that this view shows
    camera: Camera  # of a crop round them
    photo: Tensor  # (H, W, 3)


class FaceLoss(Addon):
    def __init__(self, weight: float) -> None:
        super().__init__()
        self.weight = weight

    def begin(self, body: BodyModel, survey: Survey, shrink: int) -> None:
        regions = body.regions
        facial = (regions["face"] | regions["expressive"] & regions["head"]) & ~interior(body)
        texture = FaceTexture.unwrapped(body.faces[facial[body.faces].all(1)], survey.sightings)
        views = [_view(texture, sighting) for sighting in survey.sightings]
        self.texture, self.views = to_device((texture, views), survey.device)

    def losses(self, turn: Turn, drawing: Drawing) -> list[Pull]:
        if (view := self.views[turn.row]) is None:
            return []
        image, covered = self.texture.draw(drawing.posed, view.triangles, view.camera)
        errors = (image * turn.exposure.detach().exp() - view.photo).abs() * covered[..., None]
        # The face has the same shape in the static render and in the conditioned one.
        return [(self.weight * len(drawing.renders) / 3 * errors.sum(), None)]


def looks_at_camera(faces: Tensor, posed: Tensor, camera: Camera) -> bool:
    """The paper's test (section A), in the camera's horizontal plane. The face looks along its mean normal."""
    a, b, c = posed[faces].unbind(1)
    directions = torch.stack([torch.linalg.cross(b - a, c - a).sum(0), a.mean(0) - camera.position])
    gaze, ray = F.normalize(directions @ camera.viewmat[[0, 2], :3].T, dim=1)
    return bool(gaze @ ray < _FRONTAL)


def _shown(faces: Tensor, sighting: Sighting) -> Tensor:
    return (sighting.clarity[faces] > 0).all(1)


def _view(texture: FaceTexture, sighting: Sighting) -> _View | None:
    triangles, camera = (texture.known & _shown(texture.faces, sighting)).nonzero()[:, 0], sighting.target.camera
    if not len(triangles):
        return None
    corners = camera.project(sighting.posed[texture.faces[triangles]].flatten(0, 1))
    margin = 2 + 0.1 * (corners.amax(0) - corners.amin(0)).max()
    (left, top), (right, bottom) = (
        (corners.amin(0) - margin).clamp(min=0).long().tolist(),
        (corners.amax(0) + margin).long().tolist(),
    )
    photo = sighting.target.pixels[top:bottom, left:right, :3] / 255
    return _View(triangles, camera.cropped(left, top, photo.shape[1], photo.shape[0]), photo)
