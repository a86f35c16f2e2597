"""Errors between the figure's silhouette and the masks' outlines."""

from dataclasses import dataclass

import numpy as np
import torch
from numba import prange
from torch import Tensor

from splatar.body.model import BodyModel
from splatar.body.parts import interior
from splatar.fit.evidence import Evidence
from splatar.fit.figure import Errors, PosedFigure
from splatar.fit.landmarks import cauchy, image_errors
from splatar.geometry.meshes import spread_out, vertex_normals
from splatar.render.threads import kernel

_REACH = 0.12  # metres: an outline point with no rim this near is left out
_RIM = 0.55  # the largest cosine between a rim vertex's normal and the line of sight
_ALIKE = 0.7  # the smallest cosine between its normal and the outline's


@dataclass(frozen=True)
class OutlineMatch:
    """The vertex that draws the silhouette at each of (T, M) outline points."""

    anchors: Tensor  # (T, M)
    found: Tensor  # (T, M)
    positions: Tensor  # (T, M, 3) world
    local: Tensor  # (T, M, 3) camera space
    overhang: Tensor  # (T, M) pixels by which the vertex lies outside the mask


@dataclass(frozen=True)
class Silhouette:
    candidates: Tensor  # (C,) the vertices that may draw the silhouette
    normals: Tensor  # (C, 3) in the bind pose
    girth: Tensor  # (C,) metres within which another vertex is taken to be on the same limb
    noise: float  # metres
    slack: Tensor  # (V,) the weight of a vertex that lies inside the mask

    @staticmethod
    def of(body: BodyModel, *, clothed: bool) -> "Silhouette":
        """A bare body may lie inside the mask, above all under hair and shoes."""
        regions = body.regions
        skin = (~interior(body) & ~regions["ears"]).nonzero()[:, 0]
        candidates = skin[spread_out(body.template[skin], 0.011)]
        girth = torch.where(regions["left_hand"] | regions["right_hand"], 0.008, 0.04)
        slack = torch.ones(len(body.template))
        if not clothed:
            slack = 0.4 * slack
            slack[regions["feet"]] = 0.1
            slack[(regions["head"] | regions["neck"]) & ~regions["face"]] = 0.01
        normals = vertex_normals(body.template, body.faces)[candidates]
        return Silhouette(candidates, normals, girth[candidates], 0.008 if clothed else 0.015, slack)

    def match(self, posed: PosedFigure, evidence: Evidence) -> OutlineMatch:
        figure, cameras = posed.figure, evidence.cameras
        to_camera = cameras.viewmats[:, None, :3, :3] @ posed.transforms
        to_camera[..., 3] += cameras.viewmats[:, None, :3, 3]
        blended = figure.weights[self.candidates] @ to_camera.flatten(-2)
        arrays = [blended, figure.points[self.candidates], self.normals, self.girth]
        arrays += [cameras.K, evidence.outline, evidence.outward]
        # A search full of branches, over a few hundred points a view: it stays on the CPU.
        chosen = torch.from_numpy(_match(*(array.cpu().contiguous().numpy() for array in arrays))).to(blended.device)
        anchors = self.candidates[chosen]
        positions = posed.locate(anchors)
        misses, local = evidence.misses(positions, evidence.outline)
        return OutlineMatch(anchors, chosen >= 0, positions, local, (misses * evidence.outward).sum(-1))

    def errors(self, posed: PosedFigure, evidence: Evidence, tolerance: float) -> list[Errors]:
        match = self.match(posed, evidence)
        variance = (self.noise / evidence.metres_per_pixel(match.local)) ** 2 + 1
        weights = match.found / variance * cauchy(match.overhang**2 / variance, tolerance)
        weights *= torch.where(match.overhang < 0, self.slack[match.anchors], 1)
        errors = image_errors(match.anchors, match.positions, evidence.outward, match.overhang, evidence.cameras)
        return [errors.weighted(weights)]


