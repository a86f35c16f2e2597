"""Motions for the commands that take a MOTION."""

from pathlib import Path

from splatar.avatar.model import Avatar
from splatar.formats.motion import Motion
from splatar.motion.sources import read_motion


def load_motion(avatar: Avatar, source: str | Path) -> Motion:
    """A built-in name, a motion file, a folder or a video, as a motion of `avatar`."""
    return read_motion(avatar, source)
