"""A folder for one process's temporary files, which the next process removes if that one was killed."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from splatar.cli.pipeline.folders import lock

_PREFIX = "splatar-scratch-"


def sweep_scratch(root: Path) -> None:
    for files in root.glob(f"{_PREFIX}*/files"):  # made only once the lock is held
        with suppress(OSError), lock(files.with_name("lock"), wait=False):
            shutil.rmtree(files.parent)


@contextmanager
def scratch() -> Iterator[Path]:
    """Within the block, `tempfile` makes its files in the folder that this yields."""
    root = tempfile.gettempdir()
    sweep_scratch(Path(root))
    with (
        tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as folder,
        lock(Path(folder, "lock"), wait=True),
    ):
        (files := Path(folder, "files")).mkdir()
        tempfile.tempdir = str(files)
        try:
            yield files
        finally:
            tempfile.tempdir = root
