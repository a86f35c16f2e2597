"""Keeping a folder to one writer at a time."""

import fcntl
from pathlib import Path
from typing import IO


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
