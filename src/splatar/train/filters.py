"""Separable filters on (H, W) pictures, as sums of shifted copies: quick on either device, and in full precision."""

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor


def blurred(picture: Tensor, weights: Sequence[float]) -> Tensor:
    """The weighted mean over a window of odd size. The edge's pixels go on beyond it."""
    result = F.pad(picture[None], (len(weights) // 2,) * 4, mode="replicate")[0]
    for axis, size in enumerate(picture.shape):
        source, result = result, result.narrow(axis, 0, size) * (weights[0] / sum(weights))
        for shift, weight in enumerate(weights[1:], 1):
            result.add_(source.narrow(axis, shift, size), alpha=weight / sum(weights))
    return result


def dilated(marked: Tensor, radius: int) -> Tensor:
    """Whether any pixel of the square round each is `marked`."""
    radius = min(radius, max(marked.shape))
    marked = F.pad(marked, (radius,) * 4)
    for axis in range(2):
        covered = 1
        while (shift := min(covered, 2 * radius + 1 - covered)) > 0:
            size = marked.shape[axis] - shift
            marked, covered = marked.narrow(axis, 0, size) | marked.narrow(axis, shift, size), covered + shift
    return marked
