"""Inria's diff-gaussian-rasterization as a back end, for those who have installed it.

It knows only centred cameras and gives them no gradient. So the splats are handed over already
transformed, into a space where the camera is the same for every image of a size.
"""

import torch
from torch import Tensor

from splatar.errors import SplatarError
from splatar.render import reference
from splatar.render.conventions import NEAR

_ZOOM = 0.2 / NEAR  # its near plane is fixed at 0.2


def render(
    means: Tensor,
    shapes: Tensor,
    opacities: Tensor,
    colors: Tensor,
    projection: Tensor,
    width: int,
    height: int,
    antialias: bool,
) -> tuple[Tensor, Tensor]:
    """The image (H, W, C) and alpha (H, W). `splats.py` describes the arguments."""
    try:
        from diff_gaussian_rasterization import GaussianRasterizationSettings, GaussianRasterizer
    except ImportError as error:
        raise SplatarError(f"The inria back end needs diff-gaussian-rasterization, which fails: {error}.") from error

    kept = reference.drawn_in_order(means, shapes, opacities, colors, projection)
    means, axes, opacities = means[kept], reference.axes_of(shapes[kept]), opacities[kept]
    if antialias:
        opacities = opacities * reference.fade(reference.project(means, axes, projection, width, height)[1])

    # x / z and y / z run from -1 to 1 across the image: a field of view of 90° both ways.
    space = _ZOOM * means.new_tensor([[2 / width, 0, -1], [0, 2 / height, -1], [0, 0, 1]]) @ projection
    points, axes = means @ space[:, :3].T + space[:, 3], space[:, :3] @ axes
    covariances = (axes @ axes.mT).flatten(1)[:, [0, 1, 2, 4, 5, 8]]
    identity = torch.eye(4, device=means.device)
    settings = {
        "image_height": height,
        "image_width": width,
        "tanfovx": 1.0,
        "tanfovy": 1.0,
        "bg": identity.new_zeros(3),
        "scale_modifier": 1.0,
        "viewmatrix": identity,
        "projmatrix": identity[:, [0, 1, 2, 2]],  # for row vectors: w = z
        "sh_degree": 0,
        "campos": identity.new_zeros(3),
        "prefiltered": False,
        "debug": False,
        "antialiasing": False,  # only the later branches have it
    }
    rasterizer = GaussianRasterizer(
        GaussianRasterizationSettings(*(settings[name] for name in GaussianRasterizationSettings._fields))
    )
    splats = {"means3D": points.float(), "opacities": opacities[:, None].float(), "cov3D_precomp": covariances.float()}

    # It draws three channels and no alpha, which is a channel of ones.
    layers = torch.nn.functional.pad(colors[kept].float(), (0, 3 - colors.shape[1] % 3), value=1)
    passes = [
        rasterizer(**splats, means2D=torch.zeros_like(group), colors_precomp=group)[0] for group in layers.split(3, 1)
    ]
    result = torch.cat(passes).to(means)
    return result[: colors.shape[1]].permute(1, 2, 0).contiguous(), result[-1]
