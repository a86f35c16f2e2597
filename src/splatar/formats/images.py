"""Image files as RGB arrays. Bytes go through Python, since OpenCV cannot open every file name."""

from pathlib import Path

import cv2
import numpy as np

from splatar.errors import SplatarError

_JPEG = [cv2.IMWRITE_JPEG_QUALITY, 97, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]


def _swap_red_and_blue(image: np.ndarray) -> np.ndarray:
    if image.ndim == 2:
        return image
    return cv2.cvtColor(image, cv2.COLOR_BGR2RGB if image.shape[2] == 3 else cv2.COLOR_BGRA2RGBA)


def read_image(path: Path) -> np.ndarray:
    """uint8: (H, W) grey, (H, W, 3) RGB or (H, W, 4) RGBA, as stored."""
    data = np.fromfile(path, np.uint8) if path.is_file() else np.empty(0)
    image = cv2.imdecode(data, cv2.IMREAD_UNCHANGED) if data.size else None
    if image is None:
        raise SplatarError(f"{path} is missing, or is not an image.")
    return _swap_red_and_blue(image)


def encode_image(image: np.ndarray, suffix: str) -> bytes:
    return cv2.imencode(suffix, _swap_red_and_blue(image), _JPEG if suffix == ".jpg" else [])[1].tobytes()


def write_image(path: Path, image: np.ndarray) -> None:
    """Not atomic by itself: images are written inside an `atomic_folder`."""
    path.write_bytes(encode_image(image, path.suffix))
