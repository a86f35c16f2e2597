"""Whole stages make no tensor on the wrong device.

Triton's interpreter is too slow for a real body, so on the pretended GPU the CPU's kernels stand in for Triton's.
"""

import json
from functools import partial

import pytest
import torch
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map_only

from splatar.avatar import cpu as avatar_cpu
from splatar.avatar import gpu as avatar_gpu
from splatar.avatar.replay import Replays
from splatar.evaluate import stage as evaluation
from splatar.fit import stage as fitting
from splatar.formats.tensors import to_device
from splatar.render.cpu import function as splats_cpu
from splatar.render.cpu import triangles as triangles_cpu
from splatar.render.gpu import function as splats_gpu
from splatar.render.gpu import triangles as triangles_gpu
from splatar.train import cpu as train_cpu
from splatar.train import gpu as train_gpu
from splatar.train import stage as training

from ..gpu.tensors import OnDevice, on_host
from .studio import TRAINING, small_run


def in_place(function, *arguments):
    assert all(isinstance(leaf, OnDevice) for leaf in tree_leaves(arguments) if torch.is_tensor(leaf))
    with _disable_current_modes():
        return tree_map_only(torch.Tensor, OnDevice, function(*on_host(arguments)))


def through_copies(function, *arguments):
    assert not any(leaf.is_cpu for leaf in arguments if torch.is_tensor(leaf))
    return to_device(function(*to_device(arguments, "cpu")), arguments[0].device)


@pytest.mark.slow
def test_fit_train_and_evaluate(tmp_path_factory, tmp_path, monkeypatch, gpu):
    studio, reference = small_run(tmp_path_factory)
    studio.evaluate(reference, steps=2)
    for stage in fitting, training, evaluation:
        monkeypatch.setattr(stage, "choose_device", lambda _: gpu.device)
    if not gpu.real:
        monkeypatch.setattr(Replays, "run", lambda self, key, work, tidy=None: work())
        for ours, theirs in (avatar_cpu, avatar_gpu), (train_cpu, train_gpu):
            for name in ours.__all__:
                monkeypatch.setattr(theirs, name, partial(in_place, getattr(ours, name)))
        for ours, theirs in (splats_cpu, splats_gpu), (triangles_cpu, triangles_gpu):
            monkeypatch.setattr(theirs, "draw", partial(through_copies, ours.draw))
    studio.fit(tmp_path, steps=4)
    studio.train(tmp_path, **TRAINING)
    studio.evaluate(tmp_path, steps=2)
    ours, theirs = (json.loads((out / "eval/metrics.json").read_text())["protocols"] for out in (tmp_path, reference))
    assert ours["fitted"]["mean"]["psnr"] == pytest.approx(theirs["fitted"]["mean"]["psnr"], abs=0.5)
