"""How an error reaches the user."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from splatar.errors import SplatarError

_NO_SPACE = errno.ENOSPC, errno.EDQUOT
_USERS_TO_FIX = {errno.EACCES, errno.EROFS, errno.ENOTDIR, errno.ENAMETOOLONG, errno.EFBIG, errno.EIO}
_NEARLY_FULL = 1 << 30  # bytes


def says_no_space(text: str) -> bool:
    """ffmpeg, safetensors and Snakemake pass on the system's words, but not its number."""
    return any(os.strerror(number) in text for number in _NO_SPACE)


def no_space(folder: Path | None = None) -> str:
    """The sentence for a full disk. Few errors name their file, so by default it is about the fullest that we use."""
    if folder is None:
        import shutil
        import tempfile

        from splatar.settings.cache import cache_folder

        used = filter(Path.is_dir, [Path.cwd(), cache_folder(), Path(tempfile.gettempdir())])
        free, fullest = min(((shutil.disk_usage(one).free, one) for one in used), key=lambda pair: pair[0])
        folder = fullest if free < _NEARLY_FULL else None
    disk = f"the disk of {folder}" if folder else "the disk"
    return f"There is no space left on {disk}; free some, and run the same command again."


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Name the folder if its disk turns out to be full."""
    try:
        yield
    except OSError as error:
        if error.errno in _NO_SPACE:
            raise SplatarError(no_space(folder)) from error
        raise


def explain(error: BaseException) -> str | None:
    """One sentence, if the cause lies with the input or the machine. None means a fault of ours."""
    if isinstance(error, SplatarError):
        return str(error)
    if says_no_space(str(error)):
        return no_space()
    if isinstance(error, OSError) and error.errno in _USERS_TO_FIX:
        return f"Cannot use {error.filename or 'the disk'}: {os.strerror(error.errno)}."
    if isinstance(error, MemoryError):
        return "The memory ran out; try --preset preview."
    return None


def complain(sentence: str) -> None:
    print(f"Error: {sentence}", file=sys.stderr)


@contextmanager
def plain_errors() -> Iterator[None]:
    """Exit with one sentence and no traceback, if `explain` has one."""
    try:
        yield
    except Exception as error:
        if not (sentence := explain(error)):
            raise
        complain(sentence)
        sys.exit(1)
