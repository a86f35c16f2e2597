"""From what the user names to a motion for one avatar."""

from pathlib import Path

from splatar.avatar.model import Avatar
from splatar.formats.motion import Motion
from splatar.motion.builtin import BUILT_IN


def read_motion(avatar: Avatar, source: str | Path) -> Motion:
    """A built-in name, a file or a folder, retargeted to `avatar`."""
    if source in BUILT_IN:
        return BUILT_IN[str(source)](avatar)
    return Motion.load(source)
