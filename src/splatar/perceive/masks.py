"""The masks stage: a soft matte for every view, and the clean plate of a static camera."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from tqdm import tqdm

from splatar.capture.splits import spread
from splatar.formats.atomic import atomic_folder
from splatar.formats.cameras import Cameras
from splatar.formats.capture import CAPTURE_FILE, Capture, View
from splatar.formats.documents import Document
from splatar.formats.images import read_image, write_image
from splatar.formats.observations import OBSERVATIONS_FILE, Observations
from splatar.formats.supplied import MASKS, supplied
from splatar.perceive.matte import finger_bones, refine_matte
from splatar.perceive.plate import build_plate

MASKS_FILE = "masks.json"
PLATE_FILE = "plate.png"
_PLATE_SAMPLES = 24


class MaskSummary(Document):
    version: Literal[1] = 1
    sharpness: tuple[float, ...]  # for each of the capture's views; 0 where there is no person


def sharpness(image: np.ndarray, matte: np.ndarray) -> float:
    """The root mean square of the Laplacian inside the person, in grey levels, after a blur that hides noise."""
    inside = cv2.erode(matte, np.ones((7, 7), np.uint8)) == 255
    left, top, width, height = cv2.boundingRect(inside.astype(np.uint8))
    if not width:
        return 0.0
    box = np.s_[top : top + height, left : left + width]
    grey = cv2.GaussianBlur(cv2.cvtColor(image[box], cv2.COLOR_RGB2GRAY).astype(np.float32), (3, 3), 0)
    return float(np.sqrt(np.mean(cv2.Laplacian(grey, cv2.CV_32F)[inside[box]] ** 2)))


def refine_masks(
    frames: Path, landmarks: Path, cameras: Path, out: Path, threads: int, sam: Path | None = None
) -> None:
    """Write `NNNNNN.png` (255 = person), `masks.json` and, for a static camera, `plate.png`.

    The outlines of `sam` are only softened. Without those, supplied masks are used as they are.
    """
    given = None if sam else supplied(frames, MASKS)
    views = Capture.load(frames / CAPTURE_FILE).views
    observations = Observations.load(landmarks / OBSERVATIONS_FILE)

    def read(view: View) -> tuple[np.ndarray, np.ndarray]:
        return read_image(frames / view.image), read_image((sam or given or landmarks) / view.png_name)

    plate = None
    if Cameras.load(cameras).static:
        rows = [row for row, view in enumerate(views) if observations.valid[row] and not view.held_out]
        plate = build_plate(read(views[row]) for row in spread(rows, _PLATE_SAMPLES))

    with atomic_folder(out) as folder, ThreadPoolExecutor(threads) as pool:

        def refine(row: int) -> float:
            image, rough = read(views[row])
            fingers = None if sam else finger_bones(rough.shape, observations.points[row], observations.confidence[row])
            matte = rough if given else refine_matte(image, rough, fingers, plate)
            write_image(folder / views[row].png_name, matte)
            return sharpness(image, matte)

        scores = tqdm(pool.map(refine, range(len(views))), total=len(views), desc="masks", unit="frame")
        MaskSummary(sharpness=tuple(scores)).save(folder / MASKS_FILE)
        if plate is not None:
            write_image(folder / PLATE_FILE, plate.image)
