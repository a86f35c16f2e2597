"""Files made once for all subjects and output folders, and kept in the user's cache."""

import zlib
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import IO

from splatar.body.files import missing_model_files, model_files
from splatar.cli.pipeline.digests import short_digest
from splatar.cli.pipeline.folders import lock
from splatar.cli.pipeline.sources import source_digest
from splatar.errors import SplatarError
from splatar.formats.atomic import sweep, write_text
from splatar.settings.body import BodySettings
from splatar.settings.cache import CACHE_VARIABLE, cache_folder

_ANNY = BodySettings()


def cache_lock(path: Path) -> IO[bytes]:
    """Wait for a lock in the cache, which lasts until the returned file is closed."""
    try:
        return lock(path, wait=True)
    except OSError as error:
        raise SplatarError(
            f"Cannot write to {cache_folder()} ({error.strerror}); set {CACHE_VARIABLE} to another folder."
        ) from error


def _checksum(path: Path) -> str:
    return f"{zlib.crc32(path.read_bytes()):08x}\n"


def _seal(path: Path) -> Path:
    return path.with_name(f"{path.name}.crc32")


def is_whole(path: Path) -> bool:
    """Whether a file of the cache is there, and still as it was made."""
    try:
        return _seal(path).read_bytes() == _checksum(path).encode()
    except FileNotFoundError:
        return False


def cached(path: Path, make: Callable[[Path], object]) -> Path:
    """Call `make(path)`, which must write atomically, unless `path` is whole. Concurrent callers wait for the first."""
    if not is_whole(path):
        with cache_lock(path.parent / ".lock"):
            if not is_whole(path):
                sweep(path.parent)
                make(path)
                write_text(_seal(path), _checksum(path))
    return path


def body_key(body: BodySettings = _ANNY) -> str:
    """It changes with the code of the bake, and with the files that it reads."""
    anny = f"anny-{version('anny')}-{source_digest('splatar.body.anny')}"
    if body.model == "anny":
        return anny
    files = [path.stat() for path in vars(model_files(body)).values() if path]
    facts = (anny, source_digest("splatar.body.smplx"), [(file.st_size, file.st_mtime_ns) for file in files])
    return f"smplx-{body.gender}-{short_digest(repr(facts))}"


def body_file(body: BodySettings = _ANNY) -> Path:
    return cache_folder() / "body" / body_key(body) / f"{body.model}.safetensors"


def baked_body(body: BodySettings = _ANNY) -> Path:
    def bake(out: Path) -> None:
        if body.model == "anny":
            from splatar.body.anny import bake_anny

            bake_anny(out=out)
        else:
            from splatar.body.smplx import bake_smplx

            bake_smplx(model_files(body), body.gender, anny=baked_body(), out=out)

    return cached(body_file(body), bake)


def smplx_if_there(body: BodySettings) -> Path | None:
    """The baked SMPL-X, whichever model the settings choose, if its files are there."""
    body = body.model_copy(update={"model": "smplx"})
    return None if missing_model_files(body) else baked_body(body)


def note_body(out: Path, body: BodySettings = _ANNY) -> None:
    """The `body` stage. Its rule owns only a note: Snakemake deletes outputs, and other runs may be using the model."""
    write_text(out, f"{baked_body(body)}\n")
