"""Files made once for all subjects and output folders, and kept in the user's cache."""

import os
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from platformdirs import user_cache_path

from splatar.cli.pipeline.folders import lock, sweep
from splatar.cli.pipeline.sources import source_digest
from splatar.errors import SplatarError
from splatar.formats.atomic import write_text

CACHE_VARIABLE = "SPLATAR_CACHE"


def cache_folder() -> Path:
    return Path(os.environ.get(CACHE_VARIABLE) or user_cache_path("splatar")).expanduser().absolute()


def cached(path: Path, make: Callable[[Path], object]) -> Path:
    """Call `make(path)`, which must write atomically, unless `path` exists. Concurrent callers wait for the first."""
    if not path.exists():
        try:
            held = lock(path.parent / ".lock", wait=True)
        except OSError as error:
            raise SplatarError(
                f"Cannot write to {cache_folder()} ({error.strerror}); set {CACHE_VARIABLE} to another folder."
            ) from error
        with held:
            if not path.exists():
                sweep(path.parent)
                make(path)
    return path


def body_key() -> str:
    return f"anny-{version('anny')}-{source_digest('splatar.body.anny')}"


def body_file() -> Path:
    return cache_folder() / "body" / body_key() / "anny.safetensors"


def baked_body() -> Path:
    def bake(out: Path) -> None:
        from splatar.body.anny import bake_anny

        bake_anny(out=out)

    return cached(body_file(), bake)


def note_body(out: Path) -> None:
    """The `body` stage. Its rule owns only a note: Snakemake deletes outputs, and other runs may be using the model."""
    write_text(out, f"{baked_body()}\n")
