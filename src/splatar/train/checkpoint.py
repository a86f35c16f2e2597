"""A run's progress, so that a killed run goes on to the very same avatar."""

import hashlib
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from torch import Tensor

from splatar.avatar.correctives import Correctives
from splatar.errors import SplatarError
from splatar.formats.motion import Pose
from splatar.formats.tensors import flattened, load_record, save_record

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
    correctives: Correctives | None = None
    # What it has learnt since; empty at its start.
    state: dict[str, Tensor] = field(default_factory=dict)
    backdrop: dict[str, Tensor] = field(default_factory=dict)  # see `Backdrop.state`; empty without one
    undone: tuple[int, ...] = ()  # the steps that were taken back, because they left a NaN
    checksum: int = 0  # of the rest, in the file

    def resumed(self, path: Path) -> "Progress":
        """The progress saved at `path`, unless that is missing, damaged or another run's."""
        try:
            saved = load_record(Progress, path, "checkpoint", _VERSION)
        except SplatarError:
            return self
        return saved if (saved.key, saved.checksum) == (self.key, saved._checksum()) else self

    def save(self, path: Path) -> None:
        save_record(replace(self, checksum=self._checksum()), path, "checkpoint", _VERSION)

    def _checksum(self) -> int:
        tensors = {name: value for name, value in flattened(self) if isinstance(value, Tensor)}
        checksum = zlib.crc32(repr((self.step, self.undone)).encode())
        for name, values in sorted(tensors.items()):
            checksum = zlib.crc32(f"{name}{values.shape}{values.dtype}".encode(), checksum)
            checksum = zlib.crc32(values.contiguous().numpy(force=True).data, checksum)
        return checksum


def run_key(inputs: Iterable[Path], settings: str) -> str:
    """A digest of all that a run depends on: these files and folders, the settings, and splatar's own source."""
    digest = hashlib.blake2b(settings.encode())
    files = [file for path in inputs for file in (sorted(path.rglob("[!.]*")) if path.is_dir() else [path])]
    for file in [*filter(Path.is_file, files), *sorted(Path(__file__).parents[1].rglob("*.py"))]:
        digest.update(file.read_bytes())
    return digest.hexdigest()
