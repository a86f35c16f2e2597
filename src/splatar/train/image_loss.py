"""The image loss and its gradient in one go: L1, 1 - SSIM of the brightness, and the squared mask error.

Render and photo are both laid over one background colour. The loss is a sum over pixels, so a splat's gradient does
not depend on the size of the crop. SSIM is Wang et al.'s (2004), in 11x11 Gaussian windows padded with zeros.
"""

from torch import Tensor

from splatar.train.kernels import kernels_for


def image_loss(image: Tensor, alpha: Tensor, target: Tensor, background: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The () loss, and its gradients by the (H, W, 3) `image` over black and its (H, W) `alpha`.

    `target` is (H, W, 4) uint8, also over black; `background` is (3,).
    """
    return kernels_for(image).image_loss(
        *(tensor.detach().contiguous() for tensor in (image, alpha, target, background))
    )
