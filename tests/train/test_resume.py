"""A killed run goes on to the very same files, and only from its own checkpoint."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from splatar.formats.tensors import load_record
from splatar.train import loop
from splatar.train.checkpoint import _VERSION, Progress
from splatar.train.trainer import Trainer

from .studio import TRAINING, small_run

OUTPUTS = ("avatar.safetensors", "training.json")
STEPS = TRAINING["steps"]


def train(tmp_path_factory, out, killed_at=None, **settings):
    """Return the steps that were taken."""
    (studio, reference), taken, step = small_run(tmp_path_factory), [], Trainer.step

    def mortal_step(trainer, number):
        if number == killed_at:
            raise KeyboardInterrupt
        taken.append(number)
        return step(trainer, number)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Trainer, "step", mortal_step)
        if killed_at is None:
            studio.train(out, reference / "fit", **TRAINING | settings)
        else:
            patch.setattr(loop, "CHECKPOINT_SECONDS", 0)
            with pytest.raises(KeyboardInterrupt):
                studio.train(out, reference / "fit", **TRAINING | settings)
    return taken


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    """Made here, since other tests change the process's thread settings, on which the last bits depend."""
    out = tmp_path_factory.mktemp("unbroken")
    train(tmp_path_factory, out)
    return out


def assert_same(unbroken, out):
    for name in OUTPUTS:
        assert (out / name).read_bytes() == (unbroken / name).read_bytes(), name
    assert not (out / "checkpoint.safetensors").exists()


@pytest.fixture(scope="module")
def early_checkpoint(tmp_path_factory):
    out = tmp_path_factory.mktemp("killed")
    train(tmp_path_factory, out, killed_at=3)
    assert [file.name for file in out.iterdir()] == ["checkpoint.safetensors"]
    return out / "checkpoint.safetensors"


def test_a_run_killed_early_and_late_repeats_no_step_and_changes_no_byte(
    tmp_path_factory, tmp_path, early_checkpoint, unbroken
):
    shutil.copy(early_checkpoint, tmp_path)
    taken = train(tmp_path_factory, tmp_path, killed_at=STEPS - 5) + train(tmp_path_factory, tmp_path)
    assert taken == list(range(3, STEPS))
    assert_same(unbroken, tmp_path)


def test_a_checkpoint_that_is_cut_short_or_has_one_wrong_bit_is_never_resumed(tmp_path, early_checkpoint):
    saved, content = load_record(Progress, early_checkpoint, "checkpoint", _VERSION), early_checkpoint.read_bytes()
    start, file = replace(saved, step=0), tmp_path / "damaged"
    assert start.resumed(early_checkpoint).step == 3
    places = np.linspace(8 + int.from_bytes(content[:8], "little"), len(content) - 1, 6).astype(int)
    flipped = [content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :] for at in places]
    for damaged in b"", content[:-100], content.replace(b'step\\": 3', b'step\\": 2'), *flipped:
        file.write_bytes(damaged)
        assert start.resumed(file) is start


@pytest.mark.slow
def test_training_starts_afresh_after_a_damaged_checkpoint(tmp_path_factory, tmp_path, early_checkpoint, unbroken):
    (tmp_path / early_checkpoint.name).write_bytes(early_checkpoint.read_bytes()[:-100])
    assert train(tmp_path_factory, tmp_path) == list(range(STEPS))
    assert_same(unbroken, tmp_path)


def test_a_checkpoint_of_other_settings_is_ignored(tmp_path_factory, tmp_path, early_checkpoint):
    shutil.copy(early_checkpoint, tmp_path)
    assert train(tmp_path_factory, tmp_path, killed_at=4, seed=1) == [0, 1, 2, 3]


def test_a_checkpoint_of_other_frames_is_ignored(tmp_path_factory, tmp_path, early_checkpoint):
    shutil.copy(early_checkpoint, tmp_path)
    mask = small_run(tmp_path_factory)[0].folder / "000000.png"
    original = mask.read_bytes()
    try:
        shutil.copy(mask.with_stem("000030"), mask)
        assert train(tmp_path_factory, tmp_path, killed_at=4) == [0, 1, 2, 3]
    finally:
        mask.write_bytes(original)
