import os
from pathlib import Path

import pytest

from splatar.body.model import BodyModel
from splatar.cli.pipeline.cache import baked_body


@pytest.fixture(scope="session")
def samples():
    """The folder of real recordings, with `clips/` inside."""
    if not (folder := os.environ.get("SPLATAR_SAMPLES")):
        pytest.skip("SPLATAR_SAMPLES is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def body_path():
    """The same cached bake that the workflow uses."""
    return baked_body()


@pytest.fixture(scope="session")
def body_model(body_path):
    return BodyModel.load(body_path)
