"""A short video of one person becomes an animatable 3D Gaussian avatar."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from splatar import render
    from splatar.avatar.model import Avatar
    from splatar.cli.driving import animate, load_motion
    from splatar.errors import SplatarError
    from splatar.export.files import export_avatar
    from splatar.formats.motion import Motion, Pose
    from splatar.geometry.cameras import Camera
    from splatar.scene.model import Scene

__all__ = [
    "Avatar",
    "Camera",
    "Motion",
    "Pose",
    "Scene",
    "SplatarError",
    "animate",
    "export_avatar",
    "load_motion",
    "render",
]

_HOMES = {
    "Avatar": "avatar.model",
    "Camera": "geometry.cameras",
    "Motion": "formats.motion",
    "Pose": "formats.motion",
    "Scene": "scene.model",
    "SplatarError": "errors",
    "animate": "cli.driving",
    "export_avatar": "export.files",
    "load_motion": "cli.driving",
}


def __getattr__(name: str) -> Any:
    """Import on first use: the command line starts without torch."""
    if name == "render":
        return import_module("splatar.render")
    if name in _HOMES:
        return getattr(import_module(f"splatar.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'splatar' has no attribute {name!r}")
