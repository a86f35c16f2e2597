"""All settings, and the checks that span more than one."""

from typing import Self

from pydantic import model_validator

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
    frames: FrameSettings = FrameSettings()
    split: SplitSettings = SplitSettings()
    subject: SubjectSettings = SubjectSettings()
    fit: FitSettings = FitSettings()
    avatar: AvatarSettings = AvatarSettings()
    train: TrainSettings = TrainSettings()
    eval: EvalSettings = EvalSettings()
    turntable: TurntableSettings = TurntableSettings()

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
    return {name: type(section) for name, section in Settings()}


def setting_names() -> list[str]:
    """Every dotted name, such as `train.steps`."""
    return [f"{name}.{field}" for name, section in section_types().items() for field in section.model_fields]
