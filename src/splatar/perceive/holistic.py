"""MediaPipe Holistic on a run of frames, in the observation format."""

import os
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self, TextIO

import cv2
import mediapipe
import numpy as np
from mediapipe.framework.calculator_pb2 import CalculatorGraphConfig
from mediapipe.framework.formats.rect_pb2 import NormalizedRect
from mediapipe.python.solution_base import SolutionBase

from splatar.formats.landmarks import LANDMARK_GROUPS, LANDMARK_NAMES
from splatar.formats.skeleton import SIDES
from splatar.perceive.hands import Hand, assign_hands, recover_pressed_hand, separate_hands

_WARM_UP_PASSES = 2  # the first crop is loose; each further pass crops by the landmarks of the one before
_HAND_TRACKING_SCORE = 0.05  # Holistic's own 0.5 loses hands that touch; doubtful ones are dropped later

# Names inside the graph of mediapipe 0.10.14. Its `Holistic` class hides the crops and the hands' scores.
_GRAPH = "mediapipe/modules/holistic_landmark/holistic_landmark_cpu.binarypb"
_HAND_NODE = {
    side: f"handlandmarksleftandrightcpu__handlandmarksfromposecpu_{number}__handlandmarkcpu__"
    for number, side in enumerate(SIDES, start=1)
}
_HAND_CROP = {side: f"handlandmarksleftandrightcpu__{side}_hand_tracking_roi" for side in SIDES}
_HAND_SCORES = ("handedness", "hand_presence_score")
_LONE_HAND_NODE = "handlandmarkcpu__"
_BODY_CROP, _FACE_CROP = "poselandmarkcpu__pose_rect", "facelandmarksfromposecpu__face_tracking_roi"
_CROPPED_MASK = "poselandmarkcpu__poselandmarkbyroicpu__roi_segmentation_mask"
_BODY_INPUT, _HAND_INPUT, _FACE_INPUT = 256, 224, 192  # the side of each network's image


@dataclass(frozen=True)
class Detection:
    """One row of `Observations`, before the repairs that need other frames."""

    points: np.ndarray  # (L, 2)
    confidence: np.ndarray  # (L,)
    guesses: np.ndarray  # (L, 3)
    mask: np.ndarray  # (H, W) uint8, 255 = person


@contextmanager
def native_logs_silenced() -> Iterator[TextIO]:
    """Discard what TensorFlow Lite writes to file descriptor 2, which no setting stops; yield the real stream."""
    sys.stderr.flush()
    with os.fdopen(os.dup(2), "w") as terminal, open(os.devnull, "w") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), 2)
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", message="SymbolDatabase.GetPrototype")
                yield terminal
        finally:
            os.dup2(terminal.fileno(), 2)


def _run(model: SolutionBase, **inputs: object) -> SimpleNamespace:
    # MediaPipe returns its outputs as a new class, which would hold each frame's mask until a full garbage collection.
    outputs = model.process(inputs)
    result = SimpleNamespace(**{name: getattr(outputs, name) for name in outputs._fields})
    for name in outputs._fields:
        delattr(outputs, name)
    return result


def _coordinates(landmarks: Any) -> np.ndarray:
    return np.array([(point.x, point.y, point.z) for point in landmarks.landmark], np.float32)


def _pixels(landmarks: Any, crop: Any, input_side: int, image: np.ndarray) -> np.ndarray:
    """(n, 3) with pixel centres at +0.5. MediaPipe samples its crops as if centres were at whole numbers."""
    height, width = image.shape[:2]
    points = _coordinates(landmarks) * (width, height, width)  # depth has the scale of x
    cos, sin = np.cos(crop.rotation), np.sin(crop.rotation)
    points[:, :2] += 0.5 - 0.5 * crop.width * width / input_side * np.array([cos - sin, sin + cos])
    return points


def _mask(cropped: np.ndarray, crop: Any, image: np.ndarray) -> np.ndarray:
    """(H, W) uint8, from the network's own."""
    size = np.array(image.shape[1::-1])
    cos, sin = np.cos(crop.rotation), np.sin(crop.rotation)
    axes = np.array([[cos, -sin], [sin, cos]]) * size * (crop.width, crop.height)
    placing = np.column_stack([axes / _BODY_INPUT, size * (crop.x_center, crop.y_center) - axes.sum(1) / 2])
    return cv2.warpAffine(cv2.convertScaleAbs(cropped, alpha=255), placing, size.tolist())


def _hand(result: Any, landmarks: Any, node: str, crop: Any, image: np.ndarray) -> Hand | None:
    if landmarks is None:
        return None
    best = getattr(result, f"{node}handedness").classification[0]
    return Hand(
        _pixels(landmarks, crop, _HAND_INPUT, image),
        presence=getattr(result, f"{node}hand_presence_score"),
        leftness=best.score if best.label == "Right" else 1 - best.score,  # its labels are a mirror's
    )


def _find_hand(model: SolutionBase, image: np.ndarray, centre: np.ndarray, up: np.ndarray, side: float) -> Hand | None:
    size = np.array(image.shape[1::-1])
    (x, y), (width, height) = centre / size, side / size
    crop = NormalizedRect(x_center=x, y_center=y, width=width, height=height, rotation=np.arctan2(up[0], -up[1]))
    result = _run(model, image=image, crop=crop)
    return _hand(result, result.landmarks, _LONE_HAND_NODE, crop, image)


