"""A texture for the mesh: each triangle gets what one sees of the splats round it, looking straight at it."""

import cv2
import numpy as np
import torch
from numba import prange
from scipy import sparse
from torch import Tensor

from splatar.avatar.model import Avatar
from splatar.avatar.rows import AXES, COLOR, OFFSET, OPACITY
from splatar.export.portrait import paint_portrait
from splatar.export.still import shading_harmonics
from splatar.geometry.meshes import adjacency
from splatar.render import conventions
from splatar.render.conventions import LOW_PASS, MAX_ALPHA, MIN_ALPHA
from splatar.render.threads import kernel, start_threads

_RINGS = 2  # of vertices round a triangle, whose splats may show on it
_FAINTEST = 0.02  # a texel that the splats cover less takes its neighbour's colour


def bake_texture(avatar: Avatar, uvs: Tensor, width: int, height: int) -> np.ndarray:
    """(H, W, 3) uint8, for (F, 3, 2) `uvs` that count from the top left.

    Only splats that are near along the surface count, so the lips do not colour the teeth, nor one finger the next.
    """
    avatar, body, rest = avatar.without_pose_conditioning(), avatar.body, avatar.pose()
    gains = avatar.binding.blend(shading_harmonics(avatar, avatar.posed_mesh(rest), 0))
    owners, order = avatar.binding.corners[:, 0].sort(stable=True)
    means = avatar.binding.blend(body.template) + avatar.rows[:, OFFSET]
    looks = torch.cat([avatar.rows[:, COLOR] * gains, avatar.rows[:, OPACITY, None]], 1)
    splats = (values[order].numpy() for values in (means, avatar.rows[:, AXES].view(-1, 3, 3), looks))
    first_splats = np.searchsorted(owners.numpy(), np.arange(len(body.template) + 1))
    near = _surroundings(body.faces.numpy(), len(body.template))

    image = np.zeros((height, width, 4), np.uint8)
    corners, texels = body.template[body.faces].double(), uvs.double() * torch.tensor([width, height])
    start_threads()
    _bake(_charts(corners, texels), texels.numpy(), near.indptr, near.indices, first_splats, *splats, image)
    paint_portrait(avatar, texels, image)
    return _filled(image)


def _surroundings(faces: np.ndarray, vertex_count: int) -> sparse.csr_array:
    """(F, V), set for the vertices near each face."""
    rows = np.arange(0, faces.size + 1, 3)
    near = sparse.csr_array((np.ones(faces.size, np.float32), faces.ravel(), rows), (len(faces), vertex_count))
    step = adjacency(faces, vertex_count)
    for _ in range(_RINGS):
        near = near @ step
    return near


def _charts(corners: Tensor, texels: Tensor) -> np.ndarray:
    """(F, 3, 4) affine maps from a point to its texel coordinates and its depth below each face."""
    edges = corners[:, 1:] - corners[:, :1]
    inwards = torch.linalg.cross(edges[:, 1], edges[:, 0])
    from_space = torch.linalg.inv_ex(torch.cat([edges, inwards[:, None]], 1).mT).inverse.nan_to_num(0, 0, 0)
    linear = torch.cat([(texels[:, 1:] - texels[:, :1]).mT @ from_space[:, :2], inwards[:, None]], 1)
    origins = torch.nn.functional.pad(texels[:, 0], (0, 1))[..., None] - linear @ corners[:, 0, :, None]
    return torch.cat([linear, origins], 2).numpy()


def _filled(image: np.ndarray) -> np.ndarray:
    """Every empty texel takes the nearest colour, so that filtering draws no seams."""
    empty = image[..., 3] == 0
    labels = cv2.distanceTransformWithLabels(empty.view(np.uint8), cv2.DIST_L1, 3, labelType=cv2.DIST_LABEL_PIXEL)[1]
    colors = image.view(np.uint32)[..., 0][~empty]
    return cv2.cvtColor(colors[labels - 1][..., None].view(np.uint8), cv2.COLOR_RGBA2RGB)


@kernel(parallel=True, includes=(conventions,))
def _bake(
    charts: np.ndarray,
    texels: np.ndarray,
    starts: np.ndarray,
    near: np.ndarray,
    first_splats: np.ndarray,
    means: np.ndarray,
    axes: np.ndarray,
    looks: np.ndarray,
    image: np.ndarray,
) -> None:
    for face in prange(len(charts)):
        vertices = near[starts[face] : starts[face + 1]]
        _bake_face(charts[face], texels[face], vertices, first_splats, means, axes, looks, image)


