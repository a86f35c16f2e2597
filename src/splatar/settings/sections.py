"""The settings of each stage. The defaults are the `standard` preset."""

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)


class FrameSettings(Section):
    max_side: int = Field(1920, ge=128, le=4096)
    """Frames whose longer side has more pixels than this are scaled down."""
    max_count: int = Field(400, ge=4, le=10_000)
    """At most this many evenly spaced frames are tracked, beside the held-out ones."""


class SplitSettings(Section):
    test_frames: tuple[tuple[NonNegativeInt, NonNegativeInt], ...] | None = None
    """Inclusive `[first, last]` ranges of source frames to hold out. Unset: a few short runs, about 5% of the video."""


class SubjectSettings(Section):
    height: float = Field(1.7, ge=0.9, le=2.3)
    """The person's height in metres, for true scale, which one camera cannot see."""


class FitSettings(Section):
    steps: int = Field(6, ge=2, le=100)
    """Gauss-Newton steps in each phase of the body fit."""


class AvatarSettings(Section):
    spacing: float = Field(1.5, ge=0.5, le=100)
    """The usual distance between splats, in pixels of the frames: less on detail, more on plain cloth."""
    max_splats: int = Field(300_000, ge=40_000, le=2_000_000)
    """The spacing widens until there are no more splats than this."""


class TrainSettings(Section):
    steps: int = Field(5_000, ge=1, le=10_000_000)
    """Training steps, of one frame each."""
    max_frames: int = Field(160, ge=1, le=10_000)
    """At most this many of the tracked frames are trained on, chosen for sharpness and coverage."""
    alignments: int = Field(16, ge=0, le=1000)
    """How often all poses and expressions are aligned to the frames. 0 keeps them as fitted."""
    seed: NonNegativeInt = 0
    """Seeds the order of the frames and the random backgrounds."""


class EvalSettings(Section):
    frames: tuple[NonNegativeInt, ...] | None = None
    """The held-out source frames to render and score. Unset: at most 12, evenly spread."""
    steps: int = Field(16, ge=1, le=1000)
    """Gauss-Newton steps that fit the pose to each held-out image. A quarter as many fit it to the masks."""


class TurntableSettings(Section):
    size: int = Field(1024, ge=64, le=4096, multiple_of=2)
    """The width and height of `turntable.mp4`, in pixels."""
    frame_count: int = Field(120, ge=1, le=3600)
    """Frames in one turn, played at 30 a second."""
