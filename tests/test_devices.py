"""The setting `device`, moving records, and running out of memory."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import pytest
import torch

from splatar.devices import choose_device, memory_advice, to_device
from splatar.errors import SplatarError


class Pair(NamedTuple):
    first: torch.Tensor
    name: str


@dataclass(frozen=True)
class Nest:
    values: torch.Tensor
    parts: dict

    @cached_property
    def doubled(self):
        return 2 * self.values


def test_without_a_gpu_auto_takes_the_cpu_and_cuda_is_refused(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert choose_device("auto") == choose_device("cpu") == torch.device("cpu")
    with pytest.raises(SplatarError, match=r"device is cuda, but .*(CUDA|GPU)"):
        choose_device("cuda")


def test_every_tensor_of_a_record_moves_and_the_original_stays():
    nest = Nest(torch.ones(2), {"pairs": [Pair(torch.ones(1), "a")], "inner": Nest(torch.ones(3), {})})
    assert nest.doubled.is_cpu
    moved = to_device(nest, "meta")
    assert moved.doubled.is_meta and moved.parts["pairs"][0].first.is_meta and moved.parts["inner"].values.is_meta
    assert moved.parts["pairs"][0].name == "a" and nest.parts["inner"].values.is_cpu


def test_running_out_of_memory_names_the_setting():
    with pytest.raises(SplatarError, match=r"^The memory ran out; lower x\.$"), memory_advice("lower x"):
        torch.empty(1 << 60, dtype=torch.uint8)
    with pytest.raises(SplatarError, match="GPU's memory ran out; lower x"), memory_advice("lower x"):
        raise torch.OutOfMemoryError
    with pytest.raises(RuntimeError, match="size"), memory_advice("lower x"):
        torch.ones(2) + torch.ones(3)
