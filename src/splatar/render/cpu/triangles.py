"""The triangle rasteriser on the CPU: a z-buffer, in bands of rows."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from splatar.render import conventions
from splatar.render.cpu.machine import inline
from splatar.render.formulas import faces as face_formulas
from splatar.render.formulas import specialise, vectors
from splatar.render.formulas.vectors import Matrix
from splatar.render.threads import kernel, start_threads

_BAND = 32  # rows that one thread draws at a time
_INCLUDES = [conventions, face_formulas, vectors]


@inline
def _where(condition: bool, a: Any, b: Any) -> Any:
    return a if condition else b


formulas = specialise([vectors, face_formulas], inline, where=_where)


def draw(points: Tensor, faces: Tensor, width: int, height: int) -> tuple[Tensor, Tensor, Tensor]:
    """The face, weights and depth of each pixel, from float64 homogeneous `points` and int64 `faces`."""
    face = torch.full((height, width), -1)
    weights = torch.zeros(height, width, 3, dtype=torch.float32)
    depth = torch.full((height, width), torch.inf, dtype=torch.float32)
    start_threads()
    boxes = _pixel_boxes(points.numpy(), faces.numpy(), width, height)
    _draw(points.numpy(), faces.numpy(), boxes, face.numpy(), weights.numpy(), depth.numpy())
    return face, weights, depth


@inline
def _corners(points: np.ndarray, faces: np.ndarray, f: int) -> Matrix:
    a, b, c = points[faces[f, 0]], points[faces[f, 1]], points[faces[f, 2]]
    return (a[0], a[1], a[2]), (b[0], b[1], b[2]), (c[0], c[1], c[2])


@kernel(fastmath=False, includes=_INCLUDES)
def _pixel_boxes(points: np.ndarray, faces: np.ndarray, width: int, height: int) -> np.ndarray:
    """Pixel ranges (F, 4: left, right, top, bottom)."""
    boxes = np.empty((len(faces), 4), np.int32)
    for f in range(len(faces)):
        x, y, z = formulas.transpose(_corners(points, faces, f))
        boxes[f, 0], boxes[f, 1] = formulas.pixel_range(x, z, width)
        boxes[f, 2], boxes[f, 3] = formulas.pixel_range(y, z, height)
    return boxes


@inline
def _draw_band(
    first_row: int,
    points: np.ndarray,
    faces: np.ndarray,
    boxes: np.ndarray,
    face: np.ndarray,
    weights: np.ndarray,
    depth: np.ndarray,
) -> None:
    for f in range(len(faces)):
        top, bottom = max(boxes[f, 2], first_row), min(boxes[f, 3], first_row + _BAND)
        if top >= bottom:
            continue
        planes, scale = formulas.edge_planes(*_corners(points, faces, f))
        for row in range(top, bottom):
            for column in range(boxes[f, 0], boxes[f, 1]):
                inside, corners, z = formulas.coverage(planes, scale, column + 0.5, row + 0.5)
                if inside and z < depth[row, column]:
                    face[row, column], depth[row, column] = f, z
                    weights[row, column, 0], weights[row, column, 1], weights[row, column, 2] = corners


@kernel(parallel=True, fastmath=False, includes=_INCLUDES)
def _draw(
    points: np.ndarray, faces: np.ndarray, boxes: np.ndarray, face: np.ndarray, weights: np.ndarray, depth: np.ndarray
) -> None:
    for band in prange((len(face) + _BAND - 1) // _BAND):
        _draw_band(np.int64(band) * _BAND, points, faces, boxes, face, weights, depth)
