"""Choosing the device, and saying so when its memory runs out."""

import os
import re
import shutil
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import torch

from splatar.errors import SplatarError

_OLDEST = 7, 5  # compute capability


def choose_device(setting: str) -> torch.device:
    """The device that the setting `device` (auto, cpu or cuda) stands for on this machine."""
    if setting == "cpu":
        return torch.device("cpu")
    if obstacle := gpu_obstacle():
        if setting != "auto":
            raise SplatarError(f"The setting device is cuda, but {obstacle}; set it to auto or cpu.")
        if torch.cuda.device_count():  # it also counts cards whose driver is too old
            print(f"Warning: the GPU is not used, because {obstacle}.", file=sys.stderr)
        return torch.device("cpu")
    return torch.device("cuda", torch.cuda.current_device())


def gpu_obstacle() -> str | None:
    """Why no GPU can be used, as a clause, or None if one can."""
    if torch.version.cuda is None:
        return f"this build of torch ({torch.__version__}) has no CUDA"
    if not torch.cuda.is_available():
        return "torch finds no NVIDIA GPU with a driver recent enough for it"
    if torch.cuda.get_device_capability() < _OLDEST:
        return f"the {torch.cuda.get_device_name()} is older than the GeForce 16 and 20 series and the T4"
    if not _torch_has_kernels():
        return f"this build of torch ({torch.__version__}) has no kernels for the {torch.cuda.get_device_name()}"
    if not find_spec("triton"):
        return "Triton, which comes with CUDA torch on Linux, is not installed"
    # Triton builds a small C module of its own at first use.
    if not any(map(shutil.which, [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"])):
        return "Triton needs a C compiler, such as gcc"
    if not Path(sysconfig.get_path("include", "posix_prefix"), "Python.h").exists():
        return "Triton needs Python's header files, such as the package python3-dev"
    return None


def _torch_has_kernels() -> bool:
    """Machine code (sm_) runs on later cards of its own generation, and PTX (compute_) on all later cards."""
    card = torch.cuda.get_device_capability()
    builds = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    return any(
        (int(major), int(minor)) <= card and (kind == "compute" or int(major) == card[0])
        for kind, major, minor in builds
    )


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
