"""This machine's NVIDIA GPUs, found without importing torch."""

import os
import shutil
import subprocess
from itertools import takewhile


def local_gpus() -> list[str]:
    """For each GPU that this process may use, the value of CUDA_VISIBLE_DEVICES that selects it alone."""
    if not shutil.which("nvidia-smi"):
        return []
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        # CUDA ignores all from the first invalid entry on, which is how -1 hides every GPU.
        entries = (entry.strip() for entry in visible.split(","))
        return list(takewhile(lambda entry: entry.isdigit() or entry.startswith(("GPU-", "MIG-")), entries))
    listing = subprocess.run(
        ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"], capture_output=True, text=True, check=False
    )
    return [] if listing.returncode else listing.stdout.split()
