"""The mathematics that the CPU and GPU kernels share, written once.

A formula is a plain function of numbers and tuples of them, in the part of Python that both Numba
and Triton compile. What a number is depends on the back end: 16 lanes, a block of threads, a scalar.
"""

from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any


def specialise(modules: list[ModuleType], compiler: Callable[..., Any], **replacements: Any) -> Any:
    """One module with every function of `modules` passed through `compiler`.

    The functions see each other's compiled forms, and `replacements` in place of NumPy's `where`
    and the like.
    """
    result = ModuleType(__name__)
    names = vars(result)
    for module in modules:
        names |= {name: value for name, value in vars(module).items() if not name.startswith("__")}
    names |= replacements
    for name, value in list(names.items()):
        if isinstance(value, FunctionType) and value.__module__ in {module.__name__ for module in modules}:
            names[name] = compiler(FunctionType(value.__code__, names))
    return result
