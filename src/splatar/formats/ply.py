"""3D Gaussian Splatting's PLY file, laid out as Kerbl et al.'s (2023) trainer writes it.

Viewers take such a file to have y down and z forward. Our world has y up, so files are turned half round x.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.errors import SplatarError
from splatar.formats.atomic import atomic_file

SH_CONSTANT = 0.28209479177387814  # the value of the harmonic of degree 0
_COEFFICIENT_COUNTS = (1, 4, 9, 16)
_HALF_TURN_SIGNS = (1, -1, -1, 1, -1, 1, 1, -1, 1, -1, 1, -1, -1, 1, -1, 1)  # of the harmonics
_SMALLEST_SCALE, _OPACITY_MARGIN = 1e-9, 1e-6  # keep the stored logarithms finite


@dataclass(frozen=True)
class Gaussians:
    means: Tensor  # (N, 3) metres
    quats: Tensor  # (N, 4) wxyz
    scales: Tensor  # (N, 3) standard deviations, metres
    opacities: Tensor  # (N,) from 0 to 1
    harmonics: Tensor  # (N, 1, 4, 9 or 16, 3); a colour is their sum in the direction of view, plus 0.5


def plain_harmonics(colors: Tensor) -> Tensor:
    """The (N, 1, 3) harmonics of (N, 3) colours that look the same from all sides."""
    return (colors[:, None] - 0.5) / SH_CONSTANT


def _half_turned(gaussians: Gaussians) -> Gaussians:
    """Turned half round x. Each splat's own y and z are flipped too, which leaves its shape as it is."""
    like = gaussians.means.new_tensor
    return replace(
        gaussians,
        means=gaussians.means * like([1, -1, -1]),
        quats=gaussians.quats * like([1, 1, -1, -1]),
        harmonics=gaussians.harmonics * like(_HALF_TURN_SIGNS[: gaussians.harmonics.shape[1]])[:, None],
    )


def _property_names(coefficients: int) -> list[str]:
    counts = {"f_dc": 3, "f_rest": 3 * (coefficients - 1), "opacity": 0, "scale": 3, "rot": 4}
    return [
        name
        for stem, count in counts.items()
        for name in ([stem] if stem == "opacity" else [f"{stem}_{index}" for index in range(count)])
    ]


def write_ply(path: Path, gaussians: Gaussians, *, antialiased: bool = False) -> None:
    """`antialiased` tells viewers that the splats were trained with that filter, in Brush's words."""
    gaussians = _half_turned(gaussians)
    columns = [
        gaussians.means,
        torch.zeros_like(gaussians.means),  # normals, which readers with a fixed layout expect
        gaussians.harmonics[:, 0],
        gaussians.harmonics[:, 1:].mT.flatten(1),  # all of red, then green, then blue
        gaussians.opacities.logit(_OPACITY_MARGIN)[:, None],
        gaussians.scales.clamp(min=_SMALLEST_SCALE).log(),
        F.normalize(gaussians.quats, dim=1),
    ]
    names = ["x", "y", "z", "nx", "ny", "nz", *_property_names(gaussians.harmonics.shape[1])]
    header = ["ply", "format binary_little_endian 1.0", *(["comment SplatRenderMode: mip"] if antialiased else [])]
    header += [f"element vertex {len(gaussians.means)}", *(f"property float {name}" for name in names), "end_header\n"]
    with atomic_file(path) as partial, partial.open("wb") as file:
        file.write("\n".join(header).encode())
        file.write(torch.cat(columns, 1).numpy(force=True).astype("<f4", copy=False).data)


def read_ply(path: Path) -> Gaussians:
    """Properties are found by name, so their order, their types and any others do not matter."""
    from trimesh.exchange.ply import load_ply  # slow to import

    try:
        with path.open("rb") as file:
            vertex = load_ply(file, skip_materials=True)["metadata"]["_ply_raw"]["vertex"]
        coefficients = 1 + sum(name.startswith("f_rest_") for name in vertex["properties"]) // 3
        _COEFFICIENT_COUNTS.index(coefficients)
        columns = [np.ravel(vertex["data"][name]) for name in ("x", "y", "z", *_property_names(coefficients))]
        table = torch.from_numpy(np.stack(columns, 1, dtype=np.float32))
    except OSError as error:
        raise SplatarError(f"Cannot read {path}: {error.strerror}.") from error
    except (LookupError, ValueError, TypeError, OverflowError, SyntaxError) as error:
        raise SplatarError(f"{path} is damaged, or is not a PLY file of Gaussian splats.") from error
    means, base, rest, opacities, scales, quats = table.split([3, 3, 3 * coefficients - 3, 1, 3, 4], 1)
    harmonics = torch.cat([base[:, None], rest.unflatten(1, (3, coefficients - 1)).mT], 1)
    gaussians = Gaussians(means, quats, scales.exp(), opacities[:, 0].sigmoid(), harmonics)
    if not all(part.isfinite().all() for part in vars(gaussians).values()):
        raise SplatarError(f"{path} is damaged: some of its values are not finite.")
    return _half_turned(gaussians)
