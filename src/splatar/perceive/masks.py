"""The masks stage: a soft matte for every view."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial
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
from splatar.formats.supplied import MASKS, PLATES, supplied
from splatar.perceive.matte import finger_bones, refine_matte
from splatar.perceive.plate import Plate, build_plate, everybody

MASKS_FILE = "masks.json"
_PLATE_SAMPLES = 24


class MaskSummary(Document):
    version: Literal[1] = 1
    sharpness: tuple[float, ...]  # for each of the capture's views; 0 for an invalid one


def sharpness(image: np.ndarray, matte: np.ndarray) -> float:
    """The root mean square of the Laplacian inside the person, in grey levels, after a blur that hides noise."""
    inside = cv2.erode(matte, np.ones((7, 7), np.uint8)) == 255
    left, top, width, height = cv2.boundingRect(inside.astype(np.uint8))
    if not width:
        return 0.0
    box = np.s_[top : top + height, left : left + width]
    grey = cv2.GaussianBlur(cv2.cvtColor(image[box], cv2.COLOR_RGB2GRAY).astype(np.float32), (3, 3), 0)
    return float(np.sqrt(np.mean(cv2.Laplacian(grey, cv2.CV_32F)[inside[box]] ** 2)))


def _plate(frames: Path, landmarks: Path, views: list[View]) -> Plate | None:
    """From one static camera's valid training `views`, unless there is a photo of the empty set."""
    if not views:
        return None
    if photo := supplied(frames, f"{PLATES}/{views[0].camera}.png"):
        image = read_image(photo)
        return Plate(image, np.ones(image.shape[:2], bool))
    samples = (views[index] for index in spread(list(range(len(views))), _PLATE_SAMPLES))
    return build_plate((read_image(frames / view.image), everybody(landmarks, view)) for view in samples)


def refine_masks(
    frames: Path, landmarks: Path, cameras: Path, out: Path, threads: int, sam: Path | None = None
) -> None:
    """Write `NNNNNN.png` (255 = person) and `masks.json`.

    The outlines of `sam` are only softened. Without those, supplied masks are used as they are.
    """
    given = None if sam else supplied(frames, MASKS)
    capture, seen = Capture.load(frames / CAPTURE_FILE), Observations.load(landmarks / OBSERVATIONS_FILE)
    views, static, scores = capture.views, Cameras.load(cameras).static, {}

    with (
        atomic_folder(out) as folder,
        ThreadPoolExecutor(threads) as pool,
        tqdm(total=len(views), desc="masks", unit="frame") as progress,
    ):

        def refine(plate: Plate | None, row: int) -> None:
            source, target = (sam or given or landmarks) / views[row].png_name, folder / views[row].png_name
            if given or not seen.valid[row]:
                shutil.copyfile(source, target)
            if seen.valid[row]:
                image, matte = read_image(frames / views[row].image), read_image(source)
                if not given:
                    fingers = None if sam else finger_bones(matte.shape, seen.points[row], seen.confidence[row])
                    write_image(target, matte := refine_matte(image, matte, fingers, plate))
                scores[row] = sharpness(image, matte)
            progress.update()

        for rows in capture.by_camera().values():
            training = [views[row] for row in rows if seen.valid[row] and not views[row].held_out]
            list(pool.map(partial(refine, _plate(frames, landmarks, training) if static and not given else None), rows))
        MaskSummary(sharpness=tuple(scores.get(row, 0.0) for row in range(len(views)))).save(folder / MASKS_FILE)
