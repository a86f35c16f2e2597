"""From what the user names to subjects: one name and one video each."""

import os
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from splatar.errors import SplatarError
from splatar.settings.layers import Layer

VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv", ".flv"),
    *(".mpg", ".mpeg", ".mts", ".m2ts", ".ts", ".3gp", ".ogv", ".mxf", ".gif"),
}


@dataclass(frozen=True)
class Subject:
    name: str
    video: str  # an absolute path
    origin: str  # what lent the name: the video, or its folder
    layer: Layer = field(default_factory=dict)  # its own settings, which lie over the run's
    until: str | None = None  # the last stage to run, if no avatar is wanted


def _visible(folder: Path) -> list[Path]:
    try:
        return sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    except OSError as error:
        raise SplatarError(f"Cannot read {folder}: {error.strerror}.") from error


def _videos(folder: Path) -> list[Path]:
    return [entry for entry in _visible(folder) if entry.suffix.lower() in VIDEO_SUFFIXES and not entry.is_dir()]


def _from_video(video: Path) -> Subject:
    return Subject(video.stem, str(video.absolute()), os.path.realpath(video))


def _from_folder(folder: Path) -> Subject:
    video, *others = _videos(folder)
    if others:
        raise SplatarError(
            f"{folder} holds more than one video ({video.name}, {others[0].name}{', ...' if others[1:] else ''}); "
            "give each its own folder, or name the videos themselves."
        )
    name = folder.resolve().name if folder.name in ("", "..") else folder.name
    return Subject(name, str(video.absolute()), os.path.realpath(folder))


def subjects_in(folder: Path) -> list[Subject]:
    """One subject for each subfolder with a video in it, and for each video lying beside them."""
    folders = [entry for entry in _visible(folder) if entry.is_dir() and _videos(entry)]
    return distinct([*map(_from_folder, folders), *map(_from_video, _videos(folder))])


def find_subjects(inputs: Iterable[Path]) -> list[Subject]:
    """Each input is a video, a subject's folder or a folder of subjects."""
    subjects = []
    for path in inputs:
        if path.is_file():
            subjects.append(_from_video(path))
        elif not path.is_dir():
            raise SplatarError(f"There is no file or folder {path}.")
        elif _videos(path):
            subjects.append(_from_folder(path))
        elif inside := subjects_in(path):
            subjects += inside
        else:
            raise SplatarError(f"There is no video in {path}, nor in a folder directly inside it.")
    return distinct(subjects)


def distinct(subjects: Iterable[Subject]) -> list[Subject]:
    """Drop repeats, and refuse different videos whose results would land in one folder."""
    by_name: dict[str, Subject] = {}
    for subject in subjects:
        if subject.name in ("", ".", "..", ".snakemake"):
            raise SplatarError(f"{subject.origin} cannot name a folder of results; rename it.")
        # Some file systems ignore case, and how an accent is encoded.
        first = by_name.setdefault(unicodedata.normalize("NFC", subject.name).casefold(), subject)
        if os.path.realpath(first.video) != os.path.realpath(subject.video):
            raise SplatarError(
                f"{first.video} and {subject.video} would both be called {subject.name!r}; rename one of them."
            )
    return list(by_name.values())
