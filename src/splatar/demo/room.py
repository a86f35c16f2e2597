"""A furnished room around the origin, with its floor at y = 0."""

import itertools
from dataclasses import replace

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.demo.layers import sphere
from splatar.demo.lighting import LIGHT, shade
from splatar.demo.patterns import Colour, blob, noise, over, ramp
from splatar.geometry.cameras import Camera
from splatar.render.triangles import interpolate, rasterize_triangles

BACK_WALL = -1.5
_BOX_FACES = (
    *((0, 1, 3), (0, 3, 2), (4, 7, 5), (4, 6, 7), (0, 5, 1), (0, 4, 5)),
    *((2, 3, 7), (2, 7, 6), (0, 2, 6), (0, 6, 4), (1, 7, 3), (1, 5, 7)),
)
_WHITE, _OAK = (0.96, 0.95, 0.92), (0.62, 0.44, 0.28)
_BOOKS = ((0.75, 0.3, 0.25), (0.92, 0.86, 0.72), (0.2, 0.34, 0.45), (0.88, 0.66, 0.28), (0.35, 0.5, 0.42))
Piece = tuple[Tensor, Colour]  # (F, 3, 3) triangles, and their colour


def _box(x: tuple[float, float], y: tuple[float, float], z: tuple[float, float], colour: Colour) -> Piece:
    """`z` is measured from the back wall."""
    corners = torch.tensor(list(itertools.product(x, y, z))) + torch.tensor([0, 0, BACK_WALL])
    return corners[torch.tensor(_BOX_FACES)], colour


def _bookcase(random: torch.Generator) -> list[Piece]:
    pieces = [_box((x, x + 0.025), (0, 1.22), (0, 0.3), _OAK) for x in (0.66, 1.5)]
    for level in (0.06, 0.44, 0.82, 1.2):
        pieces.append(_box((0.66, 1.525), (level, level + 0.025), (0, 0.31), _OAK))
        left = 0.7 if level < 1 else 1.0
        for width, height, pick in torch.rand(14, 3, generator=random).tolist():
            right, top = left + 0.022 + 0.03 * width, level + 0.21 + 0.09 * height
            pieces.append(_box((left, right), (level, top), (0.03, 0.22 + 0.04 * width), _BOOKS[int(pick * 5)]))
            left = right + 0.003
    return pieces


def _plant(random: torch.Generator) -> list[Piece]:
    points, faces = sphere(14)
    foot = torch.tensor([-0.92, 0.17, BACK_WALL + 0.42])
    pot = (points * torch.tensor([0.16, 0.26, 0.16])).clamp(max=0.16)
    pieces: list[Piece] = [((foot + pot)[faces], (0.78, 0.45, 0.32))]
    for turn, lean, length in torch.rand(26, 3, generator=random):
        out = torch.stack([(6.3 * turn).cos(), 0 * turn, (6.3 * turn).sin()])
        across, along = torch.linalg.cross(out, torch.tensor([0.0, 1, 0])), (points[:, 1:2] + 1) / 2
        spine = along * torch.tensor([0, 0.5 + 0.55 * length, 0]) + (0.06 + 0.3 * lean * along**2) * out
        leaf = foot + spine + 0.036 * points[:, :1] * across + 0.006 * points[:, 2:] * out
        pieces.append((leaf[faces], (0.2 + 0.16 * float(lean), 0.42 + 0.14 * float(length), 0.24)))
    return pieces


def _paint_shell(points: Tensor) -> Tensor:
    """(P, 3) colours of the floor and walls."""
    x, y, z = points.T
    board = (x / 0.14).floor()
    run = z / 1.3 + 3 * noise(board, 0 * board)
    grain = 0.07 * noise(board, run.floor()) + 0.04 * noise(110 * x, 4 * z + 9 * board)
    gaps = ramp((x / 0.14) % 1, 0.04, 0.01) + ramp(run % 1, 0.005, 0.001)
    floor = torch.tensor([0.8, 0.66, 0.5]) * (1 + grain - 0.2 * gaps)[:, None]
    radius = torch.hypot(x, z)
    rug = over((0.88, 0.86, 0.81), (0.66, 0.68, 0.68), ramp((42 * radius).sin(), 0.6, 0.8) * (radius > 0.45))
    floor = over(floor, rug * (1 + 0.04 * noise(120 * x, 120 * z))[:, None], ramp(radius, 0.86, 0.853))
    floor = floor * (1 - 0.3 * ramp(z, BACK_WALL + 0.6, BACK_WALL))[:, None]

    along = x + z - BACK_WALL
    panels = torch.tensor([0.7, 0.76, 0.72]) * (1 - 0.12 * ramp((along / 0.12) % 1, 0.1, 0.03))[:, None]
    wall = over(panels, (0.93, 0.9, 0.84), y > 0.95) * (1 + 0.012 * noise(40 * along, 40 * y))[:, None]
    wall = over(wall, _WHITE, ((y - 0.95).abs() < 0.02) | (y < 0.1))
    glow, behind_books = blob(points[:, :2], (0.3, 1.5), 1.5), blob(points, (1.05, 0.5, BACK_WALL), 0.55)
    wall = wall * (0.93 + 0.08 * glow - 0.3 * behind_books)[:, None]
    for centre, sky in (((-0.8, 1.62), (0.97, 0.8, 0.6)), ((0.86, 1.84), (0.68, 0.82, 0.88))):
        wall = _hang_picture(wall, along - centre[0], y - centre[1], sky)
    return over(wall, floor, y < 1e-3)


