"""The settings of each stage. The defaults are the `standard` preset."""

import re
from pathlib import Path
from typing import Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, ValidationInfo, field_validator, model_validator

_CLOCK = re.compile(r"(?:(\d{1,3}):)?(\d{1,4}):([0-5]\d(?:\.\d+)?)")


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _none_by_name(cls, value: object, info: ValidationInfo) -> object:
        """Layers read `none` as unset, but for some settings it is a choice."""
        is_choice = value is None and "none" in get_args(cls.model_fields[str(info.field_name)].annotation)
        return "none" if is_choice else value


class FrameSettings(Section):
    start: float = Field(0, ge=0)
    """Leave out what comes before this time: seconds, or `m:ss` as a player shows it. Frames keep their numbers."""
    end: float | None = Field(None, gt=0)
    """Leave out what comes from this time on. Unset: go on to the end."""
    max_side: int = Field(1920, ge=128, le=4096)
    """Frames whose longer side has more pixels than this are scaled down."""
    max_count: int = Field(400, ge=4, le=10_000)
    """At most this many evenly spaced frames are tracked, beside the held-out ones."""
    fps: float = Field(30, gt=0, le=1000)
    """Frames a second of a folder of images. A video and NeuMan have their own."""
    ignore: tuple[Literal["masks", "cameras", "keypoints", "poses"], ...] = ()
    """What to compute although the dataset supplies it."""

    @field_validator("start", "end", mode="before")
    @classmethod
    def _from_clock(cls, value: object) -> object:
        if not (clock := _CLOCK.fullmatch(str(value))):
            return value
        return 3600 * int(clock[1] or 0) + 60 * int(clock[2]) + float(clock[3])

    @model_validator(mode="after")
    def _check_times(self) -> Self:
        if self.end is not None and self.end <= self.start:
            raise ValueError(f"the end, {self.end:g} s, must come after the start, {self.start:g} s.")
        return self


class SplitSettings(Section):
    test_frames: tuple[tuple[NonNegativeInt, NonNegativeInt], ...] | None = None
    """Inclusive `[first, last]` ranges of source frames to hold out. Unset: a few short runs, about 5% of the video."""


class SubjectSettings(Section):
    height: float = Field(1.7, ge=0.9, le=2.3)
    """The person's height in metres, for true scale, which one camera cannot see."""


class FitSettings(Section):
    steps: int = Field(6, ge=2, le=100)
    """Gauss-Newton steps in each phase of the body fit."""
    offsets: bool = True
    """Whether to fit joint and face offsets. Off is the paper's ablation."""


class AvatarSettings(Section):
    spacing: float = Field(1.5, ge=0.5, le=100)
    """The usual distance between splats, in pixels of the frames: less on detail, more on plain cloth."""
    max_splats: int = Field(300_000, ge=40_000, le=2_000_000)
    """The spacing widens until there are no more splats than this."""
    key_poses: int = Field(24, ge=1, le=64)
    """How many poses of the video each part of the body keeps folds and shadows for."""


class TrainSettings(Section):
    steps: int = Field(5_000, ge=1, le=10_000_000)
    """Training steps, of one frame each."""
    shrinks: tuple[Literal[1, 2, 4, 8], ...] = Field((4, 2, 1), min_length=1, max_length=8)
    """The default field's phases: each lays the splats out afresh, and trains on frames this many times smaller."""
    max_frames: int = Field(160, ge=1, le=10_000)
    """At most this many of the tracked frames are trained on, chosen for sharpness and coverage."""
    alignments: int = Field(16, ge=0, le=1000)
    """How often all poses and expressions are aligned to the frames. 0 keeps them as fitted."""
    seed: NonNegativeInt = 0
    """Seeds the order of the frames and the random backgrounds."""

    @field_validator("shrinks", mode="before")
    @classmethod
    def _from_text(cls, value: object) -> object:
        """Layers keep numbers as text, which a `Literal` does not convert."""
        return [int(one) if str(one).isdecimal() else one for one in value] if isinstance(value, list) else value


class EvalSettings(Section):
    frames: tuple[NonNegativeInt, ...] | None = None
    """The held-out source frames to render and score. Unset: `eval.max_frames` of them, evenly spread."""
    max_frames: int = Field(12, ge=1, le=10_000)
    """At most this many held-out frames are scored, unless `eval.frames` names them."""
    fitting: Literal["alignment", "descent", "none"] = "alignment"
    """How a pose is fitted to its held-out image: as in training, by Adam as in the paper, or not at all."""
    steps: int = Field(16, ge=1, le=1000)
    """The steps of that fitting, for each image."""
    mask_steps: int = Field(4, ge=0, le=100)
    """Gauss-Newton steps that fit the held-out poses to their masks first. 0 keeps them as the body fit left them."""
    lpips: Literal["none", "vgg", "alex"] = "none"
    """The network of an LPIPS score, whose weights are downloaded. Published figures are AlexNet's."""
    lpips_file: Path | None = None
    """That network's ImageNet weights as torchvision has them, to use instead of the download."""


class TurntableSettings(Section):
    size: int = Field(1024, ge=64, le=4096, multiple_of=2)
    """The width and height of `turntable.mp4`, in pixels."""
    frame_count: int = Field(120, ge=1, le=3600)
    """Frames in one turn, played at 30 a second."""
