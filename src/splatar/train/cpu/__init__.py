"""Training's Numba kernels. No sum depends on the number of threads."""

from splatar.train.cpu.cells import front_splats, slides
from splatar.train.cpu.image_loss import image_loss
from splatar.train.cpu.splat_adam import step_splats

__all__ = ["front_splats", "image_loss", "slides", "step_splats"]
