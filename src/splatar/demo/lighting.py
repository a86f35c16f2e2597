"""Soft daylight, fixed in the world."""

import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.demo.layers import apply, averaging, sphere
from splatar.geometry.cameras import Camera, intrinsics, look_at, transform
from splatar.geometry.meshes import vertex_normals
from splatar.render.triangles import rasterize_triangles

LIGHT = (0.36, 0.48, 0.8)  # towards the key light, unit


def shade(colour: Tensor, normals: Tensor, openness: Tensor, gloss: float, towards_camera: Tensor) -> Tensor:
    """(P, 3) lit colours, from (P, 3) colours and unit normals and (P,) shares of the sky that are in sight."""
    light = torch.tensor(LIGHT)
    key = ((normals @ light + 0.3) / 1.3).clamp(min=0)
    # Shade is slightly warm, as skin and a wooden floor make it.
    level = (0.64 + 0.07 * normals[:, 1] + 0.38 * key) * (0.42 + 0.58 * openness)
    lit = colour * (level[:, None] + (1 - level[:, None]) * torch.tensor([0.14, 0.03, 0.0]))
    if gloss:
        shine = (normals @ F.normalize(light + towards_camera, dim=0)).clamp(min=0.5) ** 24
        lit = lit + (gloss * shine * openness)[:, None]
    return lit


def ambient_openness(vertices: Tensor, faces: Tensor) -> Tensor:
    """(V,) the share of the sky that each vertex of a person sees, from depth maps all round."""
    size, distance = 512, 6.0
    centre, normals = (vertices.amin(0) + vertices.amax(0)) / 2, vertex_normals(vertices, faces)
    K = intrinsics(0.48 * size * distance / float((vertices - centre).norm(dim=1).max()), size, size)
    lifted = vertices + 0.003 * normals
    seen, total = torch.zeros(len(vertices)), torch.full((len(vertices),), 1e-6)
    for direction in sphere(7)[0]:
        camera = Camera(look_at(centre + distance * direction, centre), K, size, size)
        depth = rasterize_triangles(vertices, faces, camera.viewmat, K, size, size).depth
        column, row = camera.project(lifted).long().clamp(0, size - 1).T
        facing = (normals @ direction).clamp(min=0)
        seen += facing * (transform(camera.viewmat, lifted)[:, 2] < depth[row, column] + 0.002)
        total += facing
    blur = averaging(faces, len(vertices))
    return apply(blur, apply(blur, seen / total))
