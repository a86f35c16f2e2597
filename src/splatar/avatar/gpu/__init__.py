"""The avatar's Triton kernels, and plain torch where a kernel would save little. Nothing here waits for the GPU."""

from splatar.avatar.gpu.pixels import over_color
from splatar.avatar.gpu.placing import facing_camera, place, place_backward
from splatar.avatar.gpu.surface import carry, carry_backward

__all__ = ["carry", "carry_backward", "facing_camera", "over_color", "place", "place_backward"]
