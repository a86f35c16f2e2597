"""Alignment's cells."""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from splatar.avatar.kernels import arrays
from splatar.render.cpu.machine import inline
from splatar.render.threads import kernel
from splatar.train.cpu.common import INCLUDES, scalars
from splatar.train.formulas import CELL


def front_splats(means: Tensor, opacities: Tensor, projection: Tensor, rows: int, columns: int) -> Tensor:
    """(rows, columns): the nearest splat whose centre is in each cell, or -1. Transparent ones do not count."""
    return torch.from_numpy(_front_splats(*arrays(means, opacities, projection), rows, columns))


def slides(image: Tensor, alpha: Tensor, photo: Tensor, colors: bool, wanted: Tensor) -> Tensor:
    """(rows, columns, 6): `slide_rows` of the `wanted` cells, and zero in the others."""
    cells = torch.zeros(*wanted.shape, 6)
    _slides(*arrays(image, alpha, photo, wanted, cells), colors)
    return cells


@kernel(includes=INCLUDES)
def _front_splats(means: np.ndarray, opacities: np.ndarray, p: np.ndarray, rows: int, columns: int) -> np.ndarray:
    front, depth = np.full((rows, columns), -1), np.full((rows, columns), np.inf, np.float32)
    for i in range(len(means)):
        a, b, c = means[i, 0], means[i, 1], means[i, 2]
        z = p[2, 0] * a + p[2, 1] * b + p[2, 2] * c + p[2, 3]
        x = (p[0, 0] * a + p[0, 1] * b + p[0, 2] * c + p[0, 3]) / (z * np.float32(CELL))
        y = (p[1, 0] * a + p[1, 1] * b + p[1, 2] * c + p[1, 3]) / (z * np.float32(CELL))
        if opacities[i] > 0 and z > 0 and 0 <= x < columns and 0 <= y < rows and z < depth[int(y), int(x)]:
            front[int(y), int(x)], depth[int(y), int(x)] = i, z
    return front


@inline
def _four(plane: np.ndarray, y: int, x: int, unit: np.float32) -> tuple[np.float32, ...]:
    top, bottom, left, right = np.uint64(y), np.uint64(y + 1), np.uint64(x), np.uint64(x + 1)
    return unit * plane[top, left], unit * plane[top, right], unit * plane[bottom, left], unit * plane[bottom, right]


@kernel(parallel=True, includes=INCLUDES)
def _slides(
    image: np.ndarray, alpha: np.ndarray, photo: np.ndarray, wanted: np.ndarray, cells: np.ndarray, colors: bool
) -> None:
    height, width = alpha.shape
    for row in prange(len(cells)):
        for column in range(cells.shape[1]):
            if not wanted[row, column]:
                continue
            xx = xy = yy = xe = ye = ee = np.float32(0)
            for channel in range(0 if colors else 3, 4):
                ours, theirs = image[..., channel] if channel < 3 else alpha[:, ::1], photo[..., channel]
                share = scalars.COLOR_SHARE if channel < 3 else scalars.ALPHA_SHARE
                for y in range(row * CELL, min((row + 1) * CELL, height - 1)):
                    for x in range(column * CELL, min((column + 1) * CELL, width - 1)):
                        corner = _four(ours, y, x, np.float32(1)), _four(theirs, y, x, scalars.LEVEL)
                        a, b, c, d, e, f = scalars.slide_terms(*corner, share)
                        xx, xy, yy, xe, ye, ee = xx + a, xy + b, yy + c, xe + d, ye + e, ee + f
            for k, value in enumerate(scalars.slide_rows(xx, xy, yy, xe, ye, ee)):
                cells[row, column, k] = value
