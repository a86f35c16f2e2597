"""A z-buffer triangle rasteriser.

Triangles are tested in homogeneous pixel coordinates p = K x (Olano and Greer, 1997). The weight of
corner i at pixel q = (u, v, 1) is proportional to (p_j x p_k) . q, which is perspective-correct and
holds for corners behind the camera, so nothing has to be clipped.
"""

from typing import NamedTuple

import numpy as np
import torch
from numba import prange
from torch import Tensor

from splatar.errors import SplatarError
from splatar.render.conventions import NEAR
from splatar.render.threads import kernel, start_threads

_BAND = 32  # rows that one thread draws at a time
_SLACK = 1e-9  # in barycentric units: rounding must not open a hole at a shared edge or corner


class Fragments(NamedTuple):
    """The nearest triangle at each pixel centre."""

    face: Tensor  # (H, W) int64, -1 where empty
    barycentric: Tensor  # (H, W, 3) perspective-correct, zero where empty
    depth: Tensor  # (H, W) camera z in metres, inf where empty


def rasterize_triangles(
    vertices: Tensor,  # (V, 3) world
    faces: Tensor,  # (F, 3)
    viewmat: Tensor,  # (4, 4) world to camera
    K: Tensor,  # (3, 3)
    width: int,
    height: int,
) -> Fragments:
    """Draw both sides of every triangle. Not differentiable: see `track_vertices`."""
    if width < 1 or height < 1:
        raise SplatarError(f"An image cannot be {width} by {height} pixels.")
    if faces.numel() and not 0 <= faces.min() <= faces.max() < len(vertices):
        raise SplatarError("A face names a vertex that the mesh does not have.")
    points = _homogeneous(*(x.detach().cpu().double() for x in (vertices, viewmat, K))).numpy()
    corners = faces.cpu().long().contiguous().numpy()
    face = torch.full((height, width), -1)
    barycentric = torch.zeros(height, width, 3, dtype=torch.float32)
    depth = torch.full((height, width), torch.inf, dtype=torch.float32)
    start_threads()
    boxes = _pixel_boxes(points, corners, width, height)
    _draw(points, corners, boxes, face.numpy(), barycentric.numpy(), depth.numpy())
    return Fragments(face.to(vertices.device), barycentric.to(vertices), depth.to(vertices))


def interpolate(attributes: Tensor, faces: Tensor, fragments: Fragments) -> Tensor:
    """Blend per-vertex `attributes` (V, C) into an image (H, W, C), zero where empty.

    Differentiable in the attributes and in the fragments' barycentric weights.
    """
    pixels, corners = _covered(faces, fragments)
    weights = fragments.barycentric.flatten(0, 1).index_select(0, pixels).to(attributes.dtype)
    values = torch.nn.functional.embedding_bag(corners, attributes.contiguous(), per_sample_weights=weights, mode="sum")
    return _scatter(values, pixels, fragments, empty=0.0)


