"""A pretended GPU for torch. Its tensors compute on the CPU, but keep CUDA's rules.

They claim to lie on the `meta` device, so `is_cpu` is false and `device=x.device` follows them. They
refuse NumPy and CPU operands, and start out as NaN where a GPU's would hold anything.
"""

from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.testing._comparison import TensorLikePair
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from .rules import host_operands, refusal, waits

aten = torch.ops.aten
DEVICE, HOST = torch.device("meta"), torch.device("cpu")

_EMPTY = {aten.empty, aten.empty_like, aten.new_empty, aten.empty_strided, aten.new_empty_strided}


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, host):
        layout = {"strides": host.stride(), "storage_offset": host.storage_offset()}
        layout = layout if host.layout == torch.strided else {}
        with torch.inference_mode(host.is_inference()):
            self = torch.Tensor._make_wrapper_subclass(cls, host.shape, dtype=host.dtype, device=DEVICE, **layout)
        self.host = host
        return self

    @classmethod
    def __torch_dispatch__(cls, function, types, args, kwargs=None):
        raise RuntimeError(f"{function} got a tensor of the pretended GPU after the end of its test.")

    def __repr__(self):
        with _disable_current_modes():
            return f"OnDevice({self.host})"

    def __format__(self, spec):
        return format(self.item(), spec) if self.ndim == 0 else repr(self)

    def tolist(self):
        return self.cpu().tolist()

    def numpy(self, *, force=False):
        if not force:
            raise TypeError("A GPU tensor cannot be converted to NumPy; copy it to the host first.")
        return self.detach().cpu().numpy()


def on_host(tree):
    return tree_map_only(OnDevice, lambda tensor: tensor.host, tree)


def _compare(pair):
    """`assert_close` would take any two tensors of the `meta` device for equal."""
    pair._compare_attributes(pair.actual, pair.expected)
    pair._compare_values(*pair._equalize_attributes(pair.actual.cpu(), pair.expected.cpu()))


class PretendedGpu:
    real = False
    device = DEVICE

    def __init__(self):
        self.may_sync = True
        self.graph = None  # while capturing: what a replay has to call
        self.operations = []  # the name of everything that a real GPU would have been asked to run

    @contextmanager
    def active(self):
        capturing = patch.object(torch.cuda, "is_current_stream_capturing", lambda: self.graph is not None)
        with _Constructors(), _Operations(self), capturing, patch.object(TensorLikePair, "compare", _compare):
            yield

    @contextmanager
    def no_sync(self):
        """Fail on anything that makes the host wait for the device, or copies between the two."""
        before, self.may_sync = self.may_sync, False
        try:
            yield
        finally:
            self.may_sync = before

    def capture(self, function):
        """Like a CUDA graph: nothing runs until the replay, which repeats the work on the same memory."""
        self.graph = steps = []
        try:
            with self.no_sync():
                result = function()
        finally:
            self.graph = None

        def replay():
            with _disable_current_modes(), torch.no_grad():
                for step in steps:
                    step()

        return result, replay

    def submit(self, name, work):
        self.operations.append(name)
        if self.graph is None:
            work()
        else:
            self.graph.append(work)


class _Constructors(TorchFunctionMode):
    """Torch would throw away the values that these are given for the `meta` device."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if function is torch.Tensor.new_tensor and isinstance(args[0], OnDevice):
            function, args, kwargs = torch.tensor, args[1:], {"dtype": args[0].dtype, "device": DEVICE} | kwargs
        if function in (torch.tensor, torch.as_tensor) and _names_device(kwargs) and not torch.is_tensor(args[0]):
            wanted = kwargs.pop("requires_grad", False)
            return function(*args, **kwargs | {"device": HOST}).to(DEVICE).requires_grad_(wanted)
        if function in (torch.Tensor.__getitem__, torch.Tensor.__setitem__) and isinstance(args[0], OnDevice):
            indices = args[1] if isinstance(args[1], tuple) else (args[1],)
            indices = tuple(_as_index(x) if isinstance(x, list | tuple | range | np.ndarray) else x for x in indices)
            values = [x if torch.is_tensor(x) else torch.tensor(x, dtype=args[0].dtype) for x in args[2:]]
            args = args[0], indices, *values
        return function(*args, **kwargs)


def _as_index(values):
    return torch.tensor(values, dtype=None if len(values) else torch.long)


def _names_device(kwargs):
    return kwargs.get("device") is not None and torch.device(kwargs["device"]) == DEVICE


class _Operations(TorchDispatchMode):
    def __init__(self, gpu):
        super().__init__()
        self.gpu = gpu

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        if not _names_device(kwargs) and not any(isinstance(tensor, OnDevice) for tensor in tensors):
            return function(*args, **kwargs)
        if reason := refusal(function, args, kwargs):
            raise RuntimeError(f"{function} {reason}.")
        leaves = kwargs.get("device") == HOST or (function is aten.copy_.default and not isinstance(args[0], OnDevice))
        crosses = leaves or bool(host_operands(function, args, kwargs))
        if not self.gpu.may_sync and waits(function, args, kwargs, crosses):
            raise RuntimeError(f"{function} makes the host wait for the GPU, or copies between the two.")

        originals = {id(tensor.host if isinstance(tensor, OnDevice) else tensor): tensor for tensor in tensors}
        args, kwargs = on_host((args, kwargs | {"device": HOST} if "device" in kwargs else kwargs))
        kwargs.pop("pin_memory", None)
        result = self._run(function, args, kwargs)

        def wrap(value):
            if not isinstance(value, torch.Tensor):
                return value
            if id(value) not in originals or not function._schema.is_mutable:
                return value if leaves else OnDevice(value)
            tensor = originals[id(value)]
            if isinstance(tensor, OnDevice) and (tensor.shape, tensor.stride()) != (value.shape, value.stride()):
                with torch._C._DisableTorchDispatch():  # changed in place, as by `squeeze_` or `out=`
                    aten.set_(tensor, OnDevice(value).untyped_storage(), 0, value.shape, value.stride())
            return tensor

        return tree_map(wrap, result)

    def _run(self, function, args, kwargs):
        if function.overloadpacket in _EMPTY:
            result = function(*args, **kwargs)
            return result.fill_(torch.nan if result.is_floating_point() else 113)
        if function.is_view or torch.Tag.inplace_view in function.tags or function is aten._unsafe_view.default:
            return function(*args, **kwargs)
        self.gpu.operations.append(str(function))
        if self.gpu.graph is None:
            return function(*args, **kwargs)
        # While capturing, only the shapes of the results are known.
        shadows = {}
        sketch = tree_map_only(torch.Tensor, lambda x: shadows.setdefault(id(x), (x.to(DEVICE), x))[0], (args, kwargs))
        inputs = {id(shadow): tensor for shadow, tensor in shadows.values()}
        shapes = function(*sketch[0], **sketch[1] | ({"device": DEVICE} if "device" in kwargs else {}))
        result = tree_map_only(
            torch.Tensor, lambda x: inputs[id(x)] if id(x) in inputs else torch.zeros_like(x, device=HOST), shapes
        )

        def repeat():
            for old, new in zip(tree_leaves(result), tree_leaves(function(*args, **kwargs)), strict=True):
                if old is not new and old is not None:
                    old.resize_as_(new).copy_(new)

        self.gpu.graph.append(repeat)
        return result
