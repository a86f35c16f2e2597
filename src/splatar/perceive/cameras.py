"""The cameras stage: supplied cameras, a recovered path, or a first guess of a camera that stands still."""

from pathlib import Path

import cv2
import numpy as np

from splatar.capture.splits import spread
from splatar.formats.cameras import FOCAL_PER_SIDE, Cameras, ViewCamera
from splatar.formats.capture import CAPTURE_FILE, Capture
from splatar.formats.images import read_image
from splatar.formats.observations import OBSERVATIONS_FILE, Observations
from splatar.formats.supplied import CAMERAS, supplied
from splatar.perceive.plate import everybody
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
    """Compare the background of valid training views across the video with that of the middle one."""
    rows = spread(Observations.load(landmarks / OBSERVATIONS_FILE).training_rows(capture), _SAMPLES)
    views = [capture.views[row] for row in rows]
    samples = [_background(read_image(frames / view.image), everybody(landmarks, view)) for view in views]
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
        if found.is_rig and cameras.check_rig:
            # Imported here, since they load torch, which this stage has no other use for.
            from splatar.geometry.cameras import CameraPath
            from splatar.perceive.agreement import check_rig

            check_rig(capture, Observations.load(landmarks / OBSERVATIONS_FILE), CameraPath.of(found))
    elif camera_is_static(frames, landmarks, capture):
        found = _guessed(capture, None)
    elif cameras.motion == "ignore":
        found = _guessed(capture, "The camera moves, and cameras.motion is set to ignore that.")
    else:
        # Imported here, since they load pycolmap, which a fixed camera has no need of.
        from splatar.perceive.camera_path import recover_path
        from splatar.perceive.reconstruction import NoReconstruction

        try:
            found = recover_path(frames, landmarks, capture, cameras, threads)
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
