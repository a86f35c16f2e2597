"""Reading NumPy archives without pickle, and without believing their sizes."""

import lzma
import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np
from numpy.lib.npyio import NpzFile

from splatar.errors import SplatarError

MAX_BYTES = 2**30  # of a file's content, unpacked
# What NumPy raises for a damaged array.
DAMAGE = (OSError, EOFError, LookupError, ValueError, TypeError, RuntimeError, OverflowError, SyntaxError, TokenError)


def check_bytes(path: Path | str, size: int) -> None:
    if size > MAX_BYTES:
        raise SplatarError(f"{path} holds more than {MAX_BYTES >> 30} GB; cut out the part that you need.")


def read_array_header(file: IO[bytes], size: int) -> np.dtype:
    """Of a `.npy` stream of `size` bytes. NumPy would set aside whatever memory the header asks for."""
    old = np.lib.format.read_magic(file) == (1, 0)
    shape, _, kind = (np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0)(file)
    if kind.kind == "c" or (not kind.hasobject and math.prod(shape) * max(kind.itemsize, 1) > size):
        raise ValueError("complex numbers, or more values than the file holds")
    return kind


@contextmanager
def open_archive(path: Path | str, kind: str) -> Iterator[NpzFile]:
    """Open an `.npz` file. A missing or ill-formed array, in the block too, becomes one sentence."""
    try:
        with Path(path).open("rb") as stream, NpzFile(stream, allow_pickle=False) as file:
            assert file.zip is not None
            check_bytes(path, sum(member.file_size for member in file.zip.infolist()))
            for member in (member for member in file.zip.infolist() if member.filename.endswith(".npy")):
                with file.zip.open(member) as array:
                    read_array_header(array, member.file_size)
            yield file
    except FileNotFoundError:
        raise SplatarError(f"{path} does not exist.") from None
    except (*DAMAGE, zipfile.BadZipFile, zlib.error, lzma.LZMAError) as error:
        raise SplatarError(f"{path} is damaged, or is not a splatar {kind} file.") from error
