"""Users' own image files, read upright and as 8-bit sRGB arrays."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from pi_heif import register_heif_opener
from PIL import ExifTags, Image, ImageCms, ImageFile, ImageOps

from splatar.capture.probe import MAX_SIDE
from splatar.errors import SplatarError

Size = tuple[int, int]  # width, height

register_heif_opener()
# Pillow goes by the content, whatever the name, and would hand PostScript to Ghostscript.
_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "TIFF", "AVIF", "HEIF")
_DAMAGE = (OSError, EOFError, SyntaxError, ValueError, TypeError, RuntimeError, struct.error)


@contextmanager
def _opened(path: Path) -> Iterator[ImageFile.ImageFile]:
    try:
        with Image.open(path, formats=_FORMATS) as image:
            if max(image.size) > MAX_SIDE:
                raise SplatarError(f"{path} is {image.width}×{image.height} pixels; the limit is {MAX_SIDE} a side.")
            yield image
    except Image.DecompressionBombError as error:
        raise SplatarError(f"{path} has too many pixels; the limit is {MAX_SIDE} a side.") from error
    except _DAMAGE as error:
        raise SplatarError(f"{path} is missing or damaged, or is not an image.") from error


def open_upright(path: Path) -> Image.Image:
    with _opened(path) as image:
        return ImageOps.exif_transpose(image)


def is_plain(path: Path) -> bool:
    """Whether this file can go into a capture as it is: an 8-bit RGB PNG or JPEG with no profile, turn or position."""
    with _opened(path) as image:
        return (
            image.format in ("PNG", "JPEG")
            and image.tile[0].args in ("RGB", ("RGB", ""))  # Pillow calls 16 bits RGB too, but for this.
            and not image.has_transparency_data
            and not _to_srgb(image.info.get("icc_profile"), "RGB")
            and image.getexif().get(ExifTags.Base.Orientation, 1) == 1
            and ExifTags.Base.GPSInfo not in image.getexif()
        )


@lru_cache(maxsize=4)
def _to_srgb(icc: bytes | None, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None if the colours are sRGB already. Viewers also take them for that if the profile does not fit."""
    try:
        profile = ImageCms.getOpenProfile(io.BytesIO(icc or b""))
        if "sRGB" in ImageCms.getProfileDescription(profile):
            return None
        return ImageCms.buildTransform(profile, ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None


def read_photo(path: Path) -> np.ndarray:
    """(H, W, 3) uint8, with any transparency over white."""
    image = open_upright(path)
    icc = image.info.get("icc_profile")
    if image.mode == "F":
        raise SplatarError(f"{path} holds floating-point values; export the pictures with 8 or 16 bits.")
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image if image.mode in ("RGB", "CMYK") else image.convert("RGB")
    transform = _to_srgb(icc, image.mode)
    return np.asarray(transform.apply(image) if transform else image.convert("RGB"))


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
