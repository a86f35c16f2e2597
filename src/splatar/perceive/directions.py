"""Which way the parts of a person face, from the first guesses in observations."""

import numpy as np

from splatar.formats.landmarks import LANDMARK

_FACE_LEFT, _FACE_RIGHT, _FOREHEAD, _CHIN = (LANDMARK[f"face_{index}"] for index in (454, 234, 10, 152))


def ramp(values: np.ndarray, zero: float, one: float) -> np.ndarray:
    return np.clip((values - zero) / (one - zero), 0, 1)


def unit_vectors(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def leftward(guesses: np.ndarray, part: str) -> np.ndarray:
    """(N, 3) unit vectors from the right `part`, such as "shoulder", to the left: +x when facing the camera."""
    return unit_vectors(guesses[:, LANDMARK[f"left_{part}"]] - guesses[:, LANDMARK[f"right_{part}"]])


def head_forward(guesses: np.ndarray) -> np.ndarray:
    """(N, 3) the head's direction by the body's landmarks: -z when facing the camera."""
    ears = guesses[:, [LANDMARK["left_ear"], LANDMARK["right_ear"]]].mean(axis=1)
    return unit_vectors(guesses[:, LANDMARK["nose"]] - ears)


def face_axes(guesses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(N, 3) each, from the face mesh: its direction, -z when facing the camera, and chin to forehead in pixels."""
    up = guesses[:, _FOREHEAD] - guesses[:, _CHIN]
    return unit_vectors(np.cross(guesses[:, _FACE_LEFT] - guesses[:, _FACE_RIGHT], up)), up
