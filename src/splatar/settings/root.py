"""All settings, and the checks that span more than one."""

from typing import Literal, Self

from pydantic import model_validator

from splatar.settings.body import BodySettings, RegressorSettings
from splatar.settings.caricature import CaricatureEvalSettings, CaricatureSettings
from splatar.settings.estimators import LandmarkSettings, MaskSettings, ScreeningSettings
from splatar.settings.outputs import AnimationSettings, OutputSettings
from splatar.settings.paper import FieldSettings, LossSettings
from splatar.settings.scene import CameraSettings, SceneSettings
from splatar.settings.sections import (
    AvatarSettings,
    EvalSettings,
    FitSettings,
    FrameSettings,
    Section,
    SplitSettings,
    SubjectSettings,
    TrainSettings,
    TurntableSettings,
)


class Settings(Section):
    stack: Literal["open", "paper"] = "open"
    """`paper` makes SMPL-X, FLAME, DECA, Hand4Whole, DWPose and Segment Anything the defaults."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where to fit, train and render. `auto` takes an NVIDIA GPU if there is one."""
    frames: FrameSettings = FrameSettings()
    split: SplitSettings = SplitSettings()
    subject: SubjectSettings = SubjectSettings()
    landmarks: LandmarkSettings = LandmarkSettings()
    screening: ScreeningSettings = ScreeningSettings()
    masks: MaskSettings = MaskSettings()
    cameras: CameraSettings = CameraSettings()
    body: BodySettings = BodySettings()
    regressors: RegressorSettings = RegressorSettings()
    fit: FitSettings = FitSettings()
    avatar: AvatarSettings = AvatarSettings()
    field: FieldSettings = FieldSettings()
    loss: LossSettings = LossSettings()
    scene: SceneSettings = SceneSettings()
    train: TrainSettings = TrainSettings()
    eval: EvalSettings = EvalSettings()
    turntable: TurntableSettings = TurntableSettings()
    caricature: CaricatureSettings = CaricatureSettings()
    caricature_eval: CaricatureEvalSettings = CaricatureEvalSettings()
    animation: AnimationSettings = AnimationSettings()
    outputs: OutputSettings = OutputSettings()

    @model_validator(mode="after")
    def _check_split(self) -> Self:
        ranges = self.split.test_frames
        if ranges is None:
            return self
        for first, last in ranges:
            if first > last:
                raise ValueError(f"The range [{first}, {last}] in split.test_frames ends before it starts.")
        for frame in self.eval.frames or ():
            if not any(first <= frame <= last for first, last in ranges):
                raise ValueError(f"Frame {frame} is in eval.frames, but split.test_frames does not hold it out.")
        return self


def section_types() -> dict[str, type[Section]]:
    return {name: type(value) for name, value in Settings() if isinstance(value, Section)}


def setting_names() -> list[str]:
    """Every name, such as `device` or `train.steps`."""
    sections = section_types()
    inner = [f"{name}.{field}" for name, section in sections.items() for field in section.model_fields]
    return [name for name in Settings.model_fields if name not in sections] + inner
