"""Gives every test the `gpu` fixture, marks those that use it for `pytest -m gpu`, and puts the longest files first."""

import os
import sys
from pathlib import Path

import pytest

from splatar.settings.cache import cache_folder

# A test that moves splatar's cache should not compile the kernels again.
os.environ.setdefault("NUMBA_CACHE_DIR", str(cache_folder() / "kernels"))
sys.path.append(str(Path(__file__).parent))
pytest_plugins = ["tests.gpu"]

# One worker bakes the body and compiles the kernels for the demo's run, while the other takes the workflow's tests,
# which need neither. Short files come last, so that both workers end together.
FIRST = ("tests/pipeline/test_demo_run.py", "tests/workflow/", "tests/pipeline/", "tests/cli/", "tests/fit/")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "gpu: runs on the GPU, or on a pretended one where there is none")
    config.addinivalue_line("filterwarnings", "error:Going on without CUDA graphs")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Function]) -> None:
    for item in items:
        if "gpu" in item.fixturenames:
            item.add_marker("gpu")
    items.sort(key=lambda item: [*map(item.nodeid.startswith, FIRST), True].index(True))
