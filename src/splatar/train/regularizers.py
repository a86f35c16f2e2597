"""What keeps the avatar a body: ExAvatar's offset and Laplacian penalties, with its weights for each part."""

import torch
from torch import Tensor

from splatar.avatar.binding import Binding
from splatar.avatar.field import MESH_CHANNELS
from splatar.avatar.layout import X
from splatar.body.model import BodyModel
from splatar.fit.outline import interior
from splatar.geometry.meshes import laplacian, vertex_areas
from splatar.geometry.sparse import SparseMap
from splatar.train.splat_adam import per_number

# Each relative to the body's. A later part overrides an earlier one.
PART_WEIGHTS = {
    "offset": {"hands": 100, "head": 0.1, "face": 1, "interior": 100},
    "offset_laplacian": {"face": 50},
    "scale_laplacian": {"face": 0},
    "color_laplacian": {"hands": X("HC", 1000)},
}


def part_weights(body: BodyModel, term: str) -> Tensor:
    """(V,)."""
    parts = body.regions | {"hands": body.regions["left_hand"] | body.regions["right_hand"], "interior": interior(body)}
    weights = torch.ones(len(body.template))
    for part, weight in PART_WEIGHTS[term].items():
        weights[parts[part]] = weight
    return weights


def mesh_channels(offset: Tensor | float, tint: Tensor | float, shading: Tensor | float) -> Tensor:
    """(V, 10) from a (V,) tensor or a number for each kind of mesh value."""
    columns = torch.broadcast_tensors(*(torch.as_tensor(value).float() for value in (offset, tint, shading)))
    return torch.stack(columns, -1).repeat_interleave(torch.tensor(MESH_CHANNELS), -1)


class MeshPenalty:
    """Squared values and squared Laplacians on the base mesh, for each pixel of the person."""

    def __init__(self, body: BodyModel) -> None:
        areas = vertex_areas(body.template, body.faces).clamp(min=4e-6)
        shares = areas / areas.sum()
        self.laplacian = SparseMap(laplacian(body.faces.numpy(), len(areas)))
        self.size_weights = shares[:, None] * mesh_channels(X("MO", 10) * part_weights(body, "offset"), 0.002, X("MS", 0.005))
        # A Laplacian shrinks with the area round its vertex. These weights are for 4 cm² on the body.
        density = (4e-4 / areas).clamp(max=4)
        bending = X("MB", 100) * part_weights(body, "offset_laplacian") * density
        self.bending_weights = shares[:, None] * mesh_channels(bending, 0.1 * density, X("MSB", 0.3) * density)

    def gradient(self, values: Tensor) -> Tensor:
        """Of the penalty, by the (V, 10) mesh values."""
        return 2 * (self.size_weights * values + self.laplacian.transposed(self.bending_weights * self.laplacian(values)))


def splat_smoothing(body: BodyModel, binding: Binding) -> Tensor:
    """(N, 16) weights of the Laplacians among the splats."""
    terms = ("offset_laplacian", "scale_laplacian", "color_laplacian")
    weights = binding.blend(torch.stack([part_weights(body, term) for term in terms], 1))
    numbers = [per_number(X("SO", 0.002), 0, 0, 0), per_number(0, X("SX", 0.01), 0, X("SX", 0.01)), per_number(0, 0, X("SC", 0.003), 0)]
    return weights @ torch.stack(numbers)
