"""An avatar's frames, one after another, as fast as its device draws them."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from splatar.avatar.kernels import kernels_for
from splatar.avatar.model import Avatar
from splatar.avatar.replay import Replays
from splatar.formats.motion import Pose
from splatar.formats.tensors import to_device
from splatar.geometry.cameras import Camera, CameraPath

Color = tuple[float, float, float]
Shapes = Mapping[str, float | Tensor]  # each blend shape's weight: one for all poses, or (T,)


class Player:
    """Draws any of T poses into `frame`, on the avatar's device. On a GPU that is one CUDA graph."""

    def __init__(
        self,
        avatar: Avatar,
        poses: Pose,
        cameras: Camera | CameraPath,  # one for all poses, or one for each
        shapes: Shapes | None = None,
        background: Color | None = (1, 1, 1),  # None: transparent
    ) -> None:
        device, count = avatar.rows.device, len(poses)
        self.avatar, self.size = avatar, (cameras.width, cameras.height)
        viewmats = cameras.viewmat if isinstance(cameras, Camera) else cameras.viewmats
        self.script = to_device(
            [*vars(poses).values(), viewmats.expand(count, 4, 4), cameras.K.expand(count, 3, 3)], device
        )
        self.shapes = {
            name: torch.as_tensor(weight).expand(count).to(avatar.rows) for name, weight in (shapes or {}).items()
        }
        self.background = None if background is None else avatar.rows.new_tensor(background)
        self.frame = avatar.rows.new_empty(*self.size[::-1], 4 if background is None else 3, dtype=torch.uint8)
        self._row, self._replays = torch.zeros(1, dtype=torch.int64, device=device), Replays(device)

    def draw(self, row: int) -> Tensor:
        """(H, W, 3 or 4) uint8, which the next call overwrites."""
        self._row.fill_(row)
        self._replays.run(None, self._draw)
        return self.frame

    @torch.no_grad()
    def _draw(self) -> None:
        *pose, viewmat, K = (values.index_select(0, self._row)[0] for values in self.script)
        shapes: dict[str, Any] = {name: weights.index_select(0, self._row) for name, weights in self.shapes.items()}
        image, alpha = self.avatar.render(Pose(*pose), Camera(viewmat, K, *self.size), shapes)
        if self.background is None:
            self.frame.copy_(straight_rgba(image, alpha))
        else:
            self.frame.copy_(kernels_for(image).over_color(image, alpha, self.background))


def play(
    avatar: Avatar,
    poses: Pose,
    cameras: Camera | CameraPath,
    shapes: Shapes | None = None,
    background: Color | None = (1, 1, 1),
) -> Iterator[np.ndarray]:
    """Each pose's (H, W, 3) uint8 frame, or without a background (H, W, 4) with straight alpha."""
    player = Player(avatar, poses, cameras, shapes, background)
    for row in range(len(poses)):
        yield player.draw(row).to("cpu", copy=True).numpy()


def straight_rgba(image: Tensor, alpha: Tensor) -> Tensor:
    """(H, W, 4) uint8 with straight alpha, from a render over black."""
    rgba = torch.cat([image / alpha[..., None].clamp(min=1e-4), alpha[..., None]], -1)
    return rgba.clamp_(0, 1).mul_(255).round_().byte()
