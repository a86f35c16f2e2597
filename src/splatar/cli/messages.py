"""How an error reaches the user."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from splatar.errors import SplatarError

_USERS_TO_FIX = {errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EROFS, errno.ENOTDIR, errno.ENAMETOOLONG}


def explain(error: BaseException) -> str | None:
    """One sentence, if the cause lies with the input or the machine. None means a fault of ours."""
    if isinstance(error, SplatarError):
        return str(error)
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
