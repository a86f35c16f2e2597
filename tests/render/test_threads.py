"""Kernels run on any processor, respect torch's thread count, and their cache sees the modules compiled into them."""

import importlib
import os
import subprocess
import sys

import pytest

DRAWING = """
import numba, torch
from tests.render.scenes import KINDS, Backend, scene
torch.set_num_threads(1)
for kind in KINDS:
    for antialias in False, True:
        Backend("cpu").assert_matches_reference(scene(kind), antialias=antialias)
assert torch.get_num_threads() == numba.get_num_threads() == 1
"""


@pytest.mark.parametrize("optimisation", ["0", pytest.param("3", marks=pytest.mark.slow)])
def test_a_new_process_without_vector_extensions_draws_the_same_and_keeps_its_thread_count(request, optimisation):
    cache = request.config.cache.mkdir(f"numba-generic-{optimisation}")
    settings = {"NUMBA_CPU_NAME": "generic", "NUMBA_OPT": optimisation, "NUMBA_CACHE_DIR": str(cache)}
    subprocess.run([sys.executable, "-c", DRAWING], cwd=request.config.rootpath, env=os.environ | settings, check=True)


def test_editing_an_included_module_recompiles_the_kernel(tmp_path, monkeypatch):
    (tmp_path / "kernel_user.py").write_text("""
import kernel_constants
from splatar.render.threads import kernel

@kernel(includes=[kernel_constants])
def answer():
    return kernel_constants.ANSWER
""")
    monkeypatch.syspath_prepend(tmp_path)
    for answer in 1, 22:  # of two lengths, so that Python's own caches notice the edit
        (tmp_path / "kernel_constants.py").write_text(f"ANSWER = {answer}\n")
        importlib.invalidate_caches()
        assert importlib.import_module("kernel_user").answer() == answer
        del sys.modules["kernel_user"], sys.modules["kernel_constants"]
