"""Photometric alignment as a term of the fit.

Each small cell of the image says, by Lucas and Kanade's linearisation, how far the surface in it should slide for the
render to match the photo. A few Gauss-Newton steps on that do what hundreds of gradient steps on the pose would.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import torch
from numba import prange
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from splatar.avatar.model import Avatar
from splatar.fit.evidence import Evidence
from splatar.fit.figure import Errors, Figure, PosedFigure
from splatar.fit.freedom import Freedom
from splatar.fit.landmarks import body_sets, face_set, image_errors
from splatar.fit.problem import Term, fit_poses
from splatar.fit.schedule import TOLERANCE
from splatar.formats.motion import Pose
from splatar.render.cpu.machine import inline
from splatar.render.threads import kernel
from splatar.train.targets import Target

_CELL = 8  # pixels a side
_MOST_CELLS = 4000
_LOOSENESS = (3, 5)  # factors on the landmarks' noise, across and in depth
_ALPHA_GAIN = 0.5  # the outline counts like an edge of this contrast
_COLOR_NOISE = 0.02
_PIXELS_PER_SAMPLE = 8  # neighbouring pixels' errors repeat each other
_SLIDE_NOISE = 0.7  # pixels: cloth moves, so no cell knows its place better than this


@dataclass(frozen=True)
class PhotoTerm:
    avatar: Avatar
    target: Callable[[int], Target]  # of a view
    shrink: int  # smaller pictures align larger errors
    colors: bool  # if not, only the mask is compared

    def errors(self, posed: PosedFigure, evidence: Evidence, tolerance: float) -> list[Errors]:
        views = [
            self._cells(posed.poses[row], view, evidence.cameras.K[row, 0, 0])
            for row, view in enumerate(evidence.views.tolist())
        ]
        anchors, positions, directions, values = (
            pad_sequence(list(parts), batch_first=True) for parts in zip(*views, strict=True)
        )
        return [image_errors(anchors, positions, directions, values, evidence.cameras)]

    def _cells(self, pose: Pose, view: int, focal: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Two errors for each of the most telling cells: anchors, world positions, image directions and values."""
        target = self.target(view).shrunk(self.shrink)
        splats, chosen = self.avatar.splats(pose, target.camera)
        image, alpha = splats.draw(target.camera)
        cells = np.zeros((-(-len(alpha) // _CELL), -(-alpha.shape[1] // _CELL), 6), np.float32)
        nearest = _nearest_splats(splats.means.numpy(), (target.camera.K @ target.camera.viewmat[:3]).numpy(), cells)
        _slides(
            image.numpy(),
            alpha.numpy(),
            target.completed_by(image, alpha).numpy(),
            0 if self.colors else 3,
            nearest,
            cells,
        )

        rows, nearest = cells.reshape(-1, 6), nearest.ravel()
        found = np.flatnonzero(nearest >= 0)
        best = found[np.argsort(-np.square(rows[found][:, [0, 1, 3, 4]]).sum(1), kind="stable")[:_MOST_CELLS]]
        front, kept = torch.from_numpy(nearest[best].repeat(2)), torch.from_numpy(rows[best]).view(-1, 3)
        anchors = self.avatar.binding.corners[chosen[front], 0].long()
        return anchors, splats.means[front], kept[:, :2] * target.camera.K[0, 0] / focal, kept[:, 2]


@kernel
def _nearest_splats(means: np.ndarray, projection: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """The front splat of each cell, or of a cell beside it; -1 where there is none."""
    rows, columns = cells.shape[:2]
    front, depth = np.full((rows, columns), -1), np.full((rows, columns), np.inf, np.float32)
    p = projection
    for i in range(len(means)):
        a, b, c = means[i, 0], means[i, 1], means[i, 2]
        z = p[2, 0] * a + p[2, 1] * b + p[2, 2] * c + p[2, 3]
        x = (p[0, 0] * a + p[0, 1] * b + p[0, 2] * c + p[0, 3]) / (z * _CELL)
        y = (p[1, 0] * a + p[1, 1] * b + p[1, 2] * c + p[1, 3]) / (z * _CELL)
        if z > 0 and 0 <= x < columns and 0 <= y < rows and z < depth[int(y), int(x)]:
            front[int(y), int(x)], depth[int(y), int(x)] = i, z
    nearest = front.copy()
    for row in range(rows):
        for column in range(columns):
            for dy, dx in (0, 1), (0, -1), (1, 0), (-1, 0):
                if nearest[row, column] < 0 and 0 <= row + dy < rows and 0 <= column + dx < columns:
                    nearest[row, column] = front[row + dy, column + dx]
    return nearest


@inline
def _compare(
    image: np.ndarray, alpha: np.ndarray, photo: np.ndarray, y: int, x: int, channel: int
) -> tuple[float, float]:
    """The difference and the sum of render and photo."""
    row, column = np.uint64(y), np.uint64(x)
    ours = image[row, column, channel] if channel < 3 else alpha[row, column]
    theirs = np.float32(photo[row, column, channel]) * np.float32(1 / 255)
    return ours - theirs, ours + theirs


@kernel(parallel=True)
def _slides(
    image: np.ndarray, alpha: np.ndarray, photo: np.ndarray, first_channel: int, nearest: np.ndarray, cells: np.ndarray
) -> None:
    """Fill each cell with two rows (direction x, direction y, value): the square root of its normal equations."""
    height, width = alpha.shape
    for row in prange(len(cells)):
        for column in range(cells.shape[1]):
            if nearest[row, column] < 0:
                continue
            xx = xy = yy = bx = by = squares = np.float32(0)
            for y in range(row * _CELL, min((row + 1) * _CELL, height - 1)):
                for x in range(column * _CELL, min((column + 1) * _CELL, width - 1)):
                    for channel in range(first_channel, 4):
                        # At the corner between four pixels, with the mean slope of render and photo.
                        e0, s0 = _compare(image, alpha, photo, y, x, channel)
                        e1, s1 = _compare(image, alpha, photo, y, x + 1, channel)
                        e2, s2 = _compare(image, alpha, photo, y + 1, x, channel)
                        e3, s3 = _compare(image, alpha, photo, y + 1, x + 1, channel)
                        error, gx, gy = e0 + e1 + e2 + e3, s1 - s0 + s3 - s2, s2 - s0 + s3 - s1
                        weight = np.float32((1 / 3 if channel < 3 else _ALPHA_GAIN**2) / 16)
                        xx, xy, yy = xx + weight * gx * gx, xy + weight * gx * gy, yy + weight * gy * gy
                        bx, by, squares = (
                            bx + weight * gx * error,
                            by + weight * gy * error,
                            squares + weight * error * error,
                        )
            # A cell that matches badly, or that has a very strong edge, is trusted less.
            trust = 1 / (_PIXELS_PER_SAMPLE * (_COLOR_NOISE**2 + squares / _CELL**2) + _SLIDE_NOISE**2 * (xx + yy))
            a = np.sqrt(trust * xx + 1e-8)
            b = trust * xy / a
            c = np.sqrt(max(trust * yy - b * b, 0) + 1e-8)
            first = -trust * bx / a
            cells[row, column, 0], cells[row, column, 1], cells[row, column, 2] = a, b, first
            cells[row, column, 4], cells[row, column, 5] = c, (-trust * by - b * first) / c


@torch.no_grad()
def align(
    avatar: Avatar,
    figure: Figure,
    evidence: Evidence,
    target: Callable[[int], Target],
    poses: Pose,
    freedom: Freedom,
    shrinks: Iterable[int],
    pinned: Tensor | None = None,
    *,
    colors: bool = True,
) -> Pose:
    """One step for each of `shrinks`. Landmarks hold what the pictures leave open, such as a bare arm's twist."""
    landmarks = [marks.loosened(*_LOOSENESS) for marks in (*body_sets(figure)[:-1], face_set())]
    for shrink in shrinks:
        terms: list[Term] = [PhotoTerm(avatar, target, shrink, colors), *landmarks]
        poses = fit_poses(figure, evidence, poses, terms, freedom, [TOLERANCE], pinned)
    return poses
