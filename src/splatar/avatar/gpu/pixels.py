"""From a render to a video's frame."""

import torch
from torch import Tensor


def over_color(image: Tensor, alpha: Tensor, color: Tensor) -> Tensor:
    return torch.addcmul(image, (1 - alpha)[..., None], color).mul_(255).add_(0.5).clamp_(0, 255).byte()
