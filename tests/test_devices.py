"""The setting `device`, and running out of memory."""

import sys
from pathlib import Path

import pytest
import torch

from splatar.devices import choose_device, memory_advice
from splatar.errors import SplatarError


def test_without_a_gpu_auto_takes_the_cpu_and_cuda_is_refused(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert choose_device("auto") == choose_device("cpu") == torch.device("cpu")
    with pytest.raises(SplatarError, match=r"device is cuda, but .*(CUDA|GPU)"):
        choose_device("cuda")


@pytest.mark.parametrize(
    ("capability", "compiler", "obstacle"),
    [
        ((8, 9), sys.executable, None),
        ((13, 0), sys.executable, None),
        ((6, 1), sys.executable, "older"),
        ((10, 0), sys.executable, "no kernels for the X"),
        ((9, 0), "/no/cc", "C compiler"),
        (None, sys.executable, "driver"),
    ],
)
def test_a_gpu_that_cannot_be_used_is_left_with_a_warning(monkeypatch, capsys, capability, compiler, obstacle):
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    answers = {"is_available": bool(capability), "get_device_capability": capability, "get_device_name": "X"}
    answers |= {"device_count": 1, "current_device": 0, "get_arch_list": ["sm_86", "sm_90a", "sm_120", "compute_120"]}
    for name, answer in answers.items():
        monkeypatch.setattr(torch.cuda, name, lambda answer=answer: answer)
    monkeypatch.setattr(Path, "exists", lambda path: True)
    monkeypatch.setenv("CC", compiler)
    assert choose_device("auto") == torch.device("cpu" if obstacle else "cuda:0")
    warning = capsys.readouterr().err
    assert obstacle in warning if obstacle else not warning


def test_running_out_of_memory_names_the_setting():
    with pytest.raises(SplatarError, match=r"^The memory ran out; lower x\.$"), memory_advice("lower x"):
        torch.empty(1 << 60, dtype=torch.uint8)
    with pytest.raises(SplatarError, match="GPU's memory ran out; lower x"), memory_advice("lower x"):
        raise torch.OutOfMemoryError
    with pytest.raises(RuntimeError, match="size"), memory_advice("lower x"):
        torch.ones(2) + torch.ones(3)