def _hang_picture(wall: Tensor, x: Tensor, y: Tensor, sky: Colour) -> Tensor:
    edge = torch.maximum(x.abs() - 0.23, y.abs() - 0.29)
    near = edge < 0
    x, y, edge = x[near], y[near], edge[near]
    picture = over(sky, (0.92, 0.45, 0.3), torch.hypot(x - 0.05, y - 0.1) < 0.06)
    for index, hill in enumerate(((0.5, 0.62, 0.6), (0.3, 0.46, 0.5), (0.17, 0.28, 0.38))):
        picture = over(picture, hill, y < 0.02 - 0.085 * index + 0.035 * (13 * x + 2.3 * index + 9 * sky[0]).sin())
    return wall.index_put((near,), over(over(picture, _WHITE, edge > -0.055), (0.3, 0.22, 0.16), edge > -0.016))


def render_room(camera: Camera) -> tuple[Tensor, Tensor]:
    """The empty room (H, W, 3), and where its floor shows (H, W), for a camera within 5 m of the origin.

    For a camera behind the person the room is turned round, so that its back wall never blocks the view.
    """
    if camera.position[2] < 0:
        camera = replace(camera, viewmat=camera.viewmat * torch.tensor([-1, 1, -1, 1]))
    random = torch.Generator().manual_seed(0)
    pieces = [_box((-5.0, 5.0), (0, 4.0), (0, 8.0), _WHITE), *_bookcase(random), *_plant(random)]
    triangles = torch.cat([triangles for triangles, _ in pieces])
    colours = torch.cat([torch.tensor(colour).expand(len(triangles), 3) for triangles, colour in pieces])
    normals = F.normalize(torch.linalg.cross(*(triangles[:, 1:] - triangles[:, :1]).unbind(1)), dim=1)
    normals = normals * ((camera.position - triangles[:, 0]) * normals).sum(1, keepdim=True).sign()
    colours = shade(colours, normals, torch.full((len(colours),), 0.8), 0.0, camera.position)

    vertices, faces = triangles.flatten(0, 1), torch.arange(3 * len(triangles)).view(-1, 3)
    fragments = rasterize_triangles(vertices, faces, camera.viewmat, camera.K, camera.width, camera.height)
    points, shell = interpolate(vertices, faces, fragments), fragments.face < len(_BOX_FACES)
    image = colours[fragments.face].index_put((shell,), _paint_shell(points[shell]))
    return image, (shell & (points[..., 1] < 1e-3)).float()


def floor_shadow(vertices: Tensor, faces: Tensor, camera: Camera) -> Tensor:
    """(H, W) how much a person darkens the floor: sharply at the feet, softly further off."""
    small = camera.resized(max(camera.width // 4, 1), max(camera.height // 4, 1))
    height, slant = vertices[:, 1:2], torch.tensor([LIGHT[0] / 2, 1, LIGHT[2] / 2])
    fragments = rasterize_triangles(vertices - height * slant, faces, small.viewmat, small.K, small.width, small.height)
    # Which of the flattened triangles wins a pixel is arbitrary, so only their cover is used.
    soles = faces[height[faces[:, 0], 0] < 0.05]
    contact = rasterize_triangles(vertices - height * slant, soles, small.viewmat, small.K, small.width, small.height)
    metre = float(small.K[0, 0] / small.position.norm())
    shadow = sum(
        strength * cv2.GaussianBlur((cover.face >= 0).float().numpy(), (0, 0), blur * metre, sigmaY=blur * metre / 2)
        for cover, strength, blur in ((fragments, 0.2, 0.07), (contact, 0.4, 0.022))
    )
    return torch.from_numpy(cv2.resize(np.asarray(shadow), (camera.width, camera.height)))
