from dataclasses import fields

import pytest
import torch

from splatar.avatar.model import Avatar


@pytest.fixture(scope="session")
def avatar(body_model):
    """Posing and framing need only the body."""
    known = {"body": body_model, "filmed": torch.ones(len(body_model.template), dtype=torch.bool)}
    return Avatar(**{field.name: None for field in fields(Avatar)} | known)
