"""The demo person: true poses, surface, landmarks and pictures."""

from dataclasses import replace
from itertools import accumulate

import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.body.model import BodyModel
from splatar.body.rig import skin
from splatar.demo.lighting import ambient_openness, shade
from splatar.demo.paint import MATERIALS, Palette
from splatar.demo.performance import SECONDS, expression, perform
from splatar.demo.skirt import Skirt
from splatar.demo.wardrobe import dress
from splatar.formats.motion import Motion, Pose
from splatar.geometry.cameras import Camera, transform
from splatar.geometry.meshes import vertex_normals
from splatar.render.triangles import rasterize_triangles

SUPERSAMPLING = 2
_SHAPE = (0.3, 1.1, -0.8, 1.6, 0.5, 0.7, -0.1, -1.8, -1.8, 0.8, 1.0, -0.1, -2.0, -1.1, -0.2, 0.8, 0.3, -0.5, 0.1, -1.2)


class DemoPerson:
    """A dressed person on the default body model, standing on the floor y = 0."""

    def __init__(
        self, body: BodyModel, shape: Tensor | None = None, palette: Palette | None = None, *, skirt: bool = False
    ) -> None:
        shape = torch.tensor(_SHAPE) if shape is None else shape
        self.body = body
        self.shape = F.pad(shape, (0, len(body.shape_basis) - len(shape)))  # (S,)
        self.palette = palette or Palette()
        self._bare, self._joints = body.shaped(self.shape)
        self.skirt = Skirt.of(body, self._bare, self._joints) if skirt else None
        layers, self._body_vertices = dress(body, self._bare, self.skirt.layer() if self.skirt else None)
        starts = accumulate((len(layer.vertices) for layer in layers.values()), initial=0)
        self.faces = torch.cat([layer.faces + start for layer, start in zip(layers.values(), starts, strict=False)])
        self._materials = [MATERIALS[name] for name in layers]
        self._face_layers = torch.repeat_interleave(torch.tensor([len(layer.faces) for layer in layers.values()]))
        self._vertices, self._weights, place, marks = (
            torch.cat([getattr(layer, name) for layer in layers.values()])
            for name in ("vertices", "weights", "place", "marks")
        )
        self._soles = (place[:, 1] < place[:, 1].min() + 0.02).nonzero()[:, 0]
        # Eyes and teeth are lit as they are when they show.
        inside = (body.regions["eyes"] | body.regions["teeth"])[self._body_vertices]
        inside = F.pad(inside, (0, len(place) - len(inside)))
        opened = self._expressive(expression(body.rig, jawOpen=0.7, mouthUpperUp=2.0, mouthSmile=1.0, eyeWide=0.5))
        openness = ambient_openness(self._vertices, self.faces)
        openness = torch.where(inside, ambient_openness(opened, self.faces).sqrt(), openness)
        self._paint = torch.cat([place, marks, openness[:, None]], 1)

    def motion(self, frame_count: int) -> Motion:
        """The performance, which lasts ten seconds whatever the number of frames."""
        poses = self.grounded(perform(self.body.rig, torch.linspace(0, 1, frame_count)))
        return Motion(poses, torch.arange(frame_count), frame_count / SECONDS, self.body.rig.expression_names)

    def grounded(self, pose: Pose) -> Pose:
        """The pose, or batch of poses, moved up or down until the lower shoe touches the floor."""
        transforms = self.body.rig.bone_transforms(self._joints, pose)
        lowest = skin(self._vertices[self._soles], self._weights[self._soles], transforms)[..., 1].amin(-1)
        return replace(pose, translation=pose.translation - F.pad(lowest[..., None], (1, 1)))

    def surface(self, pose: Pose) -> Tensor:
        """(N, 3) world vertices of skin, clothes and hair, which `faces` index."""
        rig = self.body.rig
        transforms = rig.bone_transforms(self._joints, pose)
        surface = skin(self._expressive(rig.expression_weights(pose)), self._weights, transforms)
        if self.skirt:
            cloth = self.skirt.hung(transforms)
            surface[-len(cloth) :] = cloth
        return surface

    def landmarks(self, pose: Pose) -> Tensor:
        """(..., L, 3) world positions."""
        return self.body.posed_landmarks(self._bare, self._joints, pose)

    def render(self, pose: Pose, camera: Camera) -> tuple[Tensor, Tensor]:
        """The person alone: (H, W, 3) over black, and (H, W) coverage, both 0 to 1."""
        return self.draw(self.surface(pose), camera)

    def draw(self, surface: Tensor, camera: Camera) -> tuple[Tensor, Tensor]:
        """As `render`, for a posed `surface`."""
        picture = torch.zeros(camera.height, camera.width, 4)
        left, top, right, bottom = _bounds(surface, camera)
        if right > left and bottom > top:
            width, height = right - left, bottom - top
            fine = camera.cropped(left, top, width, height).resized(SUPERSAMPLING * width, SUPERSAMPLING * height)
            picture[top:bottom, left:right] = downsampled(self._samples(surface, fine))
        return picture[..., :3], picture[..., 3]

    def _samples(self, surface: Tensor, camera: Camera) -> Tensor:
        """(H, W, 4) colour and coverage at the pixel centres."""
        fragments = rasterize_triangles(surface, self.faces, camera.viewmat, camera.K, camera.width, camera.height)
        pixels = (fragments.face.flatten() >= 0).nonzero()[:, 0]
        hit = fragments.face.flatten()[pixels]
        attributes = torch.cat([vertex_normals(surface, self.faces), self._paint], 1)
        shares = fragments.barycentric.flatten(0, 1)[pixels]
        values = F.embedding_bag(self.faces[hit], attributes, per_sample_weights=shares, mode="sum")
        samples, layers = torch.zeros(camera.height * camera.width, 4), self._face_layers[hit]
        for layer, (painter, gloss) in enumerate(self._materials):
            if len(chosen := (layers == layer).nonzero()[:, 0]):
                normals, place, marks, openness = values[chosen].split(3, 1)
                colour = painter(place, marks, self.palette)
                lit = shade(colour, F.normalize(normals), openness[:, 0], gloss, -camera.viewmat[2, :3])
                samples[pixels[chosen]] = F.pad(lit.clamp(0, 1), (0, 1), value=1.0)
        return samples.view(camera.height, camera.width, 4)

    def _expressive(self, weights: Tensor) -> Tensor:
        offsets = torch.tensordot(weights, self.body.expression_basis, 1)[self._body_vertices]
        return self._vertices + F.pad(offsets, (0, 0, 0, len(self._vertices) - len(offsets)))


def downsampled(samples: Tensor) -> Tensor:
    """The mean of each pixel's samples; (H, W, C) in and out."""
    return F.avg_pool2d(samples[None].permute(0, 3, 1, 2), SUPERSAMPLING)[0].permute(1, 2, 0)


def _bounds(points: Tensor, camera: Camera) -> list[int]:
    """The left, top, right and bottom of the part of the image that (N, 3) points can cover."""
    if transform(camera.viewmat, points)[:, 2].min() < 0.05:
        return [0, 0, camera.width, camera.height]
    pixels, size = camera.project(points), torch.tensor([camera.width, camera.height] * 2)
    return torch.cat([pixels.amin(0), pixels.amax(0) + 1]).long().clamp(min=0).minimum(size).tolist()
