"""Reading NumPy archives without pickle."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError

import numpy as np
from numpy.lib.npyio import NpzFile

from splatar.errors import SplatarError

_DAMAGE = (OSError, EOFError, KeyError, ValueError, TypeError, RuntimeError, TokenError, zipfile.BadZipFile, zlib.error)


@contextmanager
def open_archive(path: Path | str, kind: str) -> Iterator[NpzFile]:
    """Open an `.npz` file. A missing or ill-formed array, in the block too, becomes one sentence."""
    try:
        with np.load(path, allow_pickle=False) as file:
            yield file
    except FileNotFoundError:
        raise SplatarError(f"{path} does not exist.") from None
    except _DAMAGE as error:
        raise SplatarError(f"{path} is damaged, or is not a splatar {kind} file.") from error
