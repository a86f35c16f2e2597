"""The Triton back end. `function.py` chains its passes, and `layout.py` describes their data."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from splatar.errors import SplatarError


class Kernels(NamedTuple):
    splats: Callable[..., tuple[Tensor, Tensor]]
    triangles: Callable[..., tuple[Tensor, Tensor, Tensor]]


@functools.cache
def checked_kernels(device: torch.device) -> Kernels:
    """The two rasterisers, once they have passed their check on this device. Only this imports Triton."""
    try:
        from splatar.render.gpu import check, function, triangles
    except ImportError as error:
        raise SplatarError(f"Drawing on a GPU needs Triton, which comes with CUDA torch on Linux ({error}).") from error
    check.check_gpu(device)
    return Kernels(function.draw, triangles.draw)
