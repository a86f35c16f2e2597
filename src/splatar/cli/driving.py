"""`splatar.load_motion` and `splatar.animate`, which the commands and the workflow use too."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import Tensor

from splatar.avatar.model import Avatar
from splatar.avatar.player import Shapes
from splatar.body.model import BodyModel
from splatar.cli.drivers import is_video, tracked
from splatar.cli.pipeline.cache import smplx_if_there
from splatar.cli.pipeline.inputs import check_spares_input
from splatar.errors import SplatarError
from splatar.fit.summary import MOTION_FILE
from splatar.formats.motion import Motion
from splatar.formats.shapes import CARICATURE
from splatar.formats.video import check_output
from splatar.geometry.cameras import Camera, CameraPath
from splatar.motion.animation import render_animation
from splatar.motion.backgrounds import parse_colour
from splatar.motion.face import with_face
from splatar.motion.sources import Source, Take, read_take
from splatar.settings.body import BodySettings
from splatar.settings.layers import Layer, as_layer, merge
from splatar.settings.load import resolve
from splatar.settings.outputs import AnimationSettings


def load_motion(
    avatar: Avatar | Path | str,
    source: Source,
    *,
    face: Source | None = None,
    up: str | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Motion:
    """A motion of `avatar`, from a built-in name, a file, a folder, a video or a mapping of SMPL-X parameters.

    It has y up and the floor at zero. `face` is another source, whose face it gets. `settings`, such as
    `{"stack": "paper"}`, say how a video is tracked and where the SMPL-X files are. The name `own` needs the avatar
    as a path.
    """
    layer = as_layer(settings or {})
    resolved = resolve(merge([layer, {"animation": {"up": up} if up else {}}]))
    model, home = _opened(avatar)
    face = resolved.animation.face if face is None else face
    source, face = (_followed(each, home, layer, None) for each in (source, face))
    return _takes(model, source, face, resolved.animation.up, resolved.body)[0].motion


def animate(
    avatar: Avatar | Path | str,
    motion: Source,
    out: Path | str,
    *,
    face: Source | None = None,
    camera: Camera | CameraPath | Path | str | None = None,
    shapes: Shapes | None = None,
    settings: Mapping[str, Any] | None = None,
    cores: int | None = None,
    **options: Any,
) -> int:
    """Write a video, or a folder of NNNNNN.png, and return the number of frames.

    `motion`, `face` and `settings` are as for `load_motion`. `options` are the settings of the section `animation`,
    such as `size=(720, 1280)`. A `Camera`, or a `CameraPath` with a view for each pose, is in the world of the motion
    that `load_motion` gives. `shapes` weighs the avatar's blend shapes, each by a number or by one for each pose.
    """
    given = camera if isinstance(camera, Camera | CameraPath) else None
    options |= {"camera": camera} if isinstance(camera, str | Path) else {}
    layer = as_layer(settings or {})
    resolved = resolve(merge([layer, as_layer({"animation": options})]))
    animation, out = resolved.animation, Path(out)
    face = animation.face if face is None else face
    if isinstance(animation.camera, Path) and not animation.camera.is_file():
        raise SplatarError(f"The camera {str(animation.camera)!r} is not auto, fixed, orbit or filmed, nor a file.")
    for source in avatar, motion, face:
        if isinstance(source, str | Path) and Path(source).exists() and out.exists() and out.samefile(source):
            raise SplatarError(f"Writing {out} would replace an input; choose another output.")
    if not isinstance(avatar, Avatar):
        check_spares_input(_home(Path(avatar)), out)
    # What can be refused now should not wait for a video to be tracked.
    check_output(out, transparent=animation.background != "scene" and parse_colour(animation.background) is None)
    model, home = _opened(avatar)
    motion, face = (_followed(each, home, layer, cores) for each in (motion, face))
    take, shown = _takes(model, motion, face, animation.up, resolved.body)
    extras: dict[str, Any] = {"home": home, "camera": given, "shapes": shapes, "shown": shown}
    return render_animation(model, take, out, animation, device=resolved.device, **extras)


def make_animation(
    avatar: Path,
    out: Path,
    animation: AnimationSettings,
    body: BodySettings,
    device: str,
    driver: Path | None = None,
    face_driver: Path | None = None,
) -> None:
    """The workflow's stage. The drivers are what the workflow made of the videos or the subject that it names."""
    model, home = _opened(avatar)
    source = driver or _own(animation.motion, home)
    take, shown = _takes(model, source, face_driver or animation.face, animation.up, body)
    render_animation(model, take, out, animation, device=device, home=home, shown=shown)


def _opened(avatar: Avatar | Path | str) -> tuple[Avatar, Path | None]:
    return (avatar, None) if isinstance(avatar, Avatar) else (Avatar.load(avatar), _home(Path(avatar)))


def _home(avatar: Path) -> Path:
    """The subject's folder, which has the avatar's motion and scene."""
    folder = avatar.absolute().parent
    return folder.parent if folder.name == CARICATURE and not (folder / MOTION_FILE).exists() else avatar.parent


def _own(source: Source, home: Path | None) -> Source:
    if not (isinstance(source, str) and source == "own"):
        return source
    if home is None:
        raise SplatarError("An avatar's own motion lies beside its file, so give the avatar as a path.")
    return home / MOTION_FILE


def _followed(source: Any, home: Path | None, layer: Layer, cores: int | None) -> Any:
    return tracked(Path(source), layer, cores) if is_video(source) else _own(source, home)


def _takes(
    avatar: Avatar, source: Source, face: Source | None, up: str | None, body: BodySettings
) -> tuple[Take, Take]:
    """The take to play, and the one whose video to show beside it."""

    def overlaps() -> Tensor | None:
        return BodyModel.load(path).rig.expression_overlaps if (path := smplx_if_there(body)) else None

    take = read_take(avatar, source, up=up, overlaps=overlaps)
    if face is None:
        return take, take
    faces = read_take(avatar, face, only_face=True, overlaps=overlaps)
    return replace(take, motion=with_face(take.motion, faces.motion)), take if take.pictures() else faces
