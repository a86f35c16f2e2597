"""The largest motions that are read."""

from pathlib import Path
from typing import TextIO

from splatar.errors import SplatarError
from splatar.formats.archives import check_bytes
from splatar.formats.motion import Motion

MAX_POSES = 500_000  # over an hour at 120 a second
MAX_SECONDS = 4 * 3600


def check_length(name: object, poses: int, seconds: float) -> None:
    if poses == 0:
        raise SplatarError(f"{name} holds no pose.")
    if poses > MAX_POSES or seconds > MAX_SECONDS:
        raise SplatarError(
            f"{name} has {poses:,} poses over {seconds:,.0f} s; "
            f"the limits are {MAX_POSES:,} poses and {MAX_SECONDS // 3600} hours."
        )


def check_values(name: object, motion: Motion) -> None:
    poses = motion.poses
    parts = poses.rotations, poses.expression, poses.translation / (100 * motion.leg_length)
    if not all((part.abs() < 1000).all() for part in parts):
        raise SplatarError(f"{name} cannot be played: its values are far beyond those of a body.")


def open_text(path: Path) -> TextIO:
    check_bytes(path, path.stat().st_size)
    return path.open(encoding="utf-8-sig", errors="replace")
