"""The two halves of an MLP's hidden layer. Torch's own define them; on a CPU, ours take half the time."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numba import prange
from torch import Tensor
from torch.autograd.function import once_differentiable

from splatar.render.cpu import lanes, machine, memory
from splatar.render.cpu.lanes import LANES, Lanes, full, where
from splatar.render.cpu.machine import inline, stack_array
from splatar.render.cpu.memory import load, store, store_sums
from splatar.render.threads import kernel, start_threads

WIDTH, GROUPS = 128, 4
_GROUP = WIDTH // GROUPS  # two vectors
_EPSILON = 1e-5
_BLOCK = 512  # rows whose parameter gradients are summed together, whatever the number of threads
_INCLUDES = (lanes, machine, memory)
_FAST_BFLOAT16 = torch.cpu._is_avx512_bf16_supported()


def product(values: Tensor, weights: Tensor) -> Tensor:
    """(N, I) times (I, O). A CPU that has bfloat16 multiplies in it while training."""
    if values.is_cpu and _FAST_BFLOAT16 and torch.is_grad_enabled() and weights.requires_grad:
        return _MixedProduct.apply(values, weights)
    return values @ weights


def activate(values: Tensor, bias: Tensor, gain: Tensor, shift: Tensor) -> Tensor:
    """ReLU of the group normalisation of each of (N, 128) `values` plus `bias`."""
    if values.is_cpu:
        start_threads()
        return _Activation.apply(values.contiguous(), bias, gain, shift)
    return F.group_norm(values + bias, GROUPS, gain, shift, _EPSILON).relu_()


class _MixedProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, weights: Tensor) -> Tensor:
        short_values, short_weights = values.bfloat16(), weights.bfloat16()
        ctx.save_for_backward(short_values, short_weights)
        return (short_values @ short_weights).float()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        (values, weights), short = ctx.saved_tensors, gradient.bfloat16()
        return (short @ weights.T).float(), (values.T @ short).float()


class _Activation(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Tensor:
        out, statistics = torch.empty_like(inputs[0]), torch.empty(len(inputs[0]), 2, GROUPS)
        _activate(*(tensor.detach().numpy() for tensor in (*inputs, statistics, out)))
        ctx.save_for_backward(*inputs, statistics)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        d_values, sums = torch.empty(gradient.shape), torch.zeros(-(-len(gradient) // _BLOCK), 3, WIDTH)
        tensors = (*ctx.saved_tensors, gradient.contiguous(), d_values, sums)
        _activate_backward(*(tensor.detach().numpy() for tensor in tensors))
        return d_values, *sums.sum(0)


@inline
def _centred(values: np.ndarray, bias: np.ndarray, statistics: np.ndarray, row: int, column: int) -> Lanes:
    return load(values, row * WIDTH + column) + load(bias, column) - statistics[row, 0, column // _GROUP]


@kernel(parallel=True, includes=_INCLUDES)
def _activate(
    values: np.ndarray, bias: np.ndarray, gain: np.ndarray, shift: np.ndarray, statistics: np.ndarray, out: np.ndarray
) -> None:
    """`statistics` gets each group's mean, and the inverse of its deviation."""
    for block in prange((len(values) + _BLOCK - 1) // _BLOCK):
        first: Any = np.int64(block) * _BLOCK
        rows = range(first, min(first + _BLOCK, len(values)))
        for row in rows:
            _measure_row(values, bias, statistics, row)
        for row in rows:
            _activate_row(values, bias, gain, shift, statistics, row, out)


@inline
def _measure_row(values: np.ndarray, bias: np.ndarray, statistics: np.ndarray, row: int) -> None:
    sums = stack_array(2, np.float32)
    for group in range(GROUPS):
        column = group * _GROUP
        low = load(values, row * WIDTH + column) + load(bias, column)
        high = load(values, row * WIDTH + column + LANES) + load(bias, column + LANES)
        # Measured from one of the values, a large mean costs the variance no precision.
        origin = values[row, column] + bias[column]
        low, high = low - origin, high - origin
        store_sums(sums, 0, (low + high, low * low + high * high))
        mean = sums[0] * np.float32(1 / _GROUP)
        variance = sums[1] * np.float32(1 / _GROUP) - mean * mean
        statistics[row, 0, group] = origin + mean
        statistics[row, 1, group] = np.float32(1) / np.sqrt(variance + np.float32(_EPSILON))


@inline
def _activate_row(
    values: np.ndarray,
    bias: np.ndarray,
    gain: np.ndarray,
    shift: np.ndarray,
    statistics: np.ndarray,
    row: int,
    out: np.ndarray,
) -> None:
    for column in range(0, WIDTH, LANES):
        normal = _centred(values, bias, statistics, row, column) * statistics[row, 1, column // _GROUP]
        level = normal * load(gain, column) + load(shift, column)
        store(out, row * WIDTH + column, where(level < 0, 0, level))


@kernel(parallel=True, includes=_INCLUDES)
def _activate_backward(
    values: np.ndarray,
    bias: np.ndarray,
    gain: np.ndarray,
    shift: np.ndarray,
    statistics: np.ndarray,
    d_out: np.ndarray,
    d_values: np.ndarray,
    sums: np.ndarray,
) -> None:
    """`sums` collects each block's gradients by bias, gain and shift."""
    for block in prange(len(sums)):
        first: Any = np.int64(block) * _BLOCK
        for row in range(first, min(first + _BLOCK, len(values))):
            _row_backward(values, bias, gain, shift, statistics, d_out, row, d_values, sums)


@inline
def _row_backward(
    values: np.ndarray,
    bias: np.ndarray,
    gain: np.ndarray,
    shift: np.ndarray,
    statistics: np.ndarray,
    d_out: np.ndarray,
    row: int,
    d_values: np.ndarray,
    sums: np.ndarray,
) -> None:
    means, block = stack_array(2, np.float32), row // _BLOCK * 3 * WIDTH
    for group in range(GROUPS):
        scale, level, slope = statistics[row, 1, group], full(0), full(0)
        for column in range(group * _GROUP, (group + 1) * _GROUP, LANES):
            normal = _centred(values, bias, statistics, row, column) * scale
            passed = where(normal * load(gain, column) + load(shift, column) > 0, load(d_out, row * WIDTH + column), 0)
            _add(sums, block + WIDTH + column, passed * normal)
            _add(sums, block + 2 * WIDTH + column, passed)
            d_normal = passed * load(gain, column)
            store(d_values, row * WIDTH + column, d_normal)
            level, slope = level + d_normal, slope + d_normal * normal
        store_sums(means, 0, (level * (1 / _GROUP), slope * (1 / _GROUP)))
        for column in range(group * _GROUP, (group + 1) * _GROUP, LANES):
            normal = _centred(values, bias, statistics, row, column) * scale
            change = scale * (load(d_values, row * WIDTH + column) - means[0] - means[1] * normal)
            store(d_values, row * WIDTH + column, change)
            _add(sums, block + column, change)


@inline
def _add(array: np.ndarray, offset: int, vector: Lanes) -> None:
    store(array, offset, load(array, offset) + vector)
