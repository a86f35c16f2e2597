"""The splatting interface: checks the input and hands it to a back end.

A back end takes each splat's `shape` as one row: a scale (1), a wxyz quaternion and three scales
(7), or a row-major matrix of axes (9). Its camera is the 3x4 `projection`, K [R | t].
"""

import torch
from torch import Tensor

from splatar.errors import SplatarError
from splatar.render import reference
from splatar.render.cpu import function

MAX_SIDE = 16384  # pixels
_BACKENDS = {"reference": reference.render, "cpu": function.render}


def rasterize(
    means: Tensor,  # (N, 3) world, metres
    quats: Tensor | None,  # (N, 4) wxyz, of any length; None for isotropic splats
    scales: Tensor,  # (N, 3) standard deviations in metres; (N,) for isotropic splats
    opacities: Tensor,  # (N,)
    colors: Tensor,  # (N, C)
    viewmat: Tensor,  # (4, 4) world to camera
    K: Tensor,  # (3, 3) pixels, with centres at +0.5
    width: int,
    height: int,
    backend: str = "auto",
    antialias: bool = False,
) -> tuple[Tensor, Tensor]:
    """Draw Gaussians front to back. Returns the image (H, W, C) over black, and alpha (H, W).

    Differentiable in every tensor. `antialias` fades each splat by as much as the low-pass filter
    enlarges it. Splats that hold a NaN or an infinity are left out.
    """
    _expect("means", means, None, 3)
    if quats is None:
        _expect("scales", scales, len(means))
        shapes = scales[:, None]
    else:
        _expect("quats", quats, len(means), 4)
        _expect("scales", scales, len(means), 3)
        shapes = torch.cat([quats, scales], dim=1)
    return _render(means, shapes, opacities, colors, viewmat, K, width, height, backend, antialias)


def rasterize_axes(
    means: Tensor,  # (N, 3) world, metres
    axes: Tensor,  # (N, 3, 3) metres; the columns need be neither orthogonal nor independent
    opacities: Tensor,  # (N,)
    colors: Tensor,  # (N, C)
    viewmat: Tensor,  # (4, 4) world to camera
    K: Tensor,  # (3, 3) pixels, with centres at +0.5
    width: int,
    height: int,
    backend: str = "auto",
    antialias: bool = False,
) -> tuple[Tensor, Tensor]:
    """Like `rasterize`, for Gaussians whose covariance is `axes @ axes.mT`."""
    _expect("means", means, None, 3)
    _expect("axes", axes, len(means), 3, 3)
    shapes = axes.flatten(1)
    return _render(means, shapes, opacities, colors, viewmat, K, width, height, backend, antialias)


def _render(
    means: Tensor,
    shapes: Tensor,
    opacities: Tensor,
    colors: Tensor,
    viewmat: Tensor,
    K: Tensor,
    width: int,
    height: int,
    backend: str,
    antialias: bool,
) -> tuple[Tensor, Tensor]:
    _expect("opacities", opacities, len(means))
    _expect("colors", colors, len(means), None)
    _expect("viewmat", viewmat, 4, 4)
    _expect("K", K, 3, 3)
    if not (1 <= width <= MAX_SIDE and 1 <= height <= MAX_SIDE):
        raise SplatarError(f"An image has 1 to {MAX_SIDE} pixels a side, not {width} by {height}.")
    render = _BACKENDS.get("cpu" if backend == "auto" else backend)
    if render is None:
        names = ", ".join(["auto", *_BACKENDS])
        raise SplatarError(f"There is no rasteriser back end {backend!r}; choose from {names}.")
    projection = K.to(means) @ viewmat[:3].to(means)
    return render(means, shapes, opacities, colors, projection, int(width), int(height), antialias)


def _expect(name: str, tensor: Tensor, *shape: int | None) -> None:
    """Refuse any other shape, since the kernels do not check bounds. None allows any size."""
    if tensor.ndim != len(shape) or any(
        wanted not in (None, size) for wanted, size in zip(shape, tensor.shape, strict=True)
    ):
        wanted = str(shape).replace("None", "any")
        raise SplatarError(f"`{name}` must have shape {wanted}, not {tuple(tensor.shape)}.")
