"""The fitted mesh, drawn for the eye."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.geometry.cameras import Camera
from splatar.geometry.meshes import vertex_normals
from splatar.render.triangles import interpolate, rasterize_triangles

_CLAY = (0.62, 0.78, 1.0)


def overlay_mesh(image: np.ndarray, vertices: Tensor, faces: Tensor, camera: Camera, opacity: float) -> np.ndarray:
    """An (H, W, 3) uint8 image with the mesh over it, lit from the camera."""
    fragments = rasterize_triangles(vertices, faces, camera.viewmat, camera.K, camera.width, camera.height)
    light = (vertex_normals(vertices, faces) * F.normalize(camera.position - vertices, dim=-1)).sum(-1, keepdim=True)
    clay = interpolate((0.2 + 0.8 * light.abs()) * torch.tensor(_CLAY), faces, fragments)
    cover = opacity * (fragments.face >= 0)[..., None].float()
    return torch.from_numpy(image).float().lerp(255 * clay, cover).byte().numpy()
