"""From a render to a video's frame, in one pass."""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from splatar.avatar.kernels import arrays
from splatar.render.threads import kernel


def over_color(image: Tensor, alpha: Tensor, color: Tensor) -> Tensor:
    return torch.from_numpy(_over_color(*arrays(image.flatten(1), alpha, color))).view(image.shape)


@kernel(parallel=True)
def _over_color(image: np.ndarray, alpha: np.ndarray, color: np.ndarray) -> np.ndarray:
    frame = np.empty(image.shape, np.uint8)
    top, half, zero, one = np.float32(255), np.float32(0.5), np.float32(0), np.float32(1)
    for y in prange(len(alpha)):
        rgb, cover, out = image[y], alpha[y], frame[y]
        behind = color[0], color[1], color[2]
        for x in range(len(cover)):
            for k in range(3):
                level = top * (rgb[3 * x + k] + (one - cover[x]) * behind[k]) + half
                out[3 * x + k] = np.int32(min(max(level, zero), top))
    return frame
