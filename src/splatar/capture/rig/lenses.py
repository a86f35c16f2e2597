"""Taking a camera's pictures to those of a pinhole camera of the capture's size."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pycolmap

from splatar.capture.pictures import Size
from splatar.errors import SplatarError

_MAX_STRETCH = 0.01
_NEGLIGIBLE = 0.1  # pixels of distortion
_ZOOMS = np.geomspace(1, 2, 71)


@dataclass(frozen=True)
class Pinhole:
    K: np.ndarray  # (3, 3)
    sources: np.ndarray | None  # (H, W, 2) where each pixel lies in the camera's own picture, if the lens distorts

    @staticmethod
    def of(lens: pycolmap.Camera, size: Size, name: str) -> "Pinhole":
        """It is zoomed in until the camera's picture fills its corners."""
        factors, own = np.divide(size, (lens.width, lens.height)), lens.calibration_matrix()

        def sources(K: np.ndarray, xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
            pixels = np.stack(np.broadcast_arrays(xs, ys[:, None], 1.0), -1).reshape(-1, 3)
            return lens.img_from_cam(pixels @ np.linalg.inv(K).T).reshape(len(ys), -1, 2) * factors

        xs, ys = (np.linspace(0.5, side - 0.5, 17) for side in size)
        for zoom in _ZOOMS:
            K = own * np.append(factors, 1)[:, None] * (zoom, zoom, 1)
            some = sources(K, xs, ys)
            if zoom == 1 and np.abs(some - np.stack(np.meshgrid(xs, ys), -1)).max() < _NEGLIGIBLE:
                return Pinhole(K, None)
            if (some >= 0).all() and (some <= size).all():
                return Pinhole(K, (sources(K, *(np.arange(side) + 0.5 for side in size)) - 0.5).astype(np.float32))
        raise SplatarError(f"The distortion of the camera {name!r} is too strong to undo; check its coefficients.")

    def straightened(self, picture: np.ndarray) -> np.ndarray:
        if self.sources is None:
            return picture
        return cv2.remap(picture, self.sources, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]


def check_shape(path: Path, size: Size, wanted: Size, what: str) -> None:
    """Refuse a file whose pictures are not scaled copies of those of `what`."""
    if abs(size[0] / size[1] * wanted[1] / wanted[0] - 1) > _MAX_STRETCH:
        raise SplatarError(
            f"{path} is {size[0]}×{size[1]} pixels, which is not the shape of {what}, {wanted[0]}×{wanted[1]}."
        )
