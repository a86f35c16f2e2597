"""However a photo is stored, the capture holds the same upright 8-bit sRGB picture, and no place."""

import struct
import subprocess

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image, ImageCms

from splatar.capture.frames import extract_frames
from splatar.capture.pictures import read_photo
from splatar.errors import SplatarError
from splatar.formats.capture import CAPTURE_FILE, Capture
from splatar.formats.images import read_image
from splatar.settings.sections import FrameSettings, SplitSettings

Y, X = np.mgrid[:64, :96]
PHOTO = np.dstack([20 + 2 * X, 30 + 3 * Y, 200 - X]).astype(np.uint8)
# The columns are the primaries in XYZ under D50, as Apple's profile has them.
P3 = np.array([[0.5151, 0.2920, 0.1571], [0.2412, 0.6922, 0.0666], [-0.0011, 0.0419, 0.7841]])
SRGB_TO_P3 = np.array([[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]])


def display_p3():
    """sRGB's profile, with P3's primaries and name."""
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    data = bytearray(srgb.replace("sRGB".encode("utf-16-be"), "D P3".encode("utf-16-be")))
    for tag, primary in zip((b"rXYZ", b"gXYZ", b"bXYZ"), P3.T, strict=True):
        (start,) = struct.unpack_from(">I", data, data.index(tag) + 4)
        struct.pack_into(">3i", data, start + 8, *np.rint(primary * 65536).astype(int))
    return bytes(data)


def from_a_phone(path):
    """In Display P3, lying on its side, with the place where it was taken."""
    linear = np.where(PHOTO < 11, PHOTO / 255 / 12.92, ((PHOTO / 255 + 0.055) / 1.055) ** 2.4) @ SRGB_TO_P3.T
    wide = np.rint(255 * (1.055 * linear ** (1 / 2.4) - 0.055)).astype(np.uint8)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation], exif[ExifTags.Base.GPSInfo] = 6, {ExifTags.GPS.GPSMapDatum: "Atlantis"}
    image = Image.fromarray(np.rot90(wide))
    image = pillow_heif.from_pillow(image) if path.suffix == ".HEIC" else image
    image.save(path, exif=exif.tobytes(), icc_profile=display_p3(), quality=95)


def with_a_place(path):
    (exif := Image.Exif())[ExifTags.Base.GPSInfo] = {ExifTags.GPS.GPSMapDatum: "Atlantis"}
    Image.fromarray(PHOTO).save(path, exif=exif, quality=95)


WRITERS = {
    ".HEIC": from_a_phone,
    ".JPG": from_a_phone,
    ".avif": from_a_phone,
    ".jpeg": with_a_place,
    ".png": lambda path: cv2.imwrite(str(path), 257 * PHOTO[..., ::-1].astype(np.uint16)),
    ".tif": lambda path: cv2.imwrite(str(path), 257 * PHOTO[..., ::-1].astype(np.uint16)),
    ".webp": lambda path: Image.fromarray(PHOTO).convert("RGBA").save(path, lossless=True),
    ".jpg": lambda path: Image.fromarray(PHOTO).convert("CMYK").save(path, quality=95),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_storage_does_not_change_the_picture(tmp_path, suffix):
    WRITERS[suffix](first := tmp_path / f"IMG_0{suffix}")
    for number in range(1, 4):
        (tmp_path / f"IMG_{number}{suffix}").write_bytes(first.read_bytes())
    (tmp_path / f"._IMG_0{suffix}").write_bytes(b"\0\5\x16\7")  # what macOS leaves on a memory stick
    extract_frames(tmp_path, out := tmp_path / "out", FrameSettings(), SplitSettings())
    views = Capture.load(out / CAPTURE_FILE).views
    image = read_image(out / views[0].image)
    assert (len(views), image.dtype) == (4, np.uint8)
    assert np.abs(image - PHOTO.astype(float)).mean() < 1.5
    assert b"Atlantis" not in (out / views[0].image).read_bytes()


def test_postscript_posing_as_a_picture_is_not_run(tmp_path, monkeypatch):
    Image.fromarray(PHOTO).save(path := tmp_path / "photo.png", "EPS")
    monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: pytest.fail("A program was started."))
    with pytest.raises(SplatarError, match="is not an image"):
        read_photo(path)
