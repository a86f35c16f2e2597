"""Portraits of a caricature."""

import numpy as np
import torch

from splatar.avatar.model import Avatar
from splatar.evaluate.sheet import Tiles, over_white, turned
from splatar.formats.shapes import CARICATURE

_SIDES = {"left": -50, "front": 0, "right": 50}  # degrees that the body turns
_STRENGTHS = (0, 0.25, 0.5, 0.75, 1)


@torch.no_grad()
def portrait(avatar: Avatar, degrees: float, strength: float, size: int) -> np.ndarray:
    """(size, size, 3) uint8. The camera is the same at every strength."""
    pose = turned(avatar.pose(), degrees)
    camera = avatar.camera(pose, size, size, avatar.body.regions["head"] | avatar.body.regions["neck"])
    return over_white(*avatar.render(pose, camera, {CARICATURE: strength}))


def strips(avatar: Avatar, size: int) -> list[Tiles]:
    """For each of three sides, from the person to the caricature."""
    return [
        {f"{side}, {strength:g}": portrait(avatar, degrees, strength, size) for strength in _STRENGTHS}
        for side, degrees in _SIDES.items()
    ]