def track_vertices(vertices: Tensor, faces: Tensor, viewmat: Tensor, K: Tensor, fragments: Fragments) -> Fragments:
    """The same fragments, with weights and depth differentiable in the vertices and the camera.

    Which face covers a pixel stays fixed, so outlines and occlusions give no gradient.
    """
    pixels, corners = _covered(faces, fragments)
    width = fragments.face.shape[1]
    centres = torch.stack([pixels % width, pixels // width], dim=-1) + 0.5
    points = _homogeneous(vertices, viewmat, K)[corners]  # (P, 3 corners, 3)
    z = points[..., 2]
    # Measured from the pixel's own ray, the cross products keep their precision in float32.
    x, y = (points[..., :2] - centres[:, None] * z[..., None]).unbind(-1)
    areas = torch.linalg.cross(x, y)
    weights = areas / areas.sum(-1, keepdim=True)
    depth = (weights * z).sum(-1, keepdim=True)
    return Fragments(
        fragments.face,
        _scatter(weights, pixels, fragments, empty=0.0),
        _scatter(depth, pixels, fragments, empty=torch.inf)[..., 0],
    )


def _homogeneous(vertices: Tensor, viewmat: Tensor, K: Tensor) -> Tensor:
    return (vertices @ viewmat[:3, :3].T + viewmat[:3, 3]) @ K.T


def _covered(faces: Tensor, fragments: Fragments) -> tuple[Tensor, Tensor]:
    """Flat indices (P,) of the covered pixels, and the vertices (P, 3) of their faces."""
    face = fragments.face.flatten()
    pixels = (face >= 0).nonzero()[:, 0]
    return pixels, faces.long().index_select(0, face.index_select(0, pixels))


def _scatter(values: Tensor, pixels: Tensor, fragments: Fragments, empty: float) -> Tensor:
    if len(pixels) < fragments.face.numel():
        blank = values.new_full((fragments.face.numel(), values.shape[1]), empty)
        values = blank.index_copy_(0, pixels, values)
    return values.unflatten(0, fragments.face.shape)


@kernel(fastmath=False)
def _pixel_boxes(points: np.ndarray, faces: np.ndarray, width: int, height: int) -> np.ndarray:
    """Pixel ranges (F, 4: left, right, top, bottom) of each face's part beyond the near plane."""
    boxes = np.zeros((len(faces), 4), np.int32)
    for f in range(len(faces)):
        left, right, top, bottom = np.inf, -np.inf, np.inf, -np.inf
        for corner in range(3):
            a, b = points[faces[f, corner]], points[faces[f, (corner + 1) % 3]]
            if a[2] >= NEAR:
                u, v = a[0] / a[2], a[1] / a[2]
                left, right, top, bottom = (min(left, u), max(right, u), min(top, v), max(bottom, v))
            if (a[2] >= NEAR) != (b[2] >= NEAR):
                t = (NEAR - a[2]) / (b[2] - a[2])
                u, v = ((a[0] + t * (b[0] - a[0])) / NEAR, (a[1] + t * (b[1] - a[1])) / NEAR)
                left, right, top, bottom = (min(left, u), max(right, u), min(top, v), max(bottom, v))
        if left < width and right > 0 and top < height and bottom > 0:
            boxes[f, 0], boxes[f, 1] = max(left + 0.499, 0.0), min(right + 0.501, width)
            boxes[f, 2], boxes[f, 3] = (max(top + 0.499, 0.0), min(bottom + 0.501, height))
    return boxes


@kernel(fastmath=False)
def _cross(points: np.ndarray, i: int, j: int) -> tuple[float, float, float]:
    return (
        points[i, 1] * points[j, 2] - points[i, 2] * points[j, 1],
        points[i, 2] * points[j, 0] - points[i, 0] * points[j, 2],
        points[i, 0] * points[j, 1] - points[i, 1] * points[j, 0],
    )


# Without fast math, two faces get exactly opposite values on the edge that they share.
@kernel(parallel=True, fastmath=False)
def _draw(
    points: np.ndarray,
    faces: np.ndarray,
    boxes: np.ndarray,
    face: np.ndarray,
    barycentric: np.ndarray,
    depth: np.ndarray,
) -> None:
    for band in prange((len(face) + _BAND - 1) // _BAND):
        first_row = np.int64(band) * _BAND
        for f in range(len(faces)):
            top, bottom = (max(boxes[f, 2], first_row), min(boxes[f, 3], first_row + _BAND))
            if top >= bottom:
                continue
            i, j, k = faces[f, 0], faces[f, 1], faces[f, 2]
            a, b, c = _cross(points, j, k), _cross(points, k, i), _cross(points, i, j)
            volume = a[0] * points[i, 0] + a[1] * points[i, 1] + a[2] * points[i, 2]
            side = np.sign(volume)
            for row in range(top, bottom):
                for column in range(boxes[f, 0], boxes[f, 1]):
                    u, v = column + 0.5, row + 0.5
                    wa = side * (a[0] * u + a[1] * v + a[2])
                    wb = side * (b[0] * u + b[1] * v + b[2])
                    wc = side * (c[0] * u + c[1] * v + c[2])
                    total = wa + wb + wc
                    if not (total > 0 and min(wa, wb, wc) >= -_SLACK * total):
                        continue
                    z = abs(volume) / total
                    if NEAR <= z < depth[row, column]:
                        face[row, column], depth[row, column] = f, z
                        barycentric[row, column, 0] = wa / total
                        barycentric[row, column, 1] = wb / total
                        barycentric[row, column, 2] = wc / total
