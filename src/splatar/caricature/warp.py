"""Warped ground truth: a real frame, with each triangle of the head carried to where the caricature has it."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from splatar.avatar.model import Avatar
from splatar.body.parts import body_parts
from splatar.caricature.head import Head
from splatar.formats.motion import Pose
from splatar.formats.shapes import CARICATURE
from splatar.geometry.cameras import Camera, transform
from splatar.render.triangles import interpolate, rasterize_triangles
from splatar.train.targets import Target

_HIDDEN_BEYOND = 0.004  # metres behind the nearest surface
_MOST_STRETCH = 3.5  # of a triangle's area in the picture
_OUTLINE = 0.015  # of the picture's size: hair and ears are never quite where the mesh ends
_EAR_TIP = 0.2  # eye distances from the ear's root
_MARGIN = 0.12  # of the head's size in the picture


@dataclass(frozen=True)
class Warper:
    avatar: Avatar  # with the caricature's blend shape
    head: Tensor  # (V,) head and neck
    reliable: Tensor  # (F,) the triangles of those, except for the eyelids and the tips of the ears

    @staticmethod
    def of(avatar: Avatar) -> "Warper":
        head, faces = Head(avatar.body), avatar.body.faces
        tips = torch.from_numpy(head.distances(~head.region("ears")) > _EAR_TIP) & avatar.body.regions["ears"]
        movable = torch.from_numpy(head.movable)
        return Warper(avatar, movable, (movable & ~tips & ~body_parts(avatar.body)["lids"])[faces].all(1))

    def mesh(self, pose: Pose, strength: float) -> Tensor:
        """(V, 3) world metres, where the splats are drawn. Correctives slide the face by a millimetre or more."""
        avatar = self.avatar
        body = avatar.body.displaced(strength * avatar.blend_shapes[CARICATURE])
        moves = avatar.correctives.at(pose)[:, :3] if avatar.correctives else 0
        return body.posed(body.template + moves, body.joints, pose)

    def head_crop(self, target: Target, pose: Pose) -> Target | None:
        """The part of the target that holds the head at any strength; None if the head is outside it."""
        meshes = [self.mesh(pose, strength)[self.head] for strength in (0, 1)]
        pixels = target.camera.project(torch.cat(meshes))
        low, high = pixels.amin(0), pixels.amax(0)
        margin, size = _MARGIN * (high - low).max(), torch.tensor([target.camera.width, target.camera.height])
        (left, top), (right, bottom) = torch.stack([low - margin, high + margin]).long().clamp(0 * size, size).tolist()
        if min(right - left, bottom - top) < 8:
            return None
        camera = target.camera.cropped(left, top, right - left, bottom - top)
        return Target(target.pixels[top:bottom, left:right].contiguous(), camera)

    def warped(self, target: Target, pose: Pose, strength: float = 1.0) -> Target:
        """Its `occluded` pixels are those that the frame says nothing reliable about."""
        camera, faces = target.camera, self.avatar.body.faces
        natural, exaggerated = self.mesh(pose, 0), self.mesh(pose, strength)
        before, after = (
            rasterize_triangles(mesh, faces, camera.viewmat, camera.K, camera.width, camera.height)
            for mesh in (natural, exaggerated)
        )
        sources = interpolate(natural, faces, after)
        x, y = camera.project(sources).numpy().transpose(2, 0, 1) - 0.5

        def fetch(layer: np.ndarray, method: int) -> Tensor:
            return torch.from_numpy(cv2.remap(layer, x, y, method, borderMode=cv2.BORDER_CONSTANT))

        pixels = fetch(target.pixels.numpy(), cv2.INTER_CUBIC)
        was_seen = (
            transform(camera.viewmat, sources)[..., 2] < fetch(before.depth.numpy(), cv2.INTER_NEAREST) + _HIDDEN_BEYOND
        )
        old, new = (_front_areas(mesh, faces, camera) for mesh in (natural, exaggerated))
        sound = (self.reliable & (old > 0) & (new < _MOST_STRETCH * old))[after.face] & (after.face >= 0)
        reach = 1 + round(_OUTLINE * max(camera.width, camera.height))
        inside = _eroded(after.face >= 0, reach) & _eroded(sound & was_seen & (pixels[..., 3] > 250), 1)
        return Target(pixels * inside[..., None], camera, (~inside).flatten().nonzero()[:, 0])


def _front_areas(mesh: Tensor, faces: Tensor, camera: Camera) -> Tensor:
    """(F,) twice each triangle's area in the picture; negative if it faces away."""
    a, b, c = camera.project(mesh)[faces].unbind(1)
    return (c - a)[:, 0] * (b - a)[:, 1] - (c - a)[:, 1] * (b - a)[:, 0]


def _eroded(mask: Tensor, radius: int) -> Tensor:
    return torch.from_numpy(cv2.erode(mask.byte().numpy(), np.ones((2 * radius + 1,) * 2, np.uint8)) > 0)
