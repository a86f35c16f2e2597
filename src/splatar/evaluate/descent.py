"""ExAvatar's test-time fitting: Adam on one pose, against the image loss and nothing else."""

import torch

from splatar.avatar.model import Avatar
from splatar.formats.motion import Pose
from splatar.train.image_loss import image_loss
from splatar.train.lpips import Lpips
from splatar.train.targets import Target

_RATE = 1e-3
_DROPS = (275 / 400, 375 / 400)  # the shares of the steps after which the rate falls tenfold


@torch.enable_grad()
def descend(avatar: Avatar, target: Target, start: Pose, steps: int, lpips: Lpips | None, lpips_weight: float) -> Pose:
    """Only rotations, translation and expression move."""
    values = [tensor.clone().requires_grad_() for tensor in vars(start).values()]
    adam = torch.optim.Adam(values, _RATE, eps=1e-15)
    schedule = torch.optim.lr_scheduler.MultiStepLR(adam, [round(share * steps) for share in _DROPS])
    photo, mask = (target.pixels / 255).split([3, 1], -1)
    for background in torch.rand(steps, 3, generator=torch.Generator().manual_seed(0)).to(photo):
        image, alpha = avatar.render(Pose(*values), target.camera)
        _, d_image, d_alpha = image_loss(image, alpha, target.pixels, background)
        total = ((image * d_image).sum() + (alpha * d_alpha).sum()) / alpha.numel()  # has the mean loss's gradient
        if lpips:
            pair = image + (1 - alpha[..., None]) * background, photo + (1 - mask) * background
            total = total + lpips_weight * lpips(*pair)
        adam.zero_grad()
        total.backward()
        adam.step()
        schedule.step()
    return Pose(*(tensor.detach() for tensor in values))
