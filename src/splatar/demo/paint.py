"""The demo person's colours, worked out for each pixel, so that close-ups stay sharp.

A painter maps (P, 3) places on the mean body and (P, 3) marks to (P, 3) colours.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from splatar.demo.patterns import Colour, blob, lettering, noise, over, ramp
from splatar.demo.wardrobe import strand_coordinates

_CREAM = (0.96, 0.94, 0.88)
_EYE = (0.030, 0.658)  # the left eye's centre on the mean body, metres


@dataclass(frozen=True)
class Palette:
    skin: Colour = (0.87, 0.67, 0.55)
    hair: Colour = (0.3, 0.18, 0.11)
    iris: Colour = (0.3, 0.42, 0.36)
    shirt: Colour = (0.09, 0.5, 0.55)
    trousers: Colour = (0.2, 0.27, 0.42)
    skirt: Colour = (0.55, 0.16, 0.24)


Painter = Callable[[Tensor, Tensor, Palette], Tensor]


def skin(place: Tensor, marks: Tensor, palette: Palette) -> Tensor:
    x, y, z = place.T
    tone = torch.tensor(palette.skin)
    colour = tone * (1 + 0.012 * noise(160 * x + 90 * z, 160 * y) + 0.012 * noise(30 * x + 20 * z, 30 * y))[:, None]
    colour = over(colour, tone * torch.tensor([1.06, 0.98, 1.05]), ramp(marks[:, 2], 0.4, 0.7))
    face = (y > 0.55) & (z > 0.08)
    colour[face] = _face(colour[face], place[face], marks[face], palette)
    return colour


def _face(colour: Tensor, place: Tensor, marks: Tensor, palette: Palette) -> Tensor:
    x, y = place[:, 0].abs(), place[:, 1]
    flat, (lips, from_eye, _) = torch.stack([x, y], 1), marks.T
    tone, dark = torch.tensor(palette.skin), torch.tensor(palette.hair) * 0.6
    flush = 0.3 * blob(flat, (0.045, 0.622), (0.02, 0.016)) + 0.2 * blob(flat, (0.0, 0.62), 0.013)
    colour = over(colour, tone * torch.tensor([1.0, 0.72, 0.76]), flush)
    colour = over(colour, tone * torch.tensor([0.7, 0.6, 0.6]), 0.5 * blob(flat, (0.034, 0.664), (0.017, 0.007)))
    colour = over(colour, tone * torch.tensor([0.86, 0.56, 0.66]), ramp(lips, 0.4, 0.8))
    upper_lid = ramp(y, _EYE[1] - 0.003, _EYE[1])
    colour = over(colour, dark * 0.5, ramp(from_eye - 0.0011 * upper_lid, 0.0172, 0.0158) * (0.45 + 0.5 * upper_lid))
    arch = 0.6795 - torch.where(x < 0.04, 5.0, 17.0) * (x - 0.04).square()
    thickness = 0.0012 + 0.0024 * ramp(x, 0.06, 0.025)
    brow = ramp((y - arch).abs() / thickness, 1.3, 0.55) * ramp(x, 0.008, 0.016) * ramp(x, 0.061, 0.053)
    return over(colour, dark, brow * (0.8 + 0.18 * noise(1500 * (y - 0.5 * x), 250 * x)))


def eyes(place: Tensor, marks: Tensor, palette: Palette) -> Tensor:
    """The marks are offsets from the eye's centre."""
    radius, angle = marks[:, :2].norm(dim=1), torch.atan2(marks[:, 1], marks[:, 0])
    iris = torch.tensor(palette.iris) * (1 + 0.25 * noise(12 * angle, 400 * radius))[:, None]
    iris = iris * (1 - 0.65 * ramp(radius, 0.0044, 0.0058))[:, None]
    colour = over((0.95, 0.92, 0.9), iris, ramp(radius, 0.0062, 0.0056))
    return over(colour, (0.02, 0.02, 0.02), ramp(radius, 0.0026, 0.0021))


def mouth(place: Tensor, marks: Tensor, palette: Palette) -> Tensor:
    """The marks are enamel, and tongue or gum."""
    return over(over((0.35, 0.1, 0.11), (0.78, 0.38, 0.4), marks[:, 1]), (1.0, 0.98, 0.93), ramp(marks[:, 0], 0.3, 0.7))


