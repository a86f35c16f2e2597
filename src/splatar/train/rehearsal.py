"""One training step's drawing and loss, on one splat, so that their kernels are compiled before training needs them."""

import torch

from splatar.render.splats import rasterize
from splatar.train.image_loss import image_loss

_SIDE = 16  # pixels


def rehearse() -> None:
    means, K = torch.ones(1, 3, requires_grad=True), torch.diag(torch.tensor([4.0, 4.0, 1.0]))
    image, alpha = rasterize(means, None, torch.ones(1), torch.ones(1), torch.ones(1, 3), torch.eye(4), K, _SIDE, _SIDE)
    _, *gradients = image_loss(image, alpha, torch.zeros(_SIDE, _SIDE, 4, dtype=torch.uint8), torch.zeros(3))
    torch.autograd.backward([image, alpha], gradients)
