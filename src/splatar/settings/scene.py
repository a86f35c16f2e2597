"""The settings of the cameras and the background."""

from splatar.settings.sections import Section


class CameraSettings(Section):
    pass


class SceneSettings(Section):
    pass
