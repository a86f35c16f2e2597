import os
from pathlib import Path

import pytest

from splatar.body.model import BodyModel


@pytest.fixture(scope="session")
def samples():
    """The folder of real recordings, with `clips/` inside."""
    if not (folder := os.environ.get("SPLATAR_SAMPLES")):
        pytest.skip("SPLATAR_SAMPLES is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def body_path():
    return Path(os.environ["SPLATAR_BODY"])


@pytest.fixture(scope="session")
def body_model(body_path):
    return BodyModel.load(body_path)
