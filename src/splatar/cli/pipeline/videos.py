"""Which video a folder of results was made from."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from splatar.cli.pipeline.subjects import Subject
from splatar.errors import SplatarError
from splatar.formats.atomic import write_text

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
