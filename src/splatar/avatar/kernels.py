"""Which kernels serve a tensor: Numba's, or Triton's, which only CUDA builds of torch bring."""

from typing import Any

import numpy as np
from torch import Tensor

from splatar.render.gpu import checked_kernels
from splatar.render.threads import start_threads


def kernels_for(tensor: Tensor) -> Any:
    """`avatar.cpu` or `avatar.gpu`. Both offer the same functions, on contiguous tensors."""
    if tensor.is_cpu:
        from splatar.avatar import cpu

        return cpu
    checked_kernels(tensor.device)  # says so clearly if Triton cannot work here
    from splatar.avatar import gpu

    return gpu


def arrays(*tensors: Tensor) -> list[np.ndarray]:
    """As a Numba kernel takes them, whose threads are then ready."""
    start_threads()
    return [tensor.detach().contiguous().numpy() for tensor in tensors]
