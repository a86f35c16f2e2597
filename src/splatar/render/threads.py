"""How every Numba kernel is compiled, and how many threads it and torch use."""

from collections.abc import Callable
from typing import Any

import numba
import torch

# Not "nnan" or "ninf": kernels rely on comparisons with NaN being false.
_FAST_MATH = {"contract", "reassoc", "arcp", "nsz", "afn"}
_OPTIONS = {"cache": True, "nogil": True, "error_model": "numpy", "fastmath": _FAST_MATH}


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """`numba.njit` with our options: `@kernel`, or `@kernel(parallel=True)` for `prange`."""
    decorate = numba.njit(**(_OPTIONS | options))
    return decorate(function) if function else decorate


def use_threads(count: int) -> None:
    """Run torch and Numba kernels on `count` threads, or on as many as there are cores."""
    count = max(1, min(count, numba.config.NUMBA_NUM_THREADS))
    numba.set_num_threads(count)
    torch.set_num_threads(count)
