"""The avatar's Numba kernels. No sum depends on the number of threads."""

from splatar.avatar.cpu.pixels import over_color
from splatar.avatar.cpu.placing import facing_camera, place, place_backward
from splatar.avatar.cpu.surface import carry, carry_backward

__all__ = ["carry", "carry_backward", "facing_camera", "over_color", "place", "place_backward"]
