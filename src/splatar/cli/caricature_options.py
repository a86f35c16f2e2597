"""The options that set an avatar's blend shapes, for `animate`, `export` and `view`."""

import math
from typing import Annotated

from typer import Option

from splatar.errors import SplatarError

Caricature = Annotated[str | None, Option(metavar="0..1", help="The caricature's strength.")]
Regions = Annotated[
    list[str] | None,
    Option("--region", metavar="NAME=STRENGTH", help="Exaggerate one part, such as nose=1. Repeatable."),
]
Shapes = Annotated[
    list[str] | None, Option("--shape", metavar="NAME=WEIGHT", help="One of the avatar's blend shapes. Repeatable.")
]


def slider_settings(caricature: str | None, regions: list[str] | None) -> dict[str, object]:
    """As settings of the section `animation`, which checks them."""
    given = {"caricature": caricature, "regions": _named(regions, "--region takes NAME=STRENGTH")}
    return {name: value for name, value in given.items() if value}


def shape_weights(shapes: list[str] | None) -> dict[str, float]:
    usage = "--shape takes NAME=WEIGHT"
    try:
        weights = {name: float(text) for name, text in _named(shapes, usage).items()}
        if not all(map(math.isfinite, weights.values())):
            raise ValueError
    except ValueError:
        raise SplatarError(f"{usage}, with a number for the weight.") from None
    return weights


def export_weights(
    shapes: list[str] | None, caricature: str | None, regions: list[str] | None, known: list[str]
) -> dict[str, float | tuple[float, ...]]:
    """For an avatar with the `known` blend shapes: one weight of each, or several over time."""
    from splatar.motion.sliders import slider_keys
    from splatar.settings.load import resolve

    keys = slider_keys(resolve({"animation": slider_settings(caricature, regions)}).animation, known)
    return {**shape_weights(shapes), **keys}


def _named(texts: list[str] | None, usage: str) -> dict[str, str]:
    for text in texts or ():
        if "=" not in text:
            raise SplatarError(f"{usage}, not {text!r}.")
    return {name.strip(): value for name, _, value in (text.rpartition("=") for text in texts or ())}
