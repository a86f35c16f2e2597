"""The settings that choose among ExAvatar's parts."""

from splatar.settings.sections import Section


class FieldSettings(Section):
    pass


class LossSettings(Section):
    pass
