"""The setting `device`, and running out of memory."""

import pytest
import torch

from splatar.devices import choose_device, memory_advice
from splatar.errors import SplatarError


def test_without_a_gpu_auto_takes_the_cpu_and_cuda_is_refused(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert choose_device("auto") == choose_device("cpu") == torch.device("cpu")
    with pytest.raises(SplatarError, match=r"device is cuda, but .*(CUDA|GPU)"):
        choose_device("cuda")


def test_running_out_of_memory_names_the_setting():
    with pytest.raises(SplatarError, match=r"^The memory ran out; lower x\.$"), memory_advice("lower x"):
        torch.empty(1 << 60, dtype=torch.uint8)
    with pytest.raises(SplatarError, match="GPU's memory ran out; lower x"), memory_advice("lower x"):
        raise torch.OutOfMemoryError
    with pytest.raises(RuntimeError, match="size"), memory_advice("lower x"):
        torch.ones(2) + torch.ones(3)
