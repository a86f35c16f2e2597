"""The path of a camera that moves."""

from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from splatar.capture.splits import spread
from splatar.formats.cameras import Cameras
from splatar.formats.capture import Capture
from splatar.formats.colmap import scene_points, view_cameras
from splatar.formats.images import read_image
from splatar.formats.observations import OBSERVATIONS_FILE, Observations
from splatar.perceive.locate import KeyFrame, locate
from splatar.perceive.plate import clear_of_person, everybody
from splatar.perceive.reconstruction import image_name, reconstruct
from splatar.settings.scene import CameraSettings


def recover_path(frames: Path, landmarks: Path, capture: Capture, settings: CameraSettings, threads: int) -> Cameras:
    """COLMAP reconstructs some of the training views. Every other view is then located against that fixed model."""
    views, full = capture.views, np.array([capture.width, capture.height])
    size = (full * min(1, settings.max_side / full.max())).round().astype(int)

    def picture(row: int) -> tuple[np.ndarray, np.ndarray]:
        image, mask = (
            cv2.resize(layer, size.tolist(), interpolation=cv2.INTER_AREA)
            for layer in (read_image(frames / views[row].image), everybody(landmarks, views[row]))
        )
        return image, clear_of_person(mask)

    rows = spread(Observations.load(landmarks / OBSERVATIONS_FILE).training_rows(capture), settings.key_frames)
    print(f"Recovering the camera's path from {len(rows)} frames.")
    model = reconstruct(((row, *picture(row)) for row in rows), threads)
    (lens,) = model.cameras.values()
    keys = {row: image for row in rows if (image := model.find_image_with_name(image_name(row))) and image.has_pose}
    located = {row: image.cam_from_world().matrix() for row, image in keys.items()}

    @lru_cache(4)
    def key_frame(row: int) -> KeyFrame:
        return KeyFrame.of(model, keys[row], cv2.cvtColor(picture(row)[0], cv2.COLOR_RGB2GRAY))

    # Training views first, so that none starts from a held-out one's camera.
    others = sorted((row for row in range(len(views)) if row not in keys), key=lambda row: views[row].held_out)
    for row in tqdm(others, desc="cameras", unit="frame"):
        photo, clear = picture(row)
        nearest = [key_frame(key) for key in sorted(keys, key=lambda key: abs(key - row))[:2]]
        guess = located[min(located, key=lambda known: abs(known - row))]
        if (found := locate(cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY), clear, nearest, lens, guess)) is not None:
            located[row] = found

    K = [lens.calibration_matrix() * np.append(full / size, 1)[:, None]] * len(views)
    every = view_cameras(capture, K, located)
    training = view_cameras(capture, K, {row: found for row, found in located.items() if not views[row].held_out})
    return Cameras(
        width=capture.width,
        height=capture.height,
        static=False,
        source="reconstructed",
        views=tuple((every if view.held_out else training)[row] for row, view in enumerate(views)),
        points=scene_points(model, set(model.reg_image_ids())),
    )
