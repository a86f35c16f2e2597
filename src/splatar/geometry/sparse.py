"""Fixed sparse linear maps on torch tensors."""

from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from splatar.formats.tensors import to_device


class SparseMap:
    """Multiplies (columns, C) tensors by a matrix. Torch's own would transpose it anew in each backward pass."""

    def __init__(self, matrix: sparse.sparray, device: torch.device | str = "cpu") -> None:
        self.forward, self.backward = (to_device(_bags(sparse.csr_array(way)), device) for way in (matrix, matrix.T))

    def __call__(self, values: Tensor) -> Tensor:
        return _Multiply.apply(values, self)

    def transposed(self, values: Tensor) -> Tensor:
        """The transposed matrix times (rows, C) `values`, with no gradient."""
        return _multiply(self.backward, values)


def _bags(matrix: sparse.csr_array) -> tuple[Tensor, Tensor, Tensor]:
    arrays = matrix.indices.astype(np.int32), matrix.indptr[:-1].astype(np.int32), matrix.data.astype(np.float32)
    return torch.from_numpy(arrays[0]), torch.from_numpy(arrays[1]), torch.from_numpy(arrays[2])


def _multiply(bags: tuple[Tensor, Tensor, Tensor], values: Tensor) -> Tensor:
    indices, starts, weights = bags
    table = values.detach().contiguous()
    return torch.nn.functional.embedding_bag(indices, table, starts, per_sample_weights=weights, mode="sum")


class _Multiply(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, matrix: SparseMap) -> Tensor:
        ctx.matrix = matrix
        return _multiply(matrix.forward, values)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.matrix.transposed(gradient), None
