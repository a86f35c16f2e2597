"""From what the user names to subjects: one name and one video or folder each."""

import os
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from splatar.capture.layouts import VIDEO_SUFFIXES, files_in, recognise, supplies, video_of, visible
from splatar.cli.pipeline.sheets import SHEET_SUFFIXES, Row, read_sheet
from splatar.errors import SplatarError
from splatar.settings.layers import Layer

SUMMARY_CSV, SUMMARY_HTML = "summary.csv", "summary.html"
_RESERVED = ("", ".", "..", ".snakemake", SUMMARY_CSV, SUMMARY_HTML)


@dataclass(frozen=True)
class Subject:
    name: str
    source: str  # the absolute path of a video, or of a folder in one of the layouts
    origin: str  # what lent the name: the video, or its folder
    layer: Layer = field(default_factory=dict)  # its own settings, which lie over the run's
    until: str | None = None  # the last stage to run, if no avatar is wanted


def _from_video(video: Path) -> Subject:
    return Subject(video.stem, str(video.absolute()), os.path.realpath(video))


def _from_folder(folder: Path) -> Subject:
    video = video_of(folder) if recognise(folder) == "video" else None
    source = video if video and not supplies(folder) else folder
    name = folder.resolve().name if folder.name in ("", "..") else folder.name
    return Subject(name, str(source.absolute()), os.path.realpath(folder))


def _subject_folders(folder: Path) -> list[Path]:
    return [entry for entry in visible(folder) if entry.is_dir() and recognise(entry)]


def subjects_in(folder: Path) -> list[Subject]:
    """One subject for each subfolder in one of the layouts, and for each video lying beside them."""
    videos = files_in(folder, VIDEO_SUFFIXES)
    return distinct([*map(_from_folder, _subject_folders(folder)), *map(_from_video, videos)])


def _at(path: Path) -> list[Subject]:
    if path.is_file():
        return [_from_video(path)]
    if not path.is_dir():
        raise SplatarError(f"There is no file or folder {path}.")
    layout = recognise(path)
    # Pictures that lie beside subjects' folders are not a subject.
    if layout and (layout != "images" or all(recognise(inner) == "images" for inner in _subject_folders(path))):
        return [_from_folder(path)]
    if not (inside := subjects_in(path)):
        raise SplatarError(
            f"There is no video, set of images or dataset in {path}, nor in a folder directly inside it."
        )
    return inside


def find_subjects(inputs: Iterable[Path]) -> list[Subject]:
    """Each input is a video, a subject's folder, a folder of subjects or a sample sheet. One error lists all faults."""
    subjects, faults = [], []
    for path in inputs:
        rows = read_sheet(path) if path.suffix.lower() in SHEET_SUFFIXES and path.is_file() else None
        for place, source, name, layer in rows or [Row("", path, "", {})]:
            try:
                found = _at(source)
                if name and len(found) > 1:
                    raise SplatarError(f"{source} holds {len(found)} subjects, which cannot all be called {name!r}.")
                subjects += [replace(subject, name=name or subject.name, layer=layer) for subject in found]
            except SplatarError as error:
                faults.append(f"{place}: {error}" if place else str(error))
    if faults:
        raise SplatarError("\n  ".join([f"{len(faults)} inputs cannot be used:", *faults] if faults[1:] else faults))
    return distinct(subjects)


def distinct(subjects: Iterable[Subject]) -> list[Subject]:
    """Drop repeats, and refuse different subjects whose results would land in one folder."""
    by_name: dict[str, Subject] = {}
    for subject in subjects:
        if subject.name.lower() in _RESERVED or {"/", "\0"} & set(subject.name):
            raise SplatarError(f"{subject.name!r} cannot name the folder for the results of {subject.origin}.")
        # Some file systems ignore case, and how an accent is encoded.
        first = by_name.setdefault(unicodedata.normalize("NFC", subject.name).casefold(), subject)
        if os.path.realpath(first.source) != os.path.realpath(subject.source):
            raise SplatarError(
                f"{first.source} and {subject.source} would both be called {subject.name!r}; rename one of them."
            )
        if first.layer != subject.layer:
            raise SplatarError(f"{subject.name!r} is listed twice with different settings; give each row its own name.")
    return list(by_name.values())
