"""The training stage writes a scene only when it trains one, and a killed run ends with the same files."""

import pytest

from splatar.scene.model import SCENE_FILE
from splatar.settings.scene import SceneSettings
from splatar.train import loop
from splatar.train.trainer import Trainer

from ..train import studio as studios

SCENE = SceneSettings(steps=48, max_splats=1000, max_side=64)


@pytest.mark.slow
def test_a_resumed_run_writes_the_same_scene_and_a_run_without_one_leaves_none(tmp_path_factory, tmp_path, monkeypatch):
    (studio, reference), train_avatar, step = studios.small_run(tmp_path_factory), studios.train_avatar, Trainer.step

    def train(out, scene=SCENE):
        monkeypatch.setattr(studios, "train_avatar", lambda **given: train_avatar(**given | {"scene": scene}))
        studio.train(out, reference / "fit", steps=5, alignments=0)

    def mortal_step(trainer, number):
        if number == 3:  # after the masks were cut again
            raise KeyboardInterrupt
        return step(trainer, number)

    whole, broken = tmp_path / "whole", tmp_path / "broken"
    train(whole)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "step", mortal_step)
        patch.setattr(loop, "CHECKPOINT_SECONDS", 0)
        train(broken)
    assert [file.name for file in broken.iterdir()] == ["checkpoint.safetensors"]
    train(broken)
    for name in SCENE_FILE, "avatar.safetensors":
        assert (broken / name).read_bytes() == (whole / name).read_bytes(), name

    train(whole, SceneSettings(enabled=False))
    assert not (whole / SCENE_FILE).exists()