def _detection(result: Any, image: np.ndarray, hand_model: SolutionBase) -> Detection:
    guesses = np.zeros((len(LANDMARK_NAMES), 3), np.float32)
    confidence = np.zeros(len(LANDMARK_NAMES), np.float32)
    body, face = LANDMARK_GROUPS["body"], LANDMARK_GROUPS["face"]
    guesses[body] = _pixels(result.pose_landmarks, getattr(result, _BODY_CROP), _BODY_INPUT, image)
    confidence[body] = [point.visibility for point in result.pose_landmarks.landmark]
    if result.face_landmarks is not None:
        guesses[face] = _pixels(result.face_landmarks, getattr(result, _FACE_CROP), _FACE_INPUT, image)
        confidence[face] = 1

    found = [
        _hand(result, getattr(result, f"{side}_hand_landmarks"), node, getattr(result, _HAND_CROP[side]), image)
        for side, node in _HAND_NODE.items()
    ]
    hands = assign_hands([hand for hand in found if hand], guesses[body, :2], confidence[body])
    search = image, hands, guesses[body, :2], confidence[body], partial(_find_hand, hand_model)
    hands = recover_pressed_hand(*search) or separate_hands(*search)
    for side, (hand, sure) in hands.items():
        columns = LANDMARK_GROUPS[f"{side}_hand"]
        guesses[columns], confidence[columns] = hand.points, sure

    points = guesses[:, :2].copy()
    guesses[body] = _coordinates(result.pose_world_landmarks)
    return Detection(points, confidence, guesses, _mask(result.segmentation_mask, getattr(result, _BODY_CROP), image))


def _hand_network() -> SolutionBase:
    """Holistic's hand network alone, on a crop of our choice."""
    graph = CalculatorGraphConfig(input_stream=["image", "crop"])
    graph.node.add(
        calculator="HandLandmarkCpu",
        input_stream=["IMAGE:image", "ROI:crop"],
        output_stream=["LANDMARKS:landmarks", f"HANDEDNESS:{_LONE_HAND_NODE}handedness"],
    )
    return SolutionBase(
        graph_config=graph,
        calculator_params={f"{_LONE_HAND_NODE}ThresholdingCalculator.threshold": 0.0},
        outputs=["landmarks", *(_LONE_HAND_NODE + name for name in _HAND_SCORES)],
    )


def _graph() -> CalculatorGraphConfig:
    """Holistic's, but its mask stays in the body's crop: enlarging it in floats is slow."""
    root, whole = Path(mediapipe.__file__).parents[1], mediapipe.ValidatedGraphConfig()
    whole.initialize(binary_graph_path=str(root / _GRAPH))
    graph = CalculatorGraphConfig.FromString(whole.binary_config)
    for node in list(graph.node):
        if node.calculator == "WarpAffineCalculator" or "posesegmentationfiltering" in node.name:
            graph.node.remove(node)
        elif node.calculator == "FromImageCalculator":
            node.input_stream[:] = [f"IMAGE:{_CROPPED_MASK}"]
    return graph


def _holistic() -> SolutionBase:
    return SolutionBase(
        graph_config=_graph(),
        side_inputs={
            "model_complexity": 1,  # the only one in the wheel
            "smooth_landmarks": False,  # its filters lag; the fit smooths in both directions
            "enable_segmentation": True,
            "refine_face_landmarks": True,
            "use_prev_landmarks": True,
        },
        calculator_params={
            f"{node}ThresholdingCalculator.threshold": _HAND_TRACKING_SCORE for node in _HAND_NODE.values()
        },
        outputs=[
            *(f"{part}_landmarks" for part in ("pose", "pose_world", "face", "left_hand", "right_hand")),
            *("segmentation_mask", _BODY_CROP, _FACE_CROP, *_HAND_CROP.values()),
            *(node + name for node in _HAND_NODE.values() for name in _HAND_SCORES),
        ],
    )


class Tracker:
    """Follows one person from image to image: whoever is most prominent when it has nobody."""

    def __enter__(self) -> Self:
        self._model, self._hand_model = _holistic(), _hand_network()
        self._followed: tuple[int, ...] | None = None  # the shape of the last image, if somebody was in it
        return self

    def __exit__(self, *_: object) -> None:
        self._model.close()
        self._hand_model.close()

    @property
    def following(self) -> bool:
        return self._followed is not None

    def forget(self) -> None:
        if self._followed:
            _run(self._model, image=np.zeros(self._followed, np.uint8))
        self._followed = None

    def follow(self, image: np.ndarray, *, jump: bool = False) -> Detection | None:
        """In a (H, W, 3) uint8 image. A `jump` comes too long after the last one for the tracker's crop to hold."""
        image = np.lib.stride_tricks.as_strided(image, writeable=False)  # or MediaPipe would copy it
        result, fresh = _run(self._model, image=image), not self._followed
        if not fresh and result.pose_landmarks is None:  # lost: only now does the graph search the whole image
            result, fresh = _run(self._model, image=image), True
        if result.pose_landmarks is not None and (jump or fresh):
            for _ in range(_WARM_UP_PASSES):
                result = _run(self._model, image=image)
        self._followed = None if result.pose_landmarks is None else image.shape
        return _detection(result, image, self._hand_model) if self._followed else None


def track(images: Iterable[np.ndarray], jumps: Iterable[bool]) -> Iterator[Detection | None]:
    with Tracker() as tracker:
        yield from (tracker.follow(image, jump=jump) for image, jump in zip(images, jumps, strict=True))
