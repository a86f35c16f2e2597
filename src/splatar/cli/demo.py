"""The demo's subject: a generated video, made once and kept in the cache."""

import subprocess
import sys
from pathlib import Path

from splatar.capture.rig.folders import CALIBRATION_FILE
from splatar.cli.pipeline.cache import baked_body, body_key, cached, is_whole
from splatar.cli.pipeline.execute import load_function
from splatar.cli.pipeline.sources import source_digest
from splatar.cli.pipeline.subjects import Subject
from splatar.errors import SplatarError
from splatar.settings.cache import cache_folder

_MODULE, _RIG_MODULE = "splatar.demo.video", "splatar.demo.rig"


def _video_file(options: dict[str, bool]) -> Path:
    """For a rig, the file of its folder that is written last."""
    name = "-".join(["demo", *filter(options.get, options)]).replace("_", "-")
    module, file = (_RIG_MODULE, f"{name}/{CALIBRATION_FILE}") if options["multi_view"] else (_MODULE, f"{name}.mp4")
    return cache_folder() / "demo" / f"{body_key()}-{source_digest(module)}" / file


def cache_video(threads: int, **options: bool) -> None:
    def film(out: Path) -> None:
        rig = options["multi_view"]
        make = load_function(*((_RIG_MODULE, "make_demo_rig") if rig else (_MODULE, "make_demo_video")), threads)
        from splatar.body.model import BodyModel

        arguments = {"folder": out.parent} if rig else {"out": out, "moving": options["moving"]}
        make(body=BodyModel.load(baked_body()), skirt=options["skirt"], **arguments)

    cached(_video_file(options), film)


def demo_subject(threads: int, **options: bool) -> Subject:
    if options["multi_view"] and options["moving"]:
        raise SplatarError("The cameras of --multi-view are fixed; leave out --moving.")
    video = _video_file(options)
    source = video.parent if options["multi_view"] else video
    if not is_whole(video):
        print(f"[demo] video: Film a generated person, into {source}.", file=sys.stderr)
        # In a process of its own, whose memory is free again when the stages start.
        command = [sys.executable, "-P", "-m", "splatar", "demo-video", f"--cores={threads}"]
        if status := subprocess.call(
            [*command, *(f"--{name.replace('_', '-')}" for name in filter(options.get, options))]
        ):
            sys.exit(status)
    return Subject(source.stem, str(source), origin="the demo video")