@kernel
def _rim(blended: np.ndarray, points: np.ndarray, normals: np.ndarray, K: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The vertices seen edge-on, top first, and their (6, R) pixel x and y, image normal, depth and facing cosine."""
    indices, rim, count = np.empty(len(points), np.int64), np.empty((6, len(points)), np.float32), 0
    position, normal = np.empty(3, np.float32), np.empty(3, np.float32)
    for v in range(len(points)):
        for i in range(3):
            a, b, c = blended[v, 4 * i], blended[v, 4 * i + 1], blended[v, 4 * i + 2]
            position[i] = a * points[v, 0] + b * points[v, 1] + c * points[v, 2] + blended[v, 4 * i + 3]
            normal[i] = a * normals[v, 0] + b * normals[v, 1] + c * normals[v, 2]
        x, y = position[0] / position[2], position[1] / position[2]
        facing = (normal[0] * x + normal[1] * y + normal[2]) / np.sqrt(x * x + y * y + 1)
        if position[2] > 0.05 and abs(facing) < _RIM:
            length = np.sqrt(normal[0] ** 2 + normal[1] ** 2)
            rim[0, count], rim[1, count] = K[0, 0] * x + K[0, 2], K[1, 1] * y + K[1, 2]
            rim[2, count], rim[3, count] = normal[0] / length, normal[1] / length
            rim[4, count], rim[5, count], indices[count] = position[2], facing, v
            count += 1
    order = np.argsort(rim[1, :count])
    return indices[order], rim[:, order].copy()


@kernel(parallel=True)
def _match(
    blended: np.ndarray,  # (T, C, 12) bind pose to camera
    points: np.ndarray,
    normals: np.ndarray,
    girth: np.ndarray,
    K: np.ndarray,
    outline: np.ndarray,
    outward: np.ndarray,
) -> np.ndarray:
    """For each outline point, the outermost vertex of the nearest limb that faces the same way; -1 if none."""
    chosen = np.full(outline.shape[:2], -1)
    for t in prange(len(outline)):
        indices, rim = _rim(blended[t], points, normals, K[t])
        if len(indices):
            scratch, window = np.empty((3, len(indices)), np.float32), _REACH * K[t, 0, 0] / np.median(rim[4])
            for m in range(outline.shape[1]):
                first, last = (
                    np.searchsorted(rim[1], outline[t, m, 1] - window),
                    np.searchsorted(rim[1], outline[t, m, 1] + window),
                )
                chosen[t, m] = _outermost(
                    indices, rim, first, last, girth, K[t, 0, 0], outline[t, m], outward[t, m], scratch
                )
    return chosen


@kernel
def _outermost(
    indices: np.ndarray,
    rim: np.ndarray,
    first: int,
    last: int,
    girth: np.ndarray,
    focal: float,
    point: np.ndarray,
    normal: np.ndarray,
    scratch: np.ndarray,
) -> int:
    along, across, cost, indices = scratch[0], scratch[1], scratch[2], indices[first:last]
    xs, ys, nxs, nys = rim[0, first:last], rim[1, first:last], rim[2, first:last], rim[3, first:last]
    depths, facings, x, y, nx, ny = rim[4, first:last], rim[5, first:last], point[0], point[1], normal[0], normal[1]
    for r in range(len(indices)):
        dx, dy = (xs[r] - x) * depths[r] / focal, (ys[r] - y) * depths[r] / focal
        outside, aside, tilt = dx * nx + dy * ny, dy * nx - dx * ny, np.float32(0.02) * facings[r]
        distance = np.float32(4) * aside * aside + outside * outside + tilt * tilt
        along[r], across[r] = outside, aside
        cost[r] = distance if nxs[r] * nx + nys[r] * ny > np.float32(_ALIKE) else np.float32(1)
    nearest, least = -1, np.float32(_REACH**2)
    for r in range(len(indices)):
        if cost[r] < least:
            nearest, least = r, cost[r]
    if nearest < 0:
        return -1
    width, chosen, outermost = girth[indices[nearest]], -1, -np.inf
    for r in range(len(indices)):
        if cost[r] < np.float32(4 * _REACH**2) and abs(along[r] - along[nearest]) < width:
            score = along[r] - across[r] * across[r] / width
            if score > outermost:
                chosen, outermost = indices[r], score
    return chosen