@kernel(includes=(conventions,))
def _bake_face(
    chart: np.ndarray,
    corners: np.ndarray,
    vertices: np.ndarray,
    first_splats: np.ndarray,
    means: np.ndarray,
    axes: np.ndarray,
    looks: np.ndarray,
    image: np.ndarray,
) -> None:
    (x0, y0), (x1, y1), (x2, y2) = corners[0], corners[1], corners[2]
    left, right = max(0, int(min(x0, x1, x2) + 0.5)), min(image.shape[1], int(max(x0, x1, x2) + 0.5))
    top, bottom = max(0, int(min(y0, y1, y2) + 0.5)), min(image.shape[0], int(max(y0, y1, y2) + 0.5))
    area = (x1 - x0) * (y2 - y0) - (x2 - x0) * (y1 - y0)
    if left >= right or top >= bottom or area == 0:
        return

    count = 0
    for vertex in vertices:
        count += first_splats[vertex + 1] - first_splats[vertex]
    prints, depths, count = np.empty((count, 11), np.float32), np.empty(count), 0
    for vertex in vertices:
        for splat in range(first_splats[vertex], first_splats[vertex + 1]):
            x, y = _along(chart, 0, means[splat]) + chart[0, 3], _along(chart, 1, means[splat]) + chart[1, 3]
            xx = xy = yy = 0.0
            for k in range(3):
                u, v = _along(chart, 0, axes[splat, :, k]), _along(chart, 1, axes[splat, :, k])
                xx, xy, yy = xx + u * u, xy + u * v, yy + v * v
            sharp, xx, yy = max(xx * yy - xy * xy, 0), xx + LOW_PASS, yy + LOW_PASS
            wide, tall = 3 * np.sqrt(xx), 3 * np.sqrt(yy)
            if left < x + wide and x - wide < right and top < y + tall and y - tall < bottom:
                det = xx * yy - xy * xy
                row = prints[count]
                row[0], row[1], row[2], row[3], row[4], row[5], row[6] = x, y, wide, tall, yy / det, xy / det, xx / det
                row[7] = looks[splat, 3] * np.sqrt(sharp / det)
                row[8], row[9], row[10] = looks[splat, 0], looks[splat, 1], looks[splat, 2]
                depths[count] = _along(chart, 2, means[splat])
                count += 1

    # Colour and transmittance. Texels outside the triangle start with none, so they cost nothing and stay unwritten.
    sums = np.zeros((bottom - top, right - left, 4), np.float32)
    for j in range(top, bottom):
        for i in range(left, right):
            b = ((i + 0.5 - x0) * (y2 - y0) - (x2 - x0) * (j + 0.5 - y0)) / area
            c = ((x1 - x0) * (j + 0.5 - y0) - (i + 0.5 - x0) * (y1 - y0)) / area
            sums[j - top, i - left, 3] = 1 if min(b, c, 1 - b - c) > 0 else -1
    for index in np.argsort(depths[:count]):
        _lay_under(prints[index], left, top, sums)
    for j in range(top, bottom):
        for i in range(left, right):
            texel = sums[j - top, i - left]
            if 0 <= texel[3] < 1 - _FAINTEST:
                for k in range(3):
                    image[j, i, k] = min(255, max(0, 255 * texel[k] / (1 - texel[3]) + 0.5))
                image[j, i, 3] = 255


@kernel
def _along(chart: np.ndarray, row: int, vector: np.ndarray) -> float:
    return chart[row, 0] * vector[0] + chart[row, 1] * vector[1] + chart[row, 2] * vector[2]


@kernel(includes=(conventions,))
def _lay_under(row: np.ndarray, left: int, top: int, sums: np.ndarray) -> None:
    x, y = row[0] - np.float32(left + 0.5), row[1] - np.float32(top + 0.5)
    for j in range(max(0, int(y - row[3])), min(sums.shape[0], int(y + row[3]) + 1)):
        for i in range(max(0, int(x - row[2])), min(sums.shape[1], int(x + row[2]) + 1)):
            clear = sums[j, i, 3]
            if clear > MIN_ALPHA:
                dx, dy = np.float32(i) - x, np.float32(j) - y
                power = row[5] * dx * dy - np.float32(0.5) * (row[4] * dx * dx + row[6] * dy * dy)
                share = clear * min(np.float32(MAX_ALPHA), row[7] * np.exp(power))
                for k in range(3):
                    sums[j, i, k] += share * row[8 + k]
                sums[j, i, 3] = clear - share
