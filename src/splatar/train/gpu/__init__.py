"""Training's Triton kernels, and plain torch where a kernel would save little. Nothing here waits for the GPU."""

from splatar.train.gpu.cells import front_splats, slides
from splatar.train.gpu.image_loss import image_loss
from splatar.train.gpu.splat_adam import step_splats

__all__ = ["front_splats", "image_loss", "slides", "step_splats"]
