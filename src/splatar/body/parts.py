"""Parts of the body that are made of a model's regions."""

from collections.abc import Mapping

import torch
from torch import Tensor

from splatar.body.model import BodyModel
from splatar.geometry.meshes import vertex_areas

_INTERIOR = ("eyes", "eye_cavity", "mouth_cavity", "teeth", "gums", "tongue")


def interior(body: BodyModel) -> Tensor:
    """(V,) the vertices inside the eyelids and the lips."""
    return torch.stack([body.regions[name] for name in _INTERIOR]).any(0)


def covered(body: BodyModel) -> Tensor:
    """(V,) the vertices that no video is expected to show: the interior, and what a skirt hides."""
    return interior(body) | body.regions.get("under_skirt", False)


def body_parts(body: BodyModel) -> dict[str, Tensor]:
    """The model's regions, with `hands`, `interior`, `lids`, and the `lid_folds` that a blink spreads out."""
    blinks = [index for index, name in enumerate(body.rig.expression_names) if name.startswith("eyeBlink")]
    blink = body.expression_basis[blinks].sum(0)
    lids = body.regions.get("lids", (blink.norm(dim=-1) > 0.001) & ~interior(body))
    stretch = vertex_areas(body.template + blink, body.faces) / vertex_areas(body.template, body.faces)
    hands = body.regions["left_hand"] | body.regions["right_hand"]
    return body.regions | {
        "hands": hands,
        "interior": interior(body),
        "lids": lids,
        "lid_folds": lids & (stretch > 1.4),
    }


def by_part(body: BodyModel, usual: Tensor | float, exceptions: Mapping[str, Tensor | float]) -> Tensor:
    """(V, ...) values: `usual`, except in the named parts. A later part overrides an earlier one."""
    parts, usual = body_parts(body), torch.as_tensor(usual).float()
    values = usual.expand(len(body.template), *usual.shape).clone()
    for part, value in exceptions.items():
        values[parts[part]] = value
    return values
