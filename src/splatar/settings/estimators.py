"""The settings of the landmark and mask estimators."""

from splatar.settings.sections import Section


class LandmarkSettings(Section):
    pass


class MaskSettings(Section):
    pass
