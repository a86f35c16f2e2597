"""The demo's subject: a generated video, made once and kept in the cache."""

import subprocess
import sys
from pathlib import Path

from splatar.cli.pipeline.cache import baked_body, body_key, cache_folder, cached
from splatar.cli.pipeline.execute import load_function
from splatar.cli.pipeline.sources import source_digest
from splatar.cli.pipeline.subjects import Subject

_MODULE = "splatar.demo.video"


def _video_file(options: dict[str, bool]) -> Path:
    name = "-".join(["demo", *filter(options.get, options)]) + ".mp4"
    return cache_folder() / "demo" / f"{body_key()}-{source_digest(_MODULE)}" / name


def cache_video(threads: int, **options: bool) -> None:
    def film(out: Path) -> None:
        make_demo_video = load_function(_MODULE, "make_demo_video", threads)
        from splatar.body.model import BodyModel

        make_demo_video(body=BodyModel.load(baked_body()), out=out, **options)

    cached(_video_file(options), film)


def demo_subject(threads: int, **options: bool) -> Subject:
    video = _video_file(options)
    if not video.exists():
        print(f"[demo] video: Film a generated person, into {video}.", file=sys.stderr)
        # In a process of its own, whose memory is free again when the stages start.
        command = [sys.executable, "-P", "-m", "splatar", "demo-video", f"--cores={threads}"]
        if status := subprocess.call([*command, *(f"--{name}" for name in filter(options.get, options))]):
            sys.exit(status)
    return Subject(video.stem, str(video), origin="the demo video")
