"""Which of training's kernels serve a tensor."""

from typing import Any

from torch import Tensor


def kernels_for(tensor: Tensor) -> Any:
    """`train.cpu` or `train.gpu`; see `avatar.kernels`."""
    if tensor.is_cpu:
        from splatar.train import cpu

        return cpu
    from splatar.train import gpu

    return gpu
