"""Driving videos: they go through the workflow as far as the fit, and the result is kept in the cache."""

import hashlib
import json
import os
import subprocess
import sys
from contextlib import redirect_stderr
from pathlib import Path
from typing import TypeGuard

from splatar.capture.layouts import VIDEO_SUFFIXES
from splatar.cli.messages import plain_errors
from splatar.cli.pipeline.cache import cache_folder
from splatar.cli.pipeline.folders import lock
from splatar.cli.pipeline.processes import die_with_parent
from splatar.cli.pipeline.subjects import Subject
from splatar.errors import SplatarError
from splatar.settings.layers import Layer, merge
from splatar.settings.root import Settings

# Every frame of a minute's video is followed, and none is held out. A run's times and person are its subjects'.
DRIVER_LAYER: Layer = {
    "frames": {"max_count": 1800, "max_side": 1280, "start": 0, "end": None},
    "split": {"test_frames": []},
    "screening": {"strict": False, "follow": None},
    "eval": {"frames": None},
}


def is_video(source: object) -> TypeGuard[str | Path]:
    return isinstance(source, str | Path) and Path(source).suffix.lower() in VIDEO_SUFFIXES and Path(source).is_file()


def driving_videos(settings: Settings) -> list[Path]:
    """Those that the workflow's animations name."""
    animations = [settings.animation, *settings.outputs.animations.values()] if settings.outputs.animations else []
    videos = sorted({Path(source) for each in animations for source in (each.motion, each.face) if is_video(source)})
    if videos and settings.landmarks.file:
        raise SplatarError(f"landmarks.file is of another video than {videos[0]}; play that with `splatar animate`.")
    return videos


def tracked(video: Path, layer: Layer, cores: int | None = None) -> Path:
    """The video's subject folder, brought up to date. `layer` holds the settings that the user changed."""
    video = video.resolve()
    results = cache_folder() / "drivers" / hashlib.sha256(os.fsencode(video)).hexdigest()[:16]
    request = json.dumps([str(video), str(results), merge([DRIVER_LAYER, layer]), cores])
    # Snakemake takes over its process's signals, streams and directory, so it gets one of its own.
    with lock(results / ".lock", wait=True):
        run = subprocess.run([sys.executable, "-P", "-m", __name__], input=request.encode(), stdout=subprocess.PIPE)
    if run.returncode:
        complaint = run.stdout.decode(errors="replace").strip().removeprefix("Error: ")
        raise SplatarError(complaint or f"The tracking of {video} was stopped.")
    return results / _name(video)


def _name(video: Path) -> str:
    return video.stem.lstrip(".") or "video"


def _track(video: str, results: str, layer: Layer, cores: int | None) -> int:
    from splatar.cli.launch import launch
    from splatar.cli.pipeline.plan import Plan

    return launch(Plan([Subject(_name(Path(video)), video, video, until="fit")], layer, Path(results)), cores=cores)


if __name__ == "__main__":
    die_with_parent()
    with redirect_stderr(sys.stdout), plain_errors():
        sys.exit(_track(*json.load(sys.stdin)))
