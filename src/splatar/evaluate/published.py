"""The figures in ExAvatar's paper (Moon, Shiratori and Saito, ECCV 2024), under our names for their protocols."""

from typing import NamedTuple

from splatar.formats.capture import Layout


class Published(NamedTuple):
    table: str
    layout: Layout
    subjects: tuple[str, ...]  # the figures are the mean over these
    protocol: str
    scores: dict[str, float]


def _images(psnr: float, ssim: float, lpips: float) -> dict[str, float]:
    return {"psnr": psnr, "ssim": ssim, "lpips_alex": lpips}


_NEUMAN, _XHUMANS = ("bike", "citron", "jogging", "seattle"), ("00028", "00034", "00087")
_GEOMETRY = {"iou": 0.9611, "depth_mm": 10.97, "normals": 0.868}

PUBLISHED = (
    Published("Table 1", "neuman", _NEUMAN, "background_fitted", _images(27.47, 0.90, 0.10)),
    Published("Table 2", "neuman", _NEUMAN, "masked_fitted", _images(34.80, 0.984, 0.009)),
    Published("Table 3", "xhumans", ("00028",), "masked_unfitted", _images(30.58, 0.981, 0.018)),
    Published("Table 3", "xhumans", ("00034",), "masked_unfitted", _images(28.75, 0.966, 0.029)),
    Published("Table 3", "xhumans", ("00087",), "masked_unfitted", _images(32.01, 0.972, 0.025)),
    # The paper does not say which of the test frames these two are on.
    Published("Table 5, on a subset", "xhumans", _XHUMANS, "face_unfitted", _images(22.07, 0.693, 0.06)),
    Published("Table B, on a subset", "xhumans", _XHUMANS, "geometry", _GEOMETRY),
)
