"""The caricature's sliders, as blend shapes."""

from collections.abc import Collection, Mapping

import numpy as np
import torch
from torch import Tensor

from splatar.errors import SplatarError
from splatar.formats.motion import Motion
from splatar.formats.shapes import CARICATURE, region_shape
from splatar.settings.outputs import AnimationSettings

Keys = Mapping[str, tuple[float, ...]]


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


def weights_along(keys: Keys, names: Collection[str], motion: Motion, frames: Tensor | None = None) -> Tensor:
    """(T, S) for the named shapes, at the motion's own frames or these. Each one's keys are evenly spaced over it."""
    frames, weights = motion.frames if frames is None else frames, []
    first, last = motion.frames[[0, -1]].tolist()
    for values in (keys.get(name, (0,)) for name in names):
        weights.append(np.interp(frames, np.linspace(first, last, len(values)), values))
    return torch.from_numpy(np.reshape(weights, (len(names), len(frames))).T).float()
