"""What keeps the avatar a body: ExAvatar's offset and Laplacian penalties, and how far each part's splats may stray."""

import torch
from torch import Tensor

from splatar.avatar.correctives import CORRECTIVE_CHANNELS
from splatar.avatar.field import MESH_CHANNELS
from splatar.avatar.rows import COLOR
from splatar.body.model import BodyModel
from splatar.body.parts import by_part
from splatar.geometry.meshes import laplacian, vertex_areas
from splatar.geometry.sparse import SparseMap
from splatar.train.splat_adam import per_number

# Relative to the body's weight. The paper's, but face and hands are held harder: left free, the skin creeps over the
# eyes and lips and has them painted on, and the fingers of a fist melt together.
PART_WEIGHTS: dict[str, dict[str, float]] = {
    "offset": {"hands": 1000, "head": 0.1, "face": 40, "lips": 400, "lids": 1500},
    "correction": {"face": 10, "lips": 20, "lids": 500},
    "offset_laplacian": {"head": 10, "face": 50, "ears": 200, "hands": 50, "interior": 0},
    "scale_laplacian": {"face": 0},
    "color_laplacian": {"hands": 100},
}
# Per square metre of offset, and per square of shading.
_SIZE, _BENDING, _CORRECTION = (10, 0.005), (100, 0.3), (120, 0.05)
# How far a splat may go from its start, in its own size for lengths. Parts that move on their own must keep their own
# colours and places, or an iris is painted on an eyelid.
_REACH = per_number(offset=2, opacity=0.7, color=1, axes=0.5)
_PART_REACH = {
    "face": per_number(offset=1, opacity=0.3, color=1, axes=0.3),
    "lids": per_number(offset=0.2, opacity=0, color=0.4, axes=0.15),
    "lid_folds": per_number(offset=0.2, opacity=0, color=0.08, axes=0.15),
    "hands": per_number(offset=0.3, opacity=0, color=0.08, axes=0.15),
    "interior": per_number(offset=0.1, opacity=0, color=0.2, axes=0.1),
    "eyes": per_number(offset=0.1, opacity=0, color=0.12, axes=0.1),
}


def mesh_channels(offset: Tensor, shading: Tensor | float) -> Tensor:
    """(V, 7) from a (V,) value for the offset and one for the shading."""
    columns = torch.broadcast_tensors(offset, torch.as_tensor(shading))
    return torch.stack(columns, -1).repeat_interleave(torch.tensor(MESH_CHANNELS), -1)


class MeshPenalty:
    """Squared values and squared Laplacians on the base mesh, for each pixel of the person."""

    def __init__(self, body: BodyModel, bending: float, device: torch.device) -> None:
        areas = vertex_areas(body.template, body.faces).clamp(min=4e-6)
        shares = (areas / areas.sum())[:, None]
        self.laplacian = SparseMap(laplacian(body.faces.numpy(), len(areas)), device)
        sizes = mesh_channels(_SIZE[0] * by_part(body, 1, PART_WEIGHTS["offset"]), _SIZE[1])
        # A Laplacian shrinks with the area round its vertex. These weights are for 4 cm².
        density = (4e-4 / areas).clamp(max=4)
        bends = mesh_channels(_BENDING[0] * by_part(body, 1, PART_WEIGHTS["offset_laplacian"]), _BENDING[1])
        corrections = mesh_channels(_CORRECTION[0] * by_part(body, 1, PART_WEIGHTS["correction"]), _CORRECTION[1])
        self.size_weights, self.bending_weights, self.correction_weights = (
            (shares * weights).to(device)
            for weights in (sizes, bending * density[:, None] * bends, corrections[:, : sum(CORRECTIVE_CHANNELS)])
        )

    def gradient(self, values: Tensor, area: int) -> Tensor:
        """Of the penalty for `area` pixels, by the (V, 7) mesh values."""
        bends = self.laplacian.transposed(self.laplacian(values).mul_(self.bending_weights))
        return bends.addcmul_(self.size_weights, values).mul_(2 * area)

    def correction_gradient(self, corrections: Tensor, area: int) -> Tensor:
        """By the (V, 4) pose-dependent values, which are smooth already."""
        return (self.correction_weights * corrections).mul_(2 * area)


def splat_smoothing(body: BodyModel) -> Tensor:
    """(V, 16) weights of the Laplacians among the splats."""
    numbers = {
        "offset_laplacian": per_number(offset=0.002, opacity=0, color=0, axes=0),
        "scale_laplacian": per_number(offset=0, opacity=0.01, color=0, axes=0.01),
        "color_laplacian": per_number(offset=0, opacity=0, color=0.003, axes=0),
    }
    return torch.stack([by_part(body, 1, PART_WEIGHTS[term])[:, None] * row for term, row in numbers.items()]).sum(0)


def splat_reach(body: BodyModel, trust: Tensor) -> Tensor:
    """(V, 16). Where the video only glimpses the surface, (V,) `trust` is low, and the first guess stays."""
    reach = by_part(body, _REACH, _PART_REACH)
    scaled = reach * (0.2 + 0.8 * trust[:, None])
    scaled[:, COLOR] = reach[:, COLOR] * trust[:, None] ** 2
    return scaled
