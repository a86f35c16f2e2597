"""The fused image loss against the same formula in plain torch."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from splatar.formats.tensors import to_device
from splatar.train.formulas import L1_ROUNDING, L1_WEIGHT, MASK_WEIGHT, SSIM_WEIGHT
from splatar.train.image_loss import image_loss

BACKGROUND = torch.tensor([0.9, 0.2, 0.5])


def plain_loss(image, alpha, target):
    photo, mask = (target.double() / 255).split([3, 1], -1)
    ours, theirs = image + (1 - alpha[..., None]) * BACKGROUND, photo + (1 - mask) * BACKGROUND
    l1 = (((ours - theirs) ** 2 + L1_ROUNDING**2).sqrt() - L1_ROUNDING).mean(-1)

    bell = (-(torch.arange(-5, 6).double() ** 2) / (2 * 1.5**2)).softmax(0)
    x, y = ours.mean(-1), theirs.mean(-1)
    planes = torch.stack([x, y, x * x, y * y, x * y])[:, None]
    mx, my, xx, yy, xy = F.conv2d(planes, bell.outer(bell)[None, None], padding=5)[:, 0]
    ssim = (2 * mx * my + 0.01**2) * (2 * (xy - mx * my) + 0.03**2)
    ssim = ssim / ((mx**2 + my**2 + 0.01**2) * (xx - mx**2 + yy - my**2 + 0.03**2))
    return (L1_WEIGHT * l1 + SSIM_WEIGHT * (1 - ssim) + MASK_WEIGHT * (alpha - mask[..., 0]) ** 2).sum()


def random_target(height, width):
    return torch.from_numpy(np.random.default_rng(0).integers(0, 256, (height, width, 4), np.uint8))


def assert_as_plain(device, rendered, target):
    loss, *gradients = to_device(image_loss(*to_device((*rendered, target, BACKGROUND), device)), "cpu")
    inputs = [values.double().requires_grad_() for values in rendered]
    expected = plain_loss(*inputs, target)
    assert loss.item() == pytest.approx(expected.item(), rel=1e-4)
    assert_close(gradients, torch.autograd.grad(expected, inputs), atol=2e-4, rtol=1e-3, check_dtype=False)


@pytest.mark.parametrize("height, width", [(1, 1), (3, 40), (40, 3), (16, 32), (37, 17)])
def test_value_and_gradients(device, height, width):
    torch.manual_seed(0)
    assert_as_plain(device, (torch.rand(height, width, 3), torch.rand(height, width)), random_target(height, width))


@pytest.mark.parametrize("left", [0, 26, 37, 43, 89])
def test_leaving_out_what_is_empty_changes_nothing(left):
    torch.manual_seed(0)
    render, target = torch.zeros(70, 100, 4), torch.zeros(70, 100, 4, dtype=torch.uint8)
    render[15:22, left : left + 11], target[20:40, 48:64] = torch.rand(7, 11, 4), random_target(20, 16)
    assert_as_plain("cpu", (render[..., :3], render[..., 3]), target)


def test_a_perfect_render_has_no_loss_and_no_gradient():
    target = random_target(21, 35)
    image, alpha = (values / 255 for values in (target[..., :3], target[..., 3]))
    loss, d_image, d_alpha = image_loss(image, alpha, target, BACKGROUND)
    assert abs(loss) < 1e-5 * alpha.numel()
    assert max(d_image.abs().max(), d_alpha.abs().max()) < 1e-4
