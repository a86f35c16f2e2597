"""A step that leaves a NaN is left out, whenever it is noticed, and no avatar with a NaN is saved."""

import math

import pytest
import torch

from splatar.avatar.model import Avatar
from splatar.errors import SplatarError
from splatar.settings.scene import SceneSettings
from splatar.train import loop
from splatar.train.backdrop import Backdrop
from splatar.train.trainer import Trainer

from . import studio as studios

STEP, SCENE_STEP = Trainer.step, Backdrop._step
POISONS = {
    "loss": lambda trainer: trainer._loss.fill_(math.nan),
    "one splat": lambda trainer: trainer.learner.field.rows.data[7].fill_(math.nan),  # which the loss never shows
    "every splat": lambda trainer: trainer.learner.field.rows.data.fill_(math.inf),
    "poses": lambda trainer: trainer.rotations.fill_(math.nan),
}


@pytest.fixture
def train(tmp_path_factory, tmp_path, monkeypatch):
    studio, reference = studios.small_run(tmp_path_factory)

    def run(name, poisoned=(), poison="loss", skipped=(), killed_at=None, steps=5, alignments=0):
        def step(trainer, number):
            if number == killed_at:
                raise KeyboardInterrupt
            if number not in skipped:
                STEP(trainer, number)
            if number in poisoned:
                POISONS[poison](trainer)
            return trainer._loss.clone()

        monkeypatch.setattr(Trainer, "step", step)
        monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", math.inf if killed_at is None else 0)
        studio.train(tmp_path / name, reference / "fit", steps=steps, alignments=alignments)
        return (tmp_path / name / "avatar.safetensors").read_bytes()

    return run


def test_a_hidden_nan_gives_the_avatar_of_a_run_that_never_took_that_step(train, capsys):
    assert train("poisoned", [3], "one splat") == train("skipped", skipped=[3])
    said = capsys.readouterr().err
    assert "Training on cpu" in said and "left out 1 of its steps, from step 3" in said


@pytest.mark.slow
def test_so_does_any_other_even_if_the_run_is_killed(train):
    settings = {"steps": 14, "alignments": 4}
    expected = train("skipped", skipped=[2, 8, 13], **settings)
    for poison in "loss", "every splat", "poses":
        assert train(poison, [2, 8, 13], poison, **settings) == expected
    with pytest.raises(KeyboardInterrupt):
        train("killed", [2, 8, 13], killed_at=10, **settings)
    assert train("killed", [2, 8, 13], **settings) == expected


@pytest.mark.slow
def test_a_nan_in_the_background_is_left_out_too(train, tmp_path, monkeypatch, capsys):
    def scene_step(backdrop, number):
        SCENE_STEP(backdrop, number)
        if number == 8:
            next(iter(backdrop.field.rows.values())).data[0] = math.nan

    train_avatar, scene = studios.train_avatar, SceneSettings(steps=40, max_splats=5000)
    monkeypatch.setattr(studios, "train_avatar", lambda **given: train_avatar(**given | {"scene": scene}))
    monkeypatch.setattr(Backdrop, "_step", scene_step)
    train("out")
    assert "left out 1 of its steps" in capsys.readouterr().err
    assert torch.isfinite(Avatar.load(tmp_path / "out" / "avatar.safetensors").rows).all()


@pytest.mark.slow
def test_a_run_that_cannot_recover_says_so_and_writes_nothing(train, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_MOST_UNDONE_IN_A_ROW", 3)
    with pytest.raises(SplatarError, match="3 steps from step 1 on gave NaN"):
        train("out", range(1, 20), steps=20)
    assert not list(tmp_path.rglob("*.*"))
