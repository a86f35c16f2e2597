"""Gives every test the `gpu` fixture, and marks those that use it: `pytest -m gpu` runs only them."""

import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parent))
pytest_plugins = ["tests.gpu"]


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "gpu: runs on the GPU, or on a pretended one where there is none")
    config.addinivalue_line("filterwarnings", "error:Going on without CUDA graphs")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Function]) -> None:
    for item in items:
        if "gpu" in item.fixturenames:
            item.add_marker("gpu")
