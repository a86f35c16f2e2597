"""A run's progress, so that a killed run goes on to the very same avatar."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from torch import Tensor

from splatar.errors import SplatarError
from splatar.formats.motion import Pose
from splatar.formats.tensors import load_record, save_record
from splatar.train.trainer import Trainer

_VERSION = 1


@dataclass(frozen=True)
class Progress:
    key: str  # see `run_key`
    step: int  # the next to take
    losses: Tensor  # (steps,)
    # What the current phase started from.
    template: Tensor
    joints: Tensor
    poses: Pose
    # What it has learnt since; empty at its start.
    state: dict[str, Tensor] = field(default_factory=dict)
    backdrop: dict[str, Tensor] = field(default_factory=dict)  # see `Backdrop.state`; empty without one

    def resumed(self, path: Path) -> "Progress":
        """The progress saved at `path`, unless that is missing, damaged or another run's."""
        try:
            saved = load_record(Progress, path, "checkpoint", _VERSION)
        except SplatarError:
            return self
        return saved if saved.key == self.key else self

    def save(self, trainer: Trainer, step: int, path: Path) -> None:
        save_record(replace(self, step=step, state=trainer.state_dict()), path, "checkpoint", _VERSION)

    def restore(self, trainer: Trainer) -> None:
        if self.state:
            trainer.load_state_dict(self.state)


def run_key(inputs: Iterable[Path], settings: str) -> str:
    """A digest of all that a run depends on: these files and folders, the settings, and splatar's own source."""
    digest = hashlib.blake2b(settings.encode())
    files = [file for path in inputs for file in (sorted(path.rglob("[!.]*")) if path.is_dir() else [path])]
    for file in [*filter(Path.is_file, files), *sorted(Path(__file__).parents[1].rglob("*.py"))]:
        digest.update(file.read_bytes())
    return digest.hexdigest()
