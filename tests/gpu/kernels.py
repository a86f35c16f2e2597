"""Triton without a GPU: launches run in its interpreter, and can be compiled for any architecture."""

import functools
import os
import re
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import torch
import triton
import triton.language as tl
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_leaves
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend
from triton.runtime import interpreter
from triton.runtime.jit import JITFunction, create_function_from_signature

from .tensors import OnDevice, on_host

ARCHITECTURES = [75, 86, 90]
_SHARED_BYTES = 64 * 1024  # the most that a block can have on sm_75
_FAST = interpreter.InterpreterOptions(sanitize_overflow=False)  # it would compute those checks and not look at them
_core = tl.core  # the interpreter patches those of Triton's modules that a function's globals name


@contextmanager
def interpreted_kernels(gpu, run_kernels):
    """Launches must get the pretended GPU's tensors, and stay inside them. `gpu.launches` lists them."""
    gpu.launches = []

    def run(kernel, *args, grid, warmup, **kwargs):
        for leaf in tree_leaves((args, kwargs)):
            if torch.is_tensor(leaf) and not isinstance(leaf, OnDevice):
                raise ValueError(f"{kernel.__name__} got a CPU tensor of shape {[*leaf.shape]}.")
        args, kwargs = on_host((args, kwargs))
        gpu.launches.append((kernel, args, kwargs))
        if run_kernels:
            gpu.submit(kernel.__name__, functools.partial(_interpret, kernel, grid, args, kwargs))

    with patch.object(JITFunction, "run", run):
        yield


def _yielding(operator):
    """A constant times a tensor is a tensor for the compiler, but the interpreter would make it a constant."""
    return lambda constant, other: NotImplemented if isinstance(other, tl.tensor) else operator(constant, other)


_CONSTANT_OPERATORS = {
    name: _yielding(getattr(tl.constexpr, name)) for name in ("__add__", "__sub__", "__mul__", "__truediv__")
}


def _remembering(kind, key):
    """A constructor that copies its earlier results. The interpreter spends half of its time describing shapes."""
    construct, known = kind.__init__, {}

    def __init__(self, first, second):
        if (name := key(first, second)) not in known:
            construct(self, first, second)
            known[name] = vars(self).copy()
        vars(self).update(known[name])
        if kind is tl.tensor:
            self.handle = first

    return __init__


_CONSTRUCTORS = {
    tl.block_type: _remembering(tl.block_type, lambda element, shape: (element.name, *map(int, shape))),
    tl.tensor: _remembering(tl.tensor, lambda handle, type: type.name),
}


@functools.cache
def _rewritten(function):
    return interpreter.InterpretedFunction(function).rewrite()


def _interpret(kernel, grid, args, kwargs):
    # TRITON_INTERPRET=1 would do the same for the whole process, and then nothing could be compiled in it.
    with ExitStack() as stack:
        stack.enter_context(_disable_current_modes())
        stack.enter_context(torch._C.DisableTorchFunction())
        stack.enter_context(np.errstate(all="ignore"))
        stack.enter_context(patch.object(JITFunction, "__call__", lambda self, *a, **k: _rewritten(self.fn)(*a, **k)))
        stack.enter_context(_bounds_checked([leaf for leaf in tree_leaves((args, kwargs)) if torch.is_tensor(leaf)]))
        stack.enter_context(patch.object(interpreter.interpreter_builder, "options", _FAST))
        stack.enter_context(patch.multiple(tl.constexpr, **_CONSTANT_OPERATORS))
        for kind, constructor in _CONSTRUCTORS.items():
            stack.enter_context(patch.object(kind, "__init__", constructor))
        stack.callback(interpreter._patch_lang(_interpret).restore)
        args, kwargs = torch.utils._pytree.tree_map_only(torch.Tensor, torch.Tensor.detach, (args, kwargs))
        interpreter.InterpretedFunction(kernel.fn).run(*args, grid=grid, warmup=False, **kwargs)


@contextmanager
def _bounds_checked(tensors):
    spans = [(x.data_ptr(), x.element_size() * (1 + np.dot(np.subtract(x.shape, 1), x.stride()))) for x in tensors]
    spans = [(start, start + int(size)) for (start, size), x in zip(spans, tensors, strict=True) if x.numel()]

    def checked(name, pointers_at, mask_at):
        method = getattr(interpreter.InterpreterBuilder, name)

        def call(builder, *args):
            pointers, mask = np.broadcast_arrays(args[pointers_at].data, args[mask_at].data)
            used = pointers[mask.astype(bool)]
            low, high = (used.min(), used.max()) if used.size else (None, None)
            if used.size and not any(start <= low and high < end for start, end in spans):
                raise IndexError(f"{name} reaches outside the kernel's tensors.")
            return method(builder, *args)

        return patch.object(interpreter.InterpreterBuilder, name, call)

    with checked("create_masked_load", 0, 1), checked("create_masked_store", 0, 2), checked("create_atomic_rmw", 1, 3):
        yield


class Usage(NamedTuple):
    name: str
    registers: int  # of a thread
    spilled: int  # bytes of a thread's stack
    shared: int  # bytes of a block


@patch.dict(os.environ, TRITON_DISABLE_LINE_INFO="1")  # only a profiler reads it
def compile_launches(launches, architecture):
    """Compile each distinct launch as Triton would on that GPU, and fail if one could not start there."""
    target = GPUTarget("cuda", architecture, 32)
    backend, compiled = make_backend(target), {}
    for kernel, args, kwargs in launches:
        bind = create_function_from_signature(kernel.signature, kernel.params, backend)
        bound, specialization, options = bind(*args, **kwargs)
        if (key := (kernel, str(specialization), str(options))) not in compiled:
            options, *source = kernel._pack_args(backend, kwargs, bound, specialization, options)
            compiled[key] = triton.compile(ASTSource(kernel, *source), target=target, options=options.__dict__)
            assert compiled[key].metadata.shared <= _SHARED_BYTES, kernel
    return list(compiled.values())


def usage(compiled):
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(compiled.asm["cubin"])
        file.flush()
        command = [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", file.name]
        report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    registers, stack = re.search(r"REG:(\d+) STACK:(\d+)", report).groups()
    return Usage(compiled.name, int(registers), int(stack), compiled.metadata.shared)
