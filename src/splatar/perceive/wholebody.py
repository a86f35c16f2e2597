"""The keypoints stage: COCO-WholeBody's 133 points of one person, from rtmlib or from mmpose's own output."""

import contextlib
import io
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from splatar.errors import SplatarError
from splatar.formats.atomic import atomic_file
from splatar.formats.capture import CAPTURE_FILE, Capture, View
from splatar.formats.images import read_image
from splatar.perceive.keypoints import KEYPOINT_COUNT, confidences
from splatar.perceive.mmpose_json import read_mmpose
from splatar.perceive.weights import onnx_files
from splatar.settings.estimators import LandmarkSettings

People = Callable[[View], np.ndarray]  # (P, 133, 3) x, y and score, with pixel centres at +0.5

_BODY = slice(0, 17)
_FURTHEST_STEP = 0.5  # of the person's size, between neighbouring views, on top of...
_FASTEST = 2.0  # ...this many sizes a second


def detect_keypoints(frames: Path, out: Path, landmarks: LandmarkSettings, device: str, threads: int) -> None:
    """Write an (N, 133, 3) array, which is zero in the views without the person."""
    capture = Capture.load(frames / CAPTURE_FILE)
    people = _recorded(landmarks.file, capture) if landmarks.file else _detector(frames, landmarks, device, threads)
    keypoints = follow_one(people, capture)
    with atomic_file(out) as partial, partial.open("wb") as file:
        np.save(file, keypoints)


def follow_one(people: People, capture: Capture) -> np.ndarray:
    """The largest person of the first view with any, and from then on the one nearest to where they were."""
    keypoints = np.zeros((len(capture.views), KEYPOINT_COUNT, 3), np.float32)
    lasts: dict[str, int | None] = {}  # by camera
    for row, view in enumerate(tqdm(capture.views, desc="keypoints", unit="frame")):
        found = [one for one in people(view) if np.count_nonzero(confidences(one)[_BODY]) >= 3]
        if (last := lasts.get(view.camera)) is not None:
            centre, size = _extent(keypoints[last])
            reach = size * (_FURTHEST_STEP + _FASTEST * abs(view.frame - capture.views[last].frame) / capture.fps)
            steps = [abs(own - size) + np.linalg.norm(middle - centre) for middle, own in map(_extent, found)]
            found = [found[int(np.argmin(steps))]] if min(steps, default=np.inf) < reach else []
        if found:
            keypoints[row] = max(found, key=lambda one: _extent(one)[1])
            lasts[view.camera] = last if view.held_out else row
    return keypoints


def _extent(person: np.ndarray) -> tuple[np.ndarray, float]:
    """The centre and the diagonal of the box round the points that were seen."""
    seen = person[confidences(person) > 0, :2]
    return (seen.min(0) + seen.max(0)) / 2, float(np.linalg.norm(np.ptp(seen, axis=0)))


def _recorded(path: Path, capture: Capture) -> People:
    if len(capture.by_camera()) > 1:
        raise SplatarError(f"{path} describes one video, but there are several cameras; unset landmarks.file.")
    recorded = read_mmpose(path)
    if abs(len(recorded) - capture.frame_count) > 1:  # decoders can disagree about the last frame
        raise SplatarError(f"{path} describes {len(recorded)} frames, but the video has {capture.frame_count}.")
    size = capture.width, capture.height
    scale = np.array([*np.divide(size, capture.source_size or size), 1])
    return lambda view: recorded.get(view.frame, np.empty((0, KEYPOINT_COUNT, 3))) * scale


def _detector(frames: Path, settings: LandmarkSettings, device: str, threads: int) -> People:
    import onnxruntime
    from rtmlib import YOLOX, RTMPose

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    providers = ["CUDAExecutionProvider"] * (device != "cpu") + ["CPUExecutionProvider"]
    providers = [name for name in providers if name in onnxruntime.get_available_providers()]
    tools = []
    for tool, path in zip((YOLOX, RTMPose), onnx_files(settings), strict=True):
        try:
            session = onnxruntime.InferenceSession(path, options, providers)
            *_, height, width = session.get_inputs()[0].shape
            with contextlib.redirect_stdout(io.StringIO()):
                tools.append(tool(str(path), (int(width), int(height))))
        except Exception as error:  # onnxruntime's errors share no other base
            raise SplatarError(f"{path} is not an ONNX model for images of a fixed size.") from error
        tools[-1].session = session  # rtmlib's own would take every core
    detector, pose = tools

    def people(view: View) -> np.ndarray:
        image = read_image(frames / view.image)
        # mmdet's YOLOX was trained on BGR and mmpose's models on RGB; rtmlib converts neither.
        boxes = detector(cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
        if not len(boxes):
            return np.empty((0, KEYPOINT_COUNT, 3))
        points, scores = pose(image, boxes)
        if scores.shape[1] != KEYPOINT_COUNT:
            raise SplatarError(f"The pose model gives {scores.shape[1]} points, not COCO-WholeBody's 133.")
        return np.dstack([points + 0.5, scores])

    return people
