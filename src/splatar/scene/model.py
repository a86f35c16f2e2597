"""The scene: draw it alone, or round an avatar."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from splatar.avatar.model import Avatar
from splatar.formats.motion import Pose
from splatar.formats.ply import Gaussians, read_ply, write_ply
from splatar.formats.tensors import to_device
from splatar.geometry.cameras import Camera, transform
from splatar.render import rasterize
from splatar.scene.harmonics import colors_from

SCENE_FILE = "scene.ply"
CLEARANCE = 0.3  # metres: only what is this much nearer than the person hides them, or the floor would cover their feet


@dataclass(frozen=True)
class Layers:
    """What lies behind a person and what lies in front, each an image over black and its alpha."""

    behind: tuple[Tensor, Tensor]
    in_front: tuple[Tensor, Tensor]

    def around(self, image: Tensor, alpha: Tensor) -> tuple[Tensor, Tensor]:
        picture, cover = self.behind
        for layer, opacity in (image.to(picture), alpha.to(cover)), self.in_front:
            picture, cover = layer + (1 - opacity[..., None]) * picture, opacity + (1 - opacity) * cover
        return picture, cover


@dataclass(frozen=True)
class Scene(Gaussians):
    """A background, in the world of the `motion.npz` and `cameras.json` that were trained with it."""

    @staticmethod
    def load(path: Path | str) -> "Scene":
        return Scene(**vars(read_ply(Path(path))))

    def save(self, path: Path | str) -> None:
        write_ply(Path(path), self)

    def to(self, device: torch.device | str) -> "Scene":
        return to_device(self, device)

    def __getitem__(self, rows: Tensor) -> "Scene":
        return Scene(**{name: values[rows] for name, values in vars(self).items()})

    def __add__(self, other: "Scene") -> "Scene":
        return Scene(**{name: torch.cat([values, getattr(other, name)]) for name, values in vars(self).items()})

    def __len__(self) -> int:
        return len(self.means)

    def render(self, camera: Camera, gain: Tensor | float = 1.0) -> tuple[Tensor, Tensor]:
        """The (H, W, 3) image over black and its (H, W) alpha. `gain` is a factor on red, green and blue."""
        colors = gain * colors_from(camera.position.to(self.means), self.means, self.harmonics)
        splats = self.means, self.quats, self.scales, self.opacities, colors
        return rasterize(*splats, camera.viewmat, camera.K, camera.width, camera.height)

    def render_with(
        self, avatar: Avatar, pose: Pose, camera: Camera, shapes: Mapping[str, float] | None = None
    ) -> tuple[Tensor, Tensor]:
        """Like `render`, with the posed avatar in the scene."""
        return self.around(*avatar.render(pose, camera, shapes), avatar.posed_mesh(pose), camera)

    def around(self, image: Tensor, alpha: Tensor, person: Tensor, camera: Camera) -> tuple[Tensor, Tensor]:
        """Put a render over black into the scene. `person` is (P, 3) world points of what it shows."""
        nearest = transform(camera.viewmat.to(self.means), person.to(self.means))[:, 2].min()
        return self.layers(nearest, camera).around(image, alpha)

    def layers(self, nearest: float | Tensor, camera: Camera) -> Layers:
        """The scene in two parts, for a person whose nearest point is `nearest` metres deep."""
        in_front = transform(camera.viewmat.to(self.means), self.means)[:, 2] < nearest - CLEARANCE
        return Layers(self[~in_front].render(camera), self[in_front].render(camera))
