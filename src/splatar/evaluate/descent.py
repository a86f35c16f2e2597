"""ExAvatar's test-time fitting: Adam on one pose, against the image loss and nothing else."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.avatar.model import Avatar
from splatar.formats.motion import Pose
from splatar.geometry.cameras import Camera
from splatar.scene.model import Scene
from splatar.train.adam import Adam
from splatar.train.image_loss import image_loss
from splatar.train.lpips import Lpips
from splatar.train.targets import Target

_RATE = 1e-3
_DROPS = (275 / 400, 375 / 400)  # the shares of the steps after which the rate falls tenfold


class Surroundings(NamedTuple):
    """Of a target's crop."""

    behind: Tensor  # (H, W, 3) the scene's picture
    photo: Tensor  # (H, W, 4) uint8, uncut and opaque

    @staticmethod
    def of(scene: Scene, frame: np.ndarray, whole: Camera, crop: Camera) -> "Surroundings":
        """`whole` is the frame's camera. `crop` is on the scene's device."""
        left, top = (whole.K[:2, 2] - crop.K[:2, 2].cpu()).round().long().tolist()
        photo = torch.from_numpy(frame[top : top + crop.height, left : left + crop.width].copy())
        return Surroundings(scene.render(crop)[0], F.pad(photo, (0, 1), value=255).to(crop.K.device))


@torch.enable_grad()
def descend(
    avatar: Avatar,
    target: Target,
    start: Pose,
    steps: int,
    lpips: Lpips | None,
    lpips_weight: float,
    around: Surroundings | None = None,
) -> Pose:
    """Only rotations, translation and expression move. As in training, LPIPS is of the person in the scene, if any."""
    values = [tensor.clone().requires_grad_() for tensor in vars(start).values()]
    adam = Adam([(values, _RATE)], (0.9, 0.999), 1e-15)  # torch's own class would import its compiler
    photo, mask = (target.pixels / 255).split([3, 1], -1)
    for step, background in enumerate(torch.rand(steps, 3, generator=torch.Generator().manual_seed(0)).to(photo)):
        image, alpha = avatar.render(Pose(*values), target.camera)
        _, d_image, d_alpha = image_loss(image, alpha, target.pixels, background)
        total = (image * d_image).sum() + (alpha * d_alpha).sum()  # has the summed loss's gradient
        picture = image + (1 - alpha[..., None]) * (around.behind if around else background)
        if around:
            total = total + (picture * image_loss(picture, torch.ones_like(alpha), around.photo, background)[1]).sum()
        total = total / alpha.numel()
        if lpips:
            wanted = around.photo[..., :3] / 255 if around else photo + (1 - mask) * background
            total = total + lpips_weight * lpips(picture, wanted)
        total.backward()
        adam.step(total.new_full((), 0.1 ** sum(step >= round(share * steps) for share in _DROPS)))
    return Pose(*(tensor.detach() for tensor in values))
