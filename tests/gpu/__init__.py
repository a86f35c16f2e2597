"""The `gpu` fixture: the real GPU if there is one, and otherwise a pretended one.

    def test_something(gpu):
        inputs = to_device(inputs, gpu.device)
        with gpu.no_sync():
            result = function(inputs)
        assert_close(result.cpu(), expected)

`tensors.py` pretends for torch, by the rules in `rules.py`, and `kernels.py` for Triton.
"""

from contextlib import contextmanager
from unittest.mock import patch

import pytest
import torch

from splatar.devices import choose_device, gpu_obstacle
from splatar.render.gpu import room


class RealGpu:
    real = True

    def __init__(self):
        self.device = choose_device("cuda")

    @contextmanager
    def no_sync(self):
        torch.cuda.set_sync_debug_mode("error")
        try:
            yield
        finally:
            torch.cuda.set_sync_debug_mode("default")

    def capture(self, function):
        """Record `function()` in a CUDA graph. Returns its result, which is valid after a replay, and the replay."""
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = function()
        return result, graph.replay


def _fresh_rooms():
    room.room_for.cache_clear()
    return patch.dict(room._captured, clear=True)


@contextmanager
def pretended_gpu(run_kernels=True):
    from splatar.render.gpu import check, checked_kernels

    from .graphs import pretended_graphs
    from .kernels import interpreted_kernels
    from .tensors import PretendedGpu

    gpu = PretendedGpu()
    unchecked = patch.object(check, "check_gpu", lambda device: None)  # it has a test of its own
    checked_kernels.cache_clear()
    with gpu.active(), interpreted_kernels(gpu, run_kernels), pretended_graphs(gpu), unchecked, _fresh_rooms():
        yield gpu


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def device(request):
    return torch.device("cpu") if request.param == "cpu" else request.getfixturevalue("gpu").device


@pytest.fixture
def gpu():
    if gpu_obstacle():
        with pretended_gpu() as pretended:
            yield pretended
    else:
        with _fresh_rooms():
            yield RealGpu()
