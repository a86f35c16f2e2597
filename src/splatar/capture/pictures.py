"""Users' own image files, read upright and as 8-bit arrays."""

from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

from splatar.capture.probe import MAX_SIDE
from splatar.errors import SplatarError

Size = tuple[int, int]  # width, height


def open_upright(path: Path) -> Image.Image:
    if path.suffix.lower() in (".heic", ".heif"):
        raise SplatarError(f"{path} is in the HEIC format; export the pictures as JPEG or PNG.")
    try:
        with Image.open(path) as image:
            if max(image.size) > MAX_SIDE:
                raise SplatarError(f"{path} is {image.width}×{image.height} pixels; the limit is {MAX_SIDE} a side.")
            return ImageOps.exif_transpose(image)
    except Image.DecompressionBombError as error:
        raise SplatarError(f"{path} has too many pixels; the limit is {MAX_SIDE} a side.") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise SplatarError(f"{path} is missing or damaged, or is not an image.") from error


def is_plain(path: Path) -> bool:
    """Whether this readable file can go into a capture as it is: an upright, opaque RGB PNG or JPEG."""
    with Image.open(path) as image:
        upright = image.getexif().get(ExifTags.Base.Orientation, 1) == 1
        return upright and image.mode == "RGB" and image.format in ("PNG", "JPEG") and not image.has_transparency_data


def read_photo(path: Path) -> np.ndarray:
    """(H, W, 3) uint8, with any transparency over white."""
    image = open_upright(path)
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image.convert("RGB"))


def read_mask(path: Path) -> np.ndarray:
    """(H, W) uint8, 255 on the person: a cut-out's alpha, or else the brightness, so that 0/1 and colours work too."""
    image = open_upright(path)
    mask = np.asarray(image if image.mode in ("L", "I", "I;16", "F") else image.convert("RGBA"))
    if mask.ndim == 3:
        mask = mask[..., 3] if mask[..., 3].min() < 255 else mask[..., :3].max(axis=-1)
    return cv2.convertScaleAbs(mask, alpha=255 / max(1, float(mask.max())))


def shrink(array: np.ndarray, path: Path, source: Size, size: Size, how: int = cv2.INTER_AREA) -> np.ndarray:
    """Bring an array that was read from `path` from the size that all of a subject's pictures share to `size`."""
    height, width = array.shape[:2]
    if (width, height) != source:
        raise SplatarError(f"{path} is {width}×{height} pixels, but the first frame is {source[0]}×{source[1]}.")
    return array if source == size else cv2.resize(array, size, interpolation=how)
