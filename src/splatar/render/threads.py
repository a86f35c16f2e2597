"""How every Numba kernel is compiled, and how it shares the cores with torch."""

import functools
import hashlib
import inspect
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import numba
import torch  # before Numba starts its threads, so that they bind to torch's OpenMP runtime

from splatar.render.kernel_cache import KernelCache

# Not "nnan" or "ninf": kernels rely on comparisons with NaN being false.
_FAST_MATH = {"contract", "reassoc", "arcp", "nsz", "afn"}
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": _FAST_MATH}


def kernel(
    function: Callable[..., Any] | None = None, /, *, includes: Sequence[ModuleType] = (), **options: Any
) -> Any:
    """`numba.njit` with our options: `@kernel`, or `@kernel(parallel=True)` for `prange`.

    The cache watches only the kernel's own file. Name in `includes` the other modules whose
    functions or constants are compiled into it, and an edit to them recompiles it too.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        # With OpenMP, kernels run on torch's own threads. A second pool would compete with them
        # for the cores, since they keep spinning after each torch operation.
        numba.config.THREADING_LAYER_PRIORITY = ["omp", "tbb", "workqueue"]  # type: ignore[attr-defined]
        if includes:
            sources = "".join(inspect.getsource(module) for module in includes)
            function.__qualname__ += "_" + hashlib.sha256(sources.encode()).hexdigest()[:8]
        settings = _OPTIONS | options
        return KernelCache(function, settings).attach(numba.njit(**settings)(function))

    return decorate(function) if function else decorate


def use_threads(count: int) -> None:
    """Run torch and Numba kernels on `count` threads, or on as many as there are cores."""
    count = max(1, min(count, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
    numba.set_num_threads(count)
    torch.set_num_threads(count)


@functools.cache
def start_threads() -> None:
    """Start Numba on no more threads than torch has. Left to itself, it would reset torch's count."""
    count = torch.get_num_threads()
    numba.set_num_threads(min(count, numba.get_num_threads()))
    torch.set_num_threads(count)
