"""Writes that leave either the old content or the whole new content."""

import glob
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

_LEFTOVER = re.compile(r"\.(?P<stem>.+)\.(?P<role>partial|previous)-(?P<writer>\d+)(?P<suffix>\.[^.]*)?", re.DOTALL)


def _beside(path: Path, role: str) -> Path:
    # The suffix stays last, because writers choose their format by it.
    return path.with_name(f".{path.stem}.{role}-{os.getpid()}{path.suffix}")


def _is_abandoned(parts: re.Match[str]) -> bool:
    try:
        writer = psutil.Process(int(parts["writer"]))
        return writer.pid == os.getpid() or writer.status() == psutil.STATUS_ZOMBIE  # In a container, numbers repeat.
    except (psutil.NoSuchProcess, OverflowError):
        return True


def _clear(entry: Path, parts: re.Match[str]) -> None:
    target = entry.with_name(parts["stem"] + (parts["suffix"] or ""))
    if parts["role"] == "previous" and not target.exists():  # Its writer died between two renames.
        entry.rename(target)
    elif entry.is_dir() and not entry.is_symlink():
        shutil.rmtree(entry)
    else:
        entry.unlink(missing_ok=True)


def sweep(folder: Path, pattern: str = ".*") -> None:
    """Remove what killed writers left unfinished. No other machine may be writing what the pattern matches."""
    for entry in folder.glob(pattern):
        if (parts := _LEFTOVER.fullmatch(entry.name)) and _is_abandoned(parts):
            _clear(entry, parts)


def _prepare(path: Path) -> Path:
    """The temporary name for `path`, in a folder that is rid of earlier attempts at it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    for role in "partial", "previous":
        sweep(path.parent, f".{glob.escape(path.stem)}.{role}-*{glob.escape(path.suffix)}")
    return _beside(path, "partial")


@contextmanager
def atomic_files(*paths: Path) -> Iterator[list[Path]]:
    """Yield a temporary path for each. None of `paths` is replaced until all are written, without an error."""
    partials = list(map(_prepare, paths))
    try:
        yield partials
        for partial in partials:
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
        for partial, path in zip(partials, paths, strict=True):
            partial.replace(path)
    finally:
        for partial in partials:
            partial.unlink(missing_ok=True)


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` when the block ends without an error."""
    with atomic_files(path) as [partial]:
        yield partial


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield an empty temporary folder that replaces `path` when the block ends without an error."""
    partial, previous = _prepare(path), _beside(path, "previous")
    partial.mkdir()
    try:
        yield partial
        if path.exists():
            path.rename(previous)
        partial.rename(path)
    finally:
        if previous.exists() and not path.exists():
            previous.rename(path)
        shutil.rmtree(partial, ignore_errors=True)
        shutil.rmtree(previous, ignore_errors=True)


def write_text(path: Path, text: str) -> None:
    with atomic_file(path) as partial:
        partial.write_text(text, encoding="utf-8")
