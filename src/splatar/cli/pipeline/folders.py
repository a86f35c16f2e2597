"""Keeping a folder to one writer at a time, and free of what killed writers left."""

import fcntl
import re
import shutil
from pathlib import Path
from typing import IO

# How splatar.formats.atomic names its temporary files and folders.
_LEFTOVER = re.compile(r"\..*\.(partial|previous)-\d+(\.\w+)?")


def lock(path: Path, *, wait: bool) -> IO[bytes]:
    """Lock `path` until the returned file is closed or this process dies. Raises BlockingIOError unless `wait`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("ab")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except OSError:
        file.close()
        raise
    return file


def sweep(folder: Path) -> None:
    """Remove unfinished atomic writes from a folder that the caller has locked."""
    for entry in folder.glob(".*"):
        if _LEFTOVER.fullmatch(entry.name):
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
