"""The Gaussians that a background starts from: the reconstruction's points, and a sheet over what the frames show."""

from collections.abc import Iterable

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from scipy.spatial import KDTree, QhullError
from torch import Tensor

from splatar.formats.ply import plain_harmonics
from splatar.geometry.cameras import Camera, transform
from splatar.scene.model import Scene

_SHEET_OPACITY, _POINT_OPACITY = 0.9, 0.3
_SHEET_WIDTH = 0.7  # a splat's standard deviation, in cells
_COVERED = 0.8  # the alpha at which a place needs no more splats
_POINT_WIDTH = 1.5  # pixels
_WALL_BEHIND = 1.0  # metres beyond the person's furthest place
_NEIGHBOURS = 5


def first_scene(
    pictures: Iterable[tuple[np.ndarray, np.ndarray, Camera]],  # RGB uint8, and (H, W) bool where it is background
    points: Tensor,  # (P, 6) positions and colours from 0 to 255; none for a static camera
    person: Tensor,  # (Q, 3) places where the person is at some time
    cell: int,  # pixels between the sheet's splats
) -> Scene:
    """Each picture adds splats where those so far leave it uncovered, since plain floors and walls have no points."""
    scene = _round_splats(points[:0, :3], points[:0, 0], points[:0, 3:], _SHEET_OPACITY)
    for image, clear, camera in pictures:
        grid = camera.resized(max(camera.width // cell, 1), max(camera.height // cell, 1))
        colors, shown = (
            torch.from_numpy(cv2.resize(layer, (grid.width, grid.height), interpolation=cv2.INTER_AREA))
            for layer in (image, clear * np.uint8(255))
        )
        rows, columns = ((shown == 255) & (scene.render(grid)[1] < _COVERED)).nonzero().T
        pixels = torch.stack([columns, rows], 1) + 0.5
        rays = F.pad(pixels, (0, 1), value=1) @ grid.K.inverse().T
        depths = _depths_among(points[:, :3], pixels, grid)
        depths = _stage_depths(rays, grid, person) if depths is None else depths
        means = transform(grid.viewmat.inverse(), rays * depths[:, None])
        scene += _round_splats(means, _SHEET_WIDTH * depths / grid.K[0, 0], colors[rows, columns], _SHEET_OPACITY)
    widths = _POINT_WIDTH * (points[:, :3] - camera.position).norm(dim=1) / camera.K[0, 0]
    return scene + _round_splats(points[:, :3], widths, points[:, 3:], _POINT_OPACITY)


def _round_splats(means: Tensor, widths: Tensor, colors: Tensor, opacity: float) -> Scene:
    quats, scales = torch.eye(4)[:1].repeat(len(means), 1), widths[:, None].repeat(1, 3)
    return Scene(means, quats, scales, torch.full_like(widths, opacity), plain_harmonics(colors / 255))


def _depths_among(points: Tensor, pixels: Tensor, camera: Camera) -> Tensor | None:
    """(N,) depths at (N, 2) pixels, by those of the points round them. Inverse depth is linear on a plane."""
    depths, places = transform(camera.viewmat, points)[:, 2], camera.project(points)
    size = torch.tensor([camera.width, camera.height])
    shown = (depths > 0) & ((places / size - 0.5).abs() < 0.7).all(1)
    if shown.sum() < _NEIGHBOURS:
        return None
    known, tree = places[shown].numpy(), KDTree(places[shown].numpy())
    nearness = np.median((1 / depths[shown]).numpy()[tree.query(known, _NEIGHBOURS)[1]], axis=1)
    nearest = nearness[tree.query(pixels.numpy())[1]]
    from scipy.interpolate import griddata  # slow to import, and only a moving camera gets here

    try:
        between = griddata(known, nearness, pixels.numpy())
    except QhullError:  # all on one line
        between = nearest
    return torch.from_numpy(1 / np.where(np.isnan(between), nearest, between)).float()


def _stage_depths(rays: Tensor, camera: Camera, person: Tensor) -> Tensor:
    """(N,) depths along (N, 3) camera-space rays to the floor, or to a wall behind the person."""
    wall = transform(camera.viewmat, person)[:, 2].max() + _WALL_BEHIND
    floor = -camera.position[1] / (rays @ camera.viewmat[:3, 1])
    return torch.where(floor > 0, floor.clamp(max=wall), wall)
