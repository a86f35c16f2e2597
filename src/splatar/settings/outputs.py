"""The settings of animations and exports."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, StringConstraints

from splatar.settings.sections import Section

Side = Annotated[int, Field(ge=16, le=4096)]
FileName = Annotated[str, StringConstraints(pattern=r"^[\w-]+$", max_length=100)]
_COLONS = BeforeValidator(lambda keys: keys if isinstance(keys, list | tuple) else str(keys).split(":"))
Strengths = Annotated[tuple[Annotated[float, Field(ge=0, le=1)], ...], _COLONS]
RegionStrengths = Annotated[tuple[Annotated[float, Field(ge=-2, le=3)], ...], _COLONS]


class AnimationSettings(Section):
    motion: Literal["turntable", "wave", "expressions", "own"] | Path = Field("own", union_mode="left_to_right")
    """A built-in motion, the subject's `own`, or a motion file, a folder or a video."""
    subject: str | None = None
    """Another subject of the same run, whose motion takes the place of `motion`."""
    face: Path | None = None
    """A video or a motion file whose face takes the place of the motion's."""
    up: Literal["x", "y", "z", "-x", "-y", "-z"] | None = None
    """The motion file's up axis. Unset: found from the poses."""
    speed: float = Field(1.0, ge=0.01, le=100)
    """Above 1 is faster than the motion's own."""
    size: tuple[Side, Side] | None = None
    """Width and height in pixels. Unset: 1024 by 1024, or those of a given camera."""
    fps: float | None = Field(None, ge=1, le=240)
    """Unset: the motion's own rate, or 30 if that is not from 10 to 60."""
    camera: Literal["auto", "fixed", "orbit", "filmed"] | Path = Field("auto", union_mode="left_to_right")
    """`auto` follows a motion that travels. `filmed` is the driving video's own. A path names a `cameras.json`."""
    framing: Literal["auto", "body", "upper", "face"] = "auto"
    """What fills the picture. `auto` goes by what moves, and by what the avatar's video showed."""
    azimuth: float = Field(0.0, ge=-360, le=360)
    """Degrees by which the camera stands round to the person's left."""
    elevation: float = Field(0.0, ge=-85, le=85)
    """Degrees by which the camera looks down."""
    background: str = "white"
    """A CSS colour, `transparent`, or `scene` for the background that was trained with the avatar."""
    side_by_side: bool = False
    """Whether the driving video plays beside the avatar."""
    caricature: Strengths | None = None
    """The caricature's strength from 0 to 1, or several at evenly spaced times: `0:1:0` swells and fades."""
    regions: dict[str, RegionStrengths] = Field(default_factory=dict)
    """Likewise for its parts, such as `{nose: 1}`."""
    format: Literal["mp4", "mov", "webm", "mkv"] = "mp4"
    """The workflow's kind of file. All but `mp4` can be transparent."""


class OutputSettings(Section):
    animations: dict[FileName, AnimationSettings] = Field(default_factory=dict)
    """Videos to make as `animations/NAME.mp4`: by name, each with its changes to the section `animation`."""
    exports: tuple[Literal["ply", "spz", "glb", "html"], ...] = ()
    """Files to make as `exports/avatar.ply` and so on, and as `exports/caricature.ply` if there is one."""
