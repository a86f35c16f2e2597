"""Checks on a subject's video before any stage starts, and the record of which video a folder was made from."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

from splatar.cli.pipeline.subjects import Subject
from splatar.errors import SplatarError
from splatar.formats.atomic import write_text
from splatar.settings.sections import SplitSettings

_RECORD = Path("work", "video.json")


@dataclass(frozen=True)
class VideoRecord:
    origin: str
    stat: str  # while this stays the same, the video is not read again
    sha256: str

    def save(self, results: Path) -> None:
        write_text(results / _RECORD, json.dumps(asdict(self), indent=1) + "\n")


def _recorded(results: Path) -> VideoRecord | None:
    with suppress(OSError, ValueError, TypeError):
        return VideoRecord(**json.loads((results / _RECORD).read_bytes()))
    return None


def identify(subject: Subject, results: Path) -> VideoRecord:
    """Identify the video by its content, and refuse it if `results` holds the avatar of another input."""
    video, before = Path(subject.video), _recorded(results)
    try:
        status = video.stat()
        stat = f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
        if before and before.stat == stat:
            sha256 = before.sha256
        else:
            with video.open("rb") as file:
                sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise SplatarError(f"Cannot read {video}: {error.strerror}.") from error
    if video.resolve().is_relative_to(results.resolve()):
        raise SplatarError(f"{video} lies in {results}, where its results would go; choose another --out.")
    another = before and before.origin != subject.origin and before.sha256 != sha256
    if before and another and (results / "avatar.safetensors").exists():
        raise SplatarError(
            f"{results} holds the avatar of {before.origin}, not of {subject.origin}; "
            "rename the new input, choose another --out, or delete that folder."
        )
    return VideoRecord(subject.origin, stat, sha256)


@cache
def check_scored_frames(video: Path, split: SplitSettings, scored: tuple[int, ...]) -> None:
    """Refuse `eval.frames` that this video does not hold out, which would otherwise show only after training."""
    from splatar.capture.probe import probe_video
    from splatar.capture.splits import held_out_frames

    for count_by_decoding in (False, True):  # The quick count is nearly always right; a refusal must be sure.
        try:
            count = probe_video(video, count_by_decoding).frame_count
            missing = sorted(set(scored).difference(held_out_frames(count, split)))
        except SplatarError:
            return  # The frames stage says so, without stopping the other subjects.
        if not missing:
            return
    reason = f"ends at frame {count - 1}" if missing[0] >= count else "does not hold it out; set split.test_frames"
    raise SplatarError(f"Frame {missing[0]} is in eval.frames, but {video.name} {reason}.")
