"""The settings of the body model and the pose regressors."""

from splatar.settings.sections import Section


class BodySettings(Section):
    pass


class RegressorSettings(Section):
    pass
