"""Checks on a subject's input before any stage starts, and the record of which input a folder was made from."""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

from splatar.capture.layouts import RIG_LAYOUTS, recognise, source_files, video_of, visible
from splatar.cli.pipeline.subjects import Subject
from splatar.errors import SplatarError
from splatar.formats.atomic import write_text
from splatar.settings.sections import FrameSettings, SplitSettings

_RECORD = ".input.json"  # not in work/, which people delete


@dataclass(frozen=True)
class InputRecord:
    origin: str
    stat: str  # while this stays the same, the input is not read again
    sha256: str

    def save(self, results: Path) -> None:
        write_text(results / _RECORD, json.dumps(asdict(self), indent=1) + "\n")


def _recorded(results: Path) -> InputRecord | None:
    with suppress(OSError, ValueError, TypeError):
        return InputRecord(**json.loads((results / _RECORD).read_bytes()))
    return None


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _digest(lines: list[str]) -> str:
    return hashlib.sha256(os.fsencode("\n".join(lines))).hexdigest()


def identify(subject: Subject, results: Path) -> InputRecord:
    """Identify the input by its content, and refuse it if `results` holds the avatar of another."""
    source, before = Path(subject.source), _recorded(results)
    try:
        files = {str(path.relative_to(source)): path for path in source_files(source)}
        states = {name: path.stat() for name, path in files.items()}
        stat = _digest([f"{n}:{s.st_ino}:{s.st_size}:{s.st_mtime_ns}:{s.st_ctime_ns}" for n, s in states.items()])
        if before and before.stat == stat:
            sha256 = before.sha256
        else:
            sha256 = _digest([f"{name}:{file_digest(path)}" for name, path in files.items()])
    except OSError as error:
        raise SplatarError(f"Cannot read {error.filename or source}: {error.strerror}.") from error
    if source.resolve().is_relative_to(results.resolve()):
        raise SplatarError(f"{source} lies in {results}, where its results would go; choose another --out.")
    if not before and results.is_dir() and visible(results) and not (results / "benchmarks" / "frames.tsv").exists():
        raise SplatarError(f"{results} holds files that are not splatar's results; move it, or choose another --out.")
    another = before and before.origin != subject.origin and before.sha256 != sha256
    if before and another and (results / "avatar.safetensors").exists():
        raise SplatarError(
            f"{results} holds the avatar of {before.origin}, not of {subject.origin}; "
            "rename the new input, choose another --out, or delete that folder."
        )
    return InputRecord(subject.origin, stat, sha256)


def check_spares_input(results: Path, out: Path) -> None:
    """Refuse an output that would replace the video or the photos that the avatar in `results` was made from."""
    if out.exists() and (record := _recorded(results)):
        target = out.resolve()
        if any(path.resolve().is_relative_to(target) for path in source_files(Path(record.origin))):
            raise SplatarError(f"Writing {out} would replace what this avatar was made from; choose another output.")


def _frames(source: Path, frames: FrameSettings, split: SplitSettings, *, surely: bool) -> tuple[int, list[int]]:
    """How many frames there are, and which are held out."""
    if recognise(source) == "video":
        from splatar.capture.probe import probe_video
        from splatar.capture.splits import chosen_frames, held_out_frames

        seconds = probe_video(video_of(source), count_by_decoding=surely).seconds
        return len(seconds), held_out_frames(len(seconds), split, chosen_frames(source, seconds, frames))
    if recognise(source) in RIG_LAYOUTS:
        from splatar.capture.rig.ingest import open_rig
        from splatar.capture.rig.timeline import Timeline

        timeline = Timeline.of(open_rig(source), count_by_decoding=surely)
        return timeline.frame_count, timeline.split(frames, split)[1]
    from splatar.capture.datasets import open_dataset

    shots = open_dataset(source).split(frames, split)
    return shots[-1].frame + 1, [shot.frame for shot in shots if shot.held_out]


@cache
def check_scored_frames(source: Path, frames: FrameSettings, split: SplitSettings, scored: tuple[int, ...]) -> None:
    """Refuse `eval.frames` that this input does not hold out, which would otherwise show only after training."""
    for surely in (False, True):  # The quick count is nearly always right; a refusal must be sure.
        try:
            count, held_out = _frames(source, frames, split, surely=surely)
        except SplatarError:
            return  # The frames stage says so, without stopping the other subjects.
        if not (missing := sorted(set(scored).difference(held_out))):
            return
    reason = f"ends at frame {count - 1}" if missing[0] >= count else "does not hold it out; set split.test_frames"
    raise SplatarError(f"Frame {missing[0]} is in eval.frames, but {source.name} {reason}.")
