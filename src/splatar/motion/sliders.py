"""The caricature's sliders, as blend shapes."""

from collections.abc import Collection

from splatar.errors import SplatarError
from splatar.formats.shapes import CARICATURE, region_shape
from splatar.settings.outputs import AnimationSettings


def slider_keys(settings: AnimationSettings, known: Collection[str]) -> dict[str, tuple[float, ...]]:
    """By blend shape, its weights at evenly spaced times. `known` are the avatar's blend shapes."""
    keys = {region_shape(name): values for name, values in settings.regions.items()}
    keys |= {CARICATURE: settings.caricature} if settings.caricature else {}
    keys = {name: values for name, values in keys.items() if any(values)}
    if keys and CARICATURE not in known:
        raise SplatarError(
            "This avatar has no caricature; run with caricature.enabled, and use the caricature/avatar.safetensors."
        )
    for name in settings.regions:
        if region_shape(name) in keys and region_shape(name) not in known:
            regions = [shape.removeprefix(region_shape("")) for shape in known if shape.startswith(region_shape(""))]
            raise SplatarError(f"This caricature has no region {name!r}; it has {', '.join(regions) or 'none'}.")
    return keys
