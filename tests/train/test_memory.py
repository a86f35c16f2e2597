"""Running out of memory names the setting to lower, and loses no progress."""

import pytest
import torch

from splatar.errors import SplatarError
from splatar.formats.tensors import load_record
from splatar.train import loop
from splatar.train.checkpoint import _VERSION, Progress
from splatar.train.direct import DirectLearner

from .studio import TRAINING, small_run


def exhaust_gpu():
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")


@pytest.mark.parametrize("exhaust", [lambda: torch.empty(1 << 60), exhaust_gpu], ids=["cpu", "gpu"])
def test_the_message_and_the_checkpoint(tmp_path_factory, tmp_path, monkeypatch, exhaust):
    studio, reference = small_run(tmp_path_factory)
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(DirectLearner, "prepare", lambda self, number: number == 1 and exhaust())
    with pytest.raises(SplatarError, match=r"memory ran out; lower avatar\.max_splats"):
        studio.train(tmp_path, reference / "fit", **TRAINING)
    assert load_record(Progress, tmp_path / "checkpoint.safetensors", "checkpoint", _VERSION).step == 1
