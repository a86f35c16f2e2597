"""What lies behind the avatar, and beside it."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import ImageColor
from torch import Tensor

from splatar.errors import SplatarError
from splatar.formats.images import read_image
from splatar.motion.playback import neighbours

Colour = tuple[float, float, float]


def parse_colour(text: str) -> Colour | None:
    """From 0 to 1, or None for `transparent`."""
    if text == "transparent":
        return None
    try:
        red, green, blue, *alpha = ImageColor.getrgb(text)
        if alpha not in ([], [255]) or max(red, green, blue) > 255:
            raise ValueError
    except ValueError:
        raise SplatarError(
            f"The background {text!r} is not transparent, scene, or a colour such as '#2a2a2a'."
        ) from None
    return red / 255, green / 255, blue / 255


def beside(pictures: Mapping[int, Path], wanted: Tensor, frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Each frame, with the picture that is nearest to its `wanted` number on its left, at the same height."""
    numbers = torch.tensor(sorted(pictures))
    before, after, share = neighbours(numbers, wanted)

    @lru_cache(maxsize=1)
    def panel(number: int, height: int, channels: int) -> np.ndarray:
        image = np.atleast_3d(read_image(pictures[number]))[..., :3]
        width = max(2 * round(image.shape[1] * height / len(image) / 2), 2)
        image = cv2.resize(
            image, (width, height), interpolation=cv2.INTER_AREA if height < len(image) else cv2.INTER_CUBIC
        )
        image = np.broadcast_to(np.atleast_3d(image), (height, width, 3))
        return np.dstack([image, np.full((height, width, channels - 3), 255, np.uint8)]) if channels > 3 else image

    for number, frame in zip(numbers[torch.where(share < 0.5, before, after)].tolist(), frames, strict=True):
        yield np.hstack([panel(number, len(frame), frame.shape[2]), frame])
