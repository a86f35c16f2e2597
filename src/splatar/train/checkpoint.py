"""Saving a run's state, so that a killed run goes on to the very same avatar."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from torch import Tensor

from splatar.errors import SplatarError
from splatar.formats.tensors import load_record, save_record
from splatar.train.trainer import Trainer

_VERSION = 1


@dataclass(frozen=True)
class _Checkpoint:
    key: str
    step: int  # the next to take
    state: dict[str, Tensor]
    adam: dict[str, Tensor]


def run_key(inputs: Iterable[Path], settings: str) -> str:
    """A digest of all that a run depends on: these files and folders, the settings, and splatar's own source."""
    digest = hashlib.blake2b(settings.encode())
    files = [file for path in inputs for file in (sorted(path.glob("[!.]*")) if path.is_dir() else [path])]
    for file in [*files, *sorted(Path(__file__).parents[1].rglob("*.py"))]:
        digest.update(file.read_bytes())
    return digest.hexdigest()


def save_checkpoint(trainer: Trainer, step: int, key: str, path: Path) -> None:
    states = trainer.adam.state_dict()["state"]
    adam = {f"{index}.{name}": value for index, state in states.items() for name, value in state.items()}
    save_record(_Checkpoint(key, step, trainer.state_dict(), adam), path, "checkpoint", _VERSION)


def resume(trainer: Trainer, key: str, path: Path) -> int:
    """Load this run's checkpoint and return its next step; 0 if it is missing, damaged or another run's."""
    try:
        checkpoint = load_record(_Checkpoint, path, "checkpoint", _VERSION)
    except SplatarError:
        return 0
    if checkpoint.key != key:
        return 0
    trainer.load_state_dict(checkpoint.state)
    states: dict[int, dict[str, Tensor]] = {}
    for entry, value in checkpoint.adam.items():
        index, name = entry.split(".")
        states.setdefault(int(index), {})[name] = value
    trainer.adam.load_state_dict(trainer.adam.state_dict() | {"state": states})
    return checkpoint.step
