"""Building blocks of procedural colour."""

from functools import cache

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

Colour = tuple[float, float, float]  # sRGB, 0 to 1


def ramp(values: Tensor, start: float, end: float) -> Tensor:
    """A smooth step from 0 at `start` to 1 at `end`, which may be the lower of the two."""
    t = ((values - start) / (end - start)).clamp(0, 1)
    return t * t * (3 - 2 * t)


def over(under: Tensor | Colour, colour: Tensor | Colour, cover: Tensor) -> Tensor:
    """(P, 3): `colour` laid over `under` with (P,) opacity."""
    return torch.lerp(torch.as_tensor(under), torch.as_tensor(colour), cover[:, None].float())


def blob(points: Tensor, centre: tuple[float, ...], radii: tuple[float, ...] | float) -> Tensor:
    """(P,) a Gaussian that is 1 at `centre`."""
    return (-((points - torch.tensor(centre)) / torch.tensor(radii)).square().sum(-1).clamp(max=30)).exp()


@cache
def _lattice() -> Tensor:
    return torch.rand(1, 1, 257, 257, generator=torch.Generator().manual_seed(0)) * 2 - 1


def noise(u: Tensor, v: Tensor) -> Tensor:
    """(P,) value noise in -1 to 1, with features one unit wide."""
    grid = torch.stack([u, v], -1)[None, None] / 128
    return F.grid_sample(_lattice(), grid, padding_mode="reflection", align_corners=True).flatten()


@cache
def _text_picture(text: str) -> Tensor:
    style = (cv2.FONT_HERSHEY_DUPLEX, 4.0)
    (width, height), descent = cv2.getTextSize(text, *style, 10)
    picture = np.zeros((height + descent + 16, width + 16), np.uint8)
    cv2.putText(picture, text, (8, height + 8), *style, (255,), 10, cv2.LINE_AA)
    return torch.from_numpy(picture)[None, None] / 255


def lettering(text: str, x: Tensor, y: Tensor, width: float) -> Tensor:
    """(P,) ink of `text`, centred on the origin and `width` wide, with y up."""
    picture = _text_picture(text)
    height = width * picture.shape[2] / picture.shape[3]
    grid = torch.stack([2 * x / width, -2 * y / height], -1)[None, None]
    return F.grid_sample(picture, grid, align_corners=False).flatten()
