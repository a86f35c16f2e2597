"""The least time in which this machine could draw a scene: by its bytes, and by its arithmetic.

The bytes are the inputs and outputs, each moved once at the speed of a large copy. The arithmetic is
that of projecting each splat that has opacity and blending only where it shows, at the speed of a
large matrix product. Sorting, binning and testing pixels that a splat misses count as free.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from splatar.render import reference
from splatar.render.conventions import LOW_PASS, MAX_ALPHA, MIN_ALPHA, MIN_TRANSMITTANCE

# Additions, multiplications and so on in `render/formulas/` and the blend, rounded: forward, and both ways.
_PER_SPLAT = 160, 500
_PER_BLEND = 22, 65
_SAMPLES = 200  # covered pixels at which the blends are counted


class Peaks(NamedTuple):
    bytes_per_ms: float
    operations_per_ms: float


def measure_peaks(device: torch.device, milliseconds: Callable[[Callable[[], object]], float]) -> Peaks:
    source, target = torch.ones(2, 1 << 25, device=device)
    side = 1024 if device.type == "cpu" else 8192
    matrix = torch.ones(side, side, device=device)
    copying, multiplying = milliseconds(lambda: target.copy_(source)), milliseconds(lambda: matrix @ matrix)
    return Peaks(2 * source.nbytes / copying, 2 * side**3 / multiplying)


def count_blends(scene: dict[str, Any], alpha: Tensor) -> float:
    """An estimate of the pairs of a splat and a pixel that it shows in. The scene has quaternions."""
    means, shapes = scene["means"], torch.cat([scene["quats"], scene["scales"]], 1)
    projection = scene["K"] @ scene["viewmat"][:3]
    order = reference.drawn_in_order(means, shapes, scene["opacities"], scene["colors"], projection)
    axes, opacities = reference.axes_of(shapes[order]), scene["opacities"][order]
    centres, covariances = reference.project(means[order], axes, projection, scene["width"], scene["height"])
    blurred = covariances + LOW_PASS * torch.eye(2)
    rows, reach = centres[:, 1].contiguous(), 3.4 * blurred[:, 1, 1].sqrt()
    covered, blends = alpha.cpu().nonzero().flip(1) + 0.5, 0
    for pixel in covered[torch.randint(len(covered), (_SAMPLES,))]:
        near = ((rows - pixel[1]).abs() < reach).nonzero()[:, 0]
        offsets = pixel - centres[near]
        distances = (offsets * torch.linalg.solve(blurred[near], offsets)).sum(1)
        alphas = (opacities[near] * (-distances / 2).exp()).clamp(max=MAX_ALPHA)
        blends += int(((1 - alphas[alphas >= MIN_ALPHA]).cumprod(0) > MIN_TRANSMITTANCE).sum())
    return blends / _SAMPLES * len(covered)


def floors(scene: dict[str, Any], blends: float, peaks: Peaks) -> tuple[list[float], list[float]]:
    """Milliseconds by bytes and by arithmetic, each forward and both ways."""
    inputs = sum(value.nbytes for value in scene.values() if torch.is_tensor(value))
    pixels = 4 * 4 * scene["width"] * scene["height"]
    splats = int((scene["opacities"] >= MIN_ALPHA).sum())
    moved = inputs + pixels, 3 * inputs + 2 * pixels
    operations = [splats * a + blends * b for a, b in zip(_PER_SPLAT, _PER_BLEND, strict=True)]
    return [size / peaks.bytes_per_ms for size in moved], [count / peaks.operations_per_ms for count in operations]
