"""The splatting interface: checks the input and hands it to a back end.

A back end takes each splat's `shape` as one row: a scale (1), a wxyz quaternion and three scales
(7), or a row-major matrix of axes (9). Its camera is the 3x4 `projection`, K [R | t].
"""

from collections.abc import Callable

import torch
from torch import Tensor

from splatar.errors import SplatarError
from splatar.render import gpu, inria, reference
from splatar.render.cpu import function

MAX_SIDE = 16384  # pixels
MAX_SPLATS = 1 << 27
BACKENDS = "auto", "reference", "cpu", "triton", "inria"

Pictures = tuple[Tensor, Tensor]


def default_backend(device: torch.device) -> str:
    return "cpu" if device.type == "cpu" else "triton"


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
) -> Pictures:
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
) -> Pictures:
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
) -> Pictures:
    _expect("opacities", opacities, len(means))
    _expect("colors", colors, len(means), None)
    _expect("viewmat", viewmat, 4, 4)
    _expect("K", K, 3, 3)
    expect_size(width, height)
    if len(means) > MAX_SPLATS:
        raise SplatarError(f"At most {MAX_SPLATS:,} splats can be drawn at once, not {len(means):,}.")
    if backend not in BACKENDS:
        raise SplatarError(f"There is no rasteriser back end {backend!r}; choose from {', '.join(BACKENDS)}.")
    if any(x.device != means.device for x in (shapes, opacities, colors)):
        raise SplatarError(f"All of the splats' tensors must be on one device, and `means` is on {means.device}.")
    if backend in ("triton", "inria") and means.is_cpu:
        raise SplatarError(f"The {backend} back end draws on an NVIDIA GPU, but the splats are on the CPU.")
    backend = default_backend(means.device) if backend == "auto" else backend

    # Not a matrix product: where those may use TF32, the picture would move by a part of a pixel.
    projection = (K.to(means)[:, :, None] * viewmat[:3].to(means)).sum(1)
    view = projection, int(width), int(height), bool(antialias)
    if backend in ("reference", "inria"):
        return (reference if backend == "reference" else inria).render(means, shapes, opacities, colors, *view)
    draw = function.draw if backend == "cpu" else gpu.checked_kernels(means.device).splats

    def draw_three(opacities: Tensor, colors: Tensor) -> Pictures:
        splats = means.float(), shapes.float(), opacities.float(), colors.float()
        image, alpha = draw(*splats, projection.float(), *view[1:])
        return image.to(means), alpha.to(means)

    return _in_passes(draw_three, opacities, colors)


def _in_passes(draw: Callable[[Tensor, Tensor], Pictures], opacities: Tensor, colors: Tensor) -> Pictures:
    """The kernels keep three channels in registers. Others take a pass for each three."""
    channels = colors.shape[1]
    if channels == 3:
        return draw(opacities, colors)
    opacities = opacities.where(colors.isfinite().all(1), 0)
    padded = torch.nn.functional.pad(colors, (0, -channels % 3 if channels else 3))
    passes = [draw(opacities, group) for group in padded.split(3, dim=1)]
    return torch.cat([image for image, _ in passes], -1)[..., :channels].contiguous(), passes[0][1]


def expect_size(width: int, height: int) -> None:
    if not (1 <= width <= MAX_SIDE and 1 <= height <= MAX_SIDE):
        raise SplatarError(f"An image has 1 to {MAX_SIDE} pixels a side, not {width} by {height}.")


def _expect(name: str, tensor: Tensor, *shape: int | None) -> None:
    """Refuse any other shape, since the kernels do not check bounds. None allows any size."""
    if tensor.ndim != len(shape) or any(
        wanted not in (None, size) for wanted, size in zip(shape, tensor.shape, strict=True)
    ):
        wanted = str(shape).replace("None", "any")
        raise SplatarError(f"`{name}` must have shape {wanted}, not {tuple(tensor.shape)}.")
