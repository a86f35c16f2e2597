"""The cameras stage: supplied cameras, a recovered path, or a first guess of a camera that stands still."""

from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from splatar.capture.splits import spread
from splatar.formats.cameras import Cameras, ViewCamera
from splatar.formats.capture import CAPTURE_FILE, Capture
from splatar.formats.colmap import scene_points, view_cameras
from splatar.formats.images import read_image
from splatar.formats.supplied import CAMERAS, supplied
from splatar.perceive.locate import KeyFrame, locate
from splatar.perceive.plate import clear_of_person
from splatar.perceive.reconstruction import FOCAL_PER_SIDE, NoReconstruction, image_name, reconstruct
from splatar.settings.scene import CameraSettings

_LOOKING_DOWN_Z = ((1.0, 0.0, 0.0, 0.0), (0.0, -1.0, 0.0, 0.0), (0.0, 0.0, -1.0, 0.0), (0.0, 0.0, 0.0, 1.0))

_DEFAULTS = CameraSettings()
_SAMPLES = 24
_WORKING_SIDE = 640
_MIN_CORNER_STRENGTH = 3e-4  # of cv2.cornerMinEigenVal; noise and compression blocks stay below it
_MIN_CORNERS = 8
_STILL_PIXELS = 0.75  # at the working size


def _background(image: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A small grey image, and where it is well clear of the person."""
    scale = min(1.0, _WORKING_SIDE / max(mask.shape))
    grey, person = (
        cv2.resize(layer, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        for layer in (cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), mask)
    )
    return grey, cv2.dilate(person, np.ones((31, 31), np.uint8)) < 32


def _has_moved(first: tuple[np.ndarray, np.ndarray], second: tuple[np.ndarray, np.ndarray]) -> bool:
    """Whether most corners of the first background are elsewhere in the second. No corners, no motion."""
    (before, clear_before), (after, clear_after) = first, second
    strong = cv2.cornerMinEigenVal(before, 5) > _MIN_CORNER_STRENGTH
    usable = (strong & clear_before & clear_after).astype(np.uint8)
    corners = cv2.goodFeaturesToTrack(before, 200, 1e-3, 12, mask=usable, blockSize=5)
    if corners is None or len(corners) < _MIN_CORNERS:
        return False
    tracked, found, _ = cv2.calcOpticalFlowPyrLK(before, after, corners, corners.copy())
    shifts = np.where(found.ravel(), np.linalg.norm(tracked - corners, axis=-1).ravel(), np.inf)
    return bool(np.mean(shifts > _STILL_PIXELS) > 2 / 3)


def camera_is_static(frames: Path, landmarks: Path, capture: Capture) -> bool:
    """Compare the background of training views across the video with that of the middle one."""
    rows = spread([row for row, view in enumerate(capture.views) if not view.held_out], _SAMPLES)
    views = [capture.views[row] for row in rows]
    samples = [_background(read_image(frames / view.image), read_image(landmarks / view.png_name)) for view in views]
    middle = samples.pop(len(samples) // 2)
    # A tenth may differ: pressing the record button shakes a tripod.
    return sum(_has_moved(middle, sample) for sample in samples) <= len(samples) // 10


def estimate_cameras(
    frames: Path,
    landmarks: Path,
    out: Path,
    cameras: CameraSettings = _DEFAULTS,
    threads: int = 1,
) -> None:
    """Write `cameras.json`."""
    capture = Capture.load(frames / CAPTURE_FILE)
    if file := supplied(frames, CAMERAS):
        found = Cameras.load(file)
    elif camera_is_static(frames, landmarks, capture):
        found = _guessed(capture, None)
    elif cameras.motion == "ignore":
        found = _guessed(capture, "The camera moves, and cameras.motion is set to ignore that.")
    else:
        try:
            found = _recovered(frames, landmarks, capture, cameras, threads)
        except NoReconstruction as failure:
            found = _guessed(capture, str(failure))
    if found.no_scene_reason:
        print(f"{found.no_scene_reason} The avatar is made without a background.")
    found.save(out)


def _guessed(capture: Capture, no_scene_reason: str | None) -> Cameras:
    """The same camera for every view, at the origin and looking along -z. If it moves, the world moves with it."""
    focal = FOCAL_PER_SIDE * max(capture.width, capture.height)
    K = ((focal, 0.0, capture.width / 2), (0.0, focal, capture.height / 2), (0.0, 0.0, 1.0))
    return Cameras(
        width=capture.width,
        height=capture.height,
        static=no_scene_reason is None,
        no_scene_reason=no_scene_reason,
        views=tuple(
            ViewCamera(frame=view.frame, camera=view.camera, K=K, viewmat=_LOOKING_DOWN_Z) for view in capture.views
        ),
    )


def _recovered(frames: Path, landmarks: Path, capture: Capture, settings: CameraSettings, threads: int) -> Cameras:
    """COLMAP reconstructs some of the training views. Every other view is then located against that fixed model."""
    views, full = capture.views, np.array([capture.width, capture.height])
    size = (full * min(1, settings.max_side / full.max())).round().astype(int)

    def picture(row: int) -> tuple[np.ndarray, np.ndarray]:
        image, mask = (
            cv2.resize(read_image(path), size.tolist(), interpolation=cv2.INTER_AREA)
            for path in (frames / views[row].image, landmarks / views[row].png_name)
        )
        return image, clear_of_person(mask)

    rows = spread([row for row, view in enumerate(views) if not view.held_out], settings.key_frames)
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
