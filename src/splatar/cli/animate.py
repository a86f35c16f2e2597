"""`splatar animate`."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from splatar.cli.caricature_options import Caricature, Regions, Shapes, shape_weights, slider_settings
from splatar.cli.options import Config, Cores, Overrides
from splatar.errors import SplatarError

_MOTION = "A .bvh, .npz or .csv file, a folder, a video, or one of turntable, wave, expressions and own."
_CAMERA = "auto, fixed, orbit, filmed (the driving video's own), or a cameras.json.  [default: auto]"

Face = Annotated[str | None, Option(metavar="MOTION", help="Take the face from this video or file.")]
Up = Annotated[str | None, Option(metavar="AXIS", help="The motion file's up axis, such as z or -y.  [default: found]")]


def animate(
    avatar: Annotated[Path, Argument(metavar="AVATAR", help="An avatar.safetensors.")],
    motion: Annotated[str, Argument(metavar="MOTION", help=_MOTION)],
    out: Annotated[Path, Option(metavar="FILE|FOLDER", help="A .mp4, .mov, .webm or .mkv file, or a folder for PNGs.")],
    face: Face = None,
    side_by_side: Annotated[bool, Option("--side-by-side", help="Show the driving video beside the avatar.")] = False,
    size: Annotated[str | None, Option(metavar="WxH", help="In pixels.  [default: 1024x1024]")] = None,
    background: Annotated[
        str | None, Option(metavar="COLOUR", help="A CSS colour, transparent, or scene.  [default: white]")
    ] = None,
    camera: Annotated[str | None, Option(metavar="KIND|FILE", help=_CAMERA)] = None,
    framing: Annotated[str | None, Option(metavar="PART", help="body, upper or face.  [default: what moves]")] = None,
    azimuth: Annotated[float | None, Option(metavar="DEGREES", help="Go round to the person's left.")] = None,
    elevation: Annotated[float | None, Option(metavar="DEGREES", help="Look down from above.")] = None,
    fps: Annotated[float | None, Option(metavar="N", help="Frames a second.  [default: the motion's]")] = None,
    speed: Annotated[float | None, Option(metavar="FACTOR", help="Above 1 is faster.  [default: 1]")] = None,
    up: Up = None,
    caricature: Caricature = None,
    regions: Regions = None,
    shapes: Shapes = None,
    config: Config = None,
    overrides: Overrides = None,
    cores: Cores = None,
) -> None:
    """Make a video of an avatar in motion.

    A driving video is tracked first, once, which takes about as long as the stages before `train`. The settings say
    how, and `--set device=cpu` keeps the work off a GPU. A strength may change over the motion, as in
    `--caricature 0:1:0`.
    """
    from splatar.cli.pipeline.execute import available_cores, load_function
    from splatar.settings.load import gather

    if size and not (sides := re.fullmatch(r"(\d+)(?:[xX×](\d+))?", size)):
        raise SplatarError(f"--size takes WIDTHxHEIGHT, such as 720x1280, not {size!r}.")
    options = {
        "size": (int(sides[1]), int(sides[2] or sides[1])) if size and sides else None,
        "side_by_side": side_by_side or None,
        **{"background": background, "camera": camera, "framing": framing, "azimuth": azimuth, "elevation": elevation},
        **{"fps": fps, "speed": speed, "up": up},
    }
    given = {name: value for name, value in options.items() if value is not None} | slider_settings(caricature, regions)
    weights, settings = shape_weights(shapes), gather(None, config, overrides or ())
    function = load_function("splatar.cli.driving", "animate", min(cores or available_cores(), available_cores()))
    count = function(avatar, motion, out, face=face, shapes=weights, settings=settings, cores=cores, **given)
    print(f"Wrote {out} ({count} frames).")
