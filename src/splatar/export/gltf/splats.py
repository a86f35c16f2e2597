"""Still splats as a point primitive with KHR_gaussian_splatting."""

import math

import torch
import torch.nn.functional as F

from splatar.export.gltf.document import VERTICES, Document
from splatar.formats.ply import SH_CONSTANT, Gaussians

_EXTENSION = "KHR_gaussian_splatting"
_POINTS = 0


def encode_splats(gaussians: Gaussians, name: str) -> bytes:
    document = Document()
    document.add("extensionsUsed", _EXTENSION)
    own = {
        "ROTATION": F.normalize(gaussians.quats).roll(-1, 1),  # xyzw
        "SCALE": gaussians.scales,
        "OPACITY": gaussians.opacities,
    }
    for index, coefficients in enumerate(gaussians.harmonics.unbind(1)):
        degree = math.isqrt(index)
        own[f"SH_DEGREE_{degree}_COEF_{index - degree**2}"] = coefficients
    attributes = {f"{_EXTENSION}:{key}": document.accessor(values.numpy(), VERTICES) for key, values in own.items()}
    attributes["POSITION"] = document.accessor(gaussians.means.numpy(), VERTICES, bounds=True)

    # A reader without the extension draws points in these colours, which glTF wants linear.
    srgb = (SH_CONSTANT * gaussians.harmonics[:, 0] + 0.5).clamp(0, 1)
    linear = torch.where(srgb > 0.04045, ((srgb + 0.055) / 1.055) ** 2.4, srgb / 12.92)
    fallback = (65535 * torch.cat([linear, gaussians.opacities[:, None]], 1)).round().numpy().astype("uint16")
    attributes["COLOR_0"] = document.accessor(fallback, VERTICES, normalized=True)

    extension = {"kernel": "ellipse", "colorSpace": "srgb_rec709_display"}
    primitive = {"mode": _POINTS, "attributes": attributes, "extensions": {_EXTENSION: extension}}
    mesh = document.add("meshes", {"name": name, "primitives": [primitive]})
    return document.encode([document.add("nodes", {"name": name, "mesh": mesh})])
