"""Choosing the device, and saying so when its memory runs out."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from splatar.errors import SplatarError


def choose_device(setting: str) -> torch.device:
    """The device that the setting `device` (auto, cpu or cuda) stands for on this machine."""
    if setting == "cpu":
        return torch.device("cpu")
    if obstacle := gpu_obstacle():
        if setting == "auto":
            return torch.device("cpu")
        raise SplatarError(f"The setting device is cuda, but {obstacle}; set it to auto or cpu.")
    return torch.device("cuda", torch.cuda.current_device())


def gpu_obstacle() -> str | None:
    """Why no GPU can be used, as a clause, or None if one can."""
    if torch.version.cuda is None:
        return f"this build of torch ({torch.__version__}) has no CUDA"
    if not torch.cuda.is_available():
        return "torch finds no NVIDIA GPU with a driver recent enough for it"
    return None


@contextmanager
def memory_advice(advice: str) -> Iterator[None]:
    """Turn running out of memory, on either device, into a sentence that ends with `advice`."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # Only torch's GPU allocator has a class for it. CUDA's libraries and the CPU allocator say it in words.
        text = str(error)
        if isinstance(error, MemoryError) or "DefaultCPUAllocator" in text:
            raise SplatarError(f"The memory ran out; {advice}.") from error
        if isinstance(error, torch.OutOfMemoryError) or "out of memory" in text or "_ALLOC_FAILED" in text:
            raise SplatarError(f"The GPU's memory ran out; {advice}.") from error
        raise
