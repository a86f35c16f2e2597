"""The settings of the landmark and mask estimators."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, model_validator

from splatar.settings.sections import Section


class LandmarkSettings(Section):
    estimator: Literal["holistic", "dwpose", "rtmw", "mmpose"] = "holistic"
    """MediaPipe Holistic; one of mmpose's whole-body models, through rtmlib; or mmpose's own output."""
    file: Path | None = None
    """For `mmpose`: the JSON file that it wrote for this video."""
    pose_model: Path | None = None
    """For `dwpose` and `rtmw`: an ONNX file to use instead of the download."""
    detector_model: Path | None = None
    """Likewise, for the YOLOX person detector."""

    @model_validator(mode="after")
    def _check_file(self) -> Self:
        if (self.estimator == "mmpose") != (self.file is not None):
            raise ValueError("The estimator mmpose and landmarks.file go together; set both or neither.")
        return self


class MaskSettings(Section):
    estimator: Literal["matte", "sam"] = "matte"
    """Holistic's mask, sharpened by the frames' colours; or Segment Anything, prompted from the landmarks."""
    sam_model: str = "facebook/sam2.1-hiera-tiny"
    """A SAM or SAM 2 model for transformers: its name on Hugging Face."""
    sam_folder: Path | None = None
    """A folder with such a model, to use instead of the download."""


class ScreeningSettings(Section):
    follow: tuple[NonNegativeFloat, Annotated[float, Field(ge=0, le=1)]] | None = None
    """Whom to follow: `[second, place]`, from 0 at the picture's left to 1 at its right. Unset: the most prominent."""
    strict: bool = True
    """Whether to drop spoilt frames and refuse poor videos. Off, only other people's frames are dropped."""
