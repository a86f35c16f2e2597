"""Recycled memory. Touching fresh pages for every image would cost as much as drawing it."""

import math
import weakref
from collections import defaultdict, deque

import numpy as np
from numpy.typing import DTypeLike

_ALIGNMENT = 64  # bytes: a cache line, and a vector
_LARGEST_KEPT = 1 << 26  # bytes
_spare: defaultdict[int, deque[memoryview]] = defaultdict(lambda: deque(maxlen=8))


def empty(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> np.ndarray:
    """Like `np.empty`. The memory is used again once no view or tensor refers to it."""
    count = math.prod(shape)
    size = 1 << (count * np.dtype(dtype).itemsize).bit_length()
    if size > _LARGEST_KEPT:
        return np.empty(shape, dtype)
    try:
        memory = _spare[size].pop()
    except IndexError:
        block = np.empty(size + _ALIGNMENT, np.uint8)
        memory = block[-block.ctypes.data % _ALIGNMENT :].data
    owner = np.frombuffer(memory, dtype, count)  # the base of every view made from the result
    weakref.finalize(owner, _spare[size].append, memory)
    return owner.reshape(shape)
