"""Where each triangle lies in the texture."""

import numpy as np
import torch
import xatlas
from torch import Tensor

from splatar.body.model import BodyModel

_GUTTER = 4  # texels between charts, in a texture of 2048


def texture_layout(body: BodyModel) -> tuple[Tensor, int]:
    """(F, 3, 2) from 0 to 1, counted from the top left, and how many times wider than tall the texture is."""
    uvs = body.corner_uvs
    if (uvs == 0).flatten(1).all(1).float().mean() > 0.5:  # some of SMPL-X's files have no layout
        uvs = _unwrapped(body)
    squares = int((uvs[..., 0].max() - 1e-4).ceil().clamp(min=1))  # a skirt has a unit square beside the body's
    return uvs * torch.tensor([1 / squares, -1]) + torch.tensor([0, 1]), squares


def _unwrapped(body: BodyModel) -> Tensor:
    atlas, packing = xatlas.Atlas(), xatlas.PackOptions()
    packing.padding, packing.resolution = _GUTTER, 2048
    # In millimetres: xatlas skips triangles below a fixed area, which in metres would be all of the face.
    atlas.add_mesh(1000 * body.template.numpy(), body.faces.numpy().astype(np.uint32))
    atlas.generate(pack_options=packing)
    _, faces, uvs = atlas[0]
    return torch.from_numpy(uvs[faces])