def hair(place: Tensor, marks: Tensor, palette: Palette) -> Tensor:
    turn, reach = strand_coordinates(place)
    streaks = (
        0.2 * noise(13 * turn, 9 * reach) + 0.2 * noise(45 * turn, 16 * reach) + 0.16 * noise(130 * turn, 30 * reach)
    )
    colour = torch.tensor(palette.hair) * (1 + streaks)[:, None]
    return over(colour, palette.skin, 0.6 * ramp(marks[:, 0] + 0.006 * streaks, 0.003, -0.001))


def shirt(place: Tensor, marks: Tensor, palette: Palette) -> Tensor:
    x, y, z = place.T
    colour = torch.tensor(palette.shirt).expand(len(place), 3)
    for index, stripe in enumerate([_CREAM, (0.98, 0.76, 0.28), (0.95, 0.5, 0.27), (0.84, 0.28, 0.3)]):
        colour = over(colour, stripe, ramp((y - 0.195 + 0.036 * index).abs(), 0.0135, 0.0115) * (x.abs() < 0.22))
    front = lettering("splatar", x, y - 0.345, 0.23) * (z > 0.03)
    back = lettering("3D", -x, y - 0.33, 0.17) * (z < 0.0)
    colour = over(colour, _CREAM, (front + back + ramp(marks[:, 0], 0.013, 0.011)).clamp(max=1))
    return colour * (1 + 0.025 * noise(240 * (x + z), 240 * y))[:, None]


def trousers(place: Tensor, marks: Tensor, palette: Palette) -> Tensor:
    x, y, z = place[:, 0].abs(), place[:, 1], place[:, 2]
    wear = 0.3 * blob(place[:, 1:], (-0.3, 0.11), (0.22, 0.05)) + 0.07 * noise(260 * (x + z), 50 * y)
    colour = torch.tensor(palette.trousers) * (1 + wear + 0.06 * noise(25 * (x - z), 18 * y))[:, None]
    seam = (z - 0.03 - 0.04 * (y + 0.4).clamp(max=0)).abs()
    pocket = (torch.maximum((x - 0.085).abs() - 0.048, (y + 0.065).abs() - 0.055)).abs() + (z > 0)
    colour = over(colour, (0.78, 0.6, 0.36), 0.55 * ramp(torch.minimum(seam, pocket), 0.0024, 0.001))
    return over(colour, (0.56, 0.64, 0.75), 0.8 * ramp(marks[:, 0], 0.036, 0.033) * (y < -0.5))


def skirt(place: Tensor, marks: Tensor, palette: Palette) -> Tensor:
    """A check, with a band above the hem."""
    above_hem, angle = marks[:, 0], torch.atan2(marks[:, 1], marks[:, 2])
    colour = torch.tensor(palette.skirt) * (1 + 0.04 * noise(50 * angle, 200 * above_hem))[:, None]
    for lines in ((16 * angle).cos(), (80 * above_hem).cos()):
        colour = over(colour, (0.12, 0.1, 0.22), 0.45 * ramp(lines, 0.55, 0.7))
    return over(colour, _CREAM, ramp((above_hem - 0.04).abs(), 0.011, 0.009))


def shoe(place: Tensor, marks: Tensor, palette: Palette) -> Tensor:
    """The marks are metres from the middle of the heel's underside."""
    x, y, z = marks.T
    laces = ramp((330 * z).sin(), 0.0, 0.4) * ramp(x.abs(), 0.02, 0.017) * (z > 0.1) * (z < 0.19) * (y > 0.04)
    white = laces + ramp(y, 0.024, 0.021) + ramp(z, 0.215, 0.218)
    return over((0.8, 0.27, 0.25), _CREAM, white.clamp(max=1))


# Each layer's painter, and its gloss.
MATERIALS: dict[str, tuple[Painter, float]] = {
    "skin": (skin, 0.05),
    "eyes": (eyes, 0.12),
    "mouth": (mouth, 0.03),
    "shirt": (shirt, 0.0),
    "trousers": (trousers, 0.0),
    "skirt": (skirt, 0.0),
    "left_shoe": (shoe, 0.02),
    "right_shoe": (shoe, 0.02),
    "hair": (hair, 0.09),
    "bun": (hair, 0.07),
}
