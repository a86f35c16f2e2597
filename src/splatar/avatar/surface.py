"""How the mesh stretches, turns and catches the light at each vertex.

Splats follow the surface's own deformation, not the bones' rotation, so they widen where the skin is stretched and
leave no tear.
"""

from dataclasses import dataclass

import numpy as np
import torch
from numba import prange
from torch import Tensor

from splatar.geometry.cameras import Camera
from splatar.geometry.meshes import adjacency, vertex_normals
from splatar.render.threads import kernel, start_threads

SHADING_TERMS = 4


@dataclass(frozen=True)
class SurfaceFrames:
    starts: np.ndarray  # (V + 1,) where each vertex's edges start
    neighbours: np.ndarray  # (E,)
    slopes: np.ndarray  # (E, 2) each edge's share in the vertex's two tangents
    inverse: np.ndarray  # (V, 3, 3) of the bind pose's tangents and normal, as columns

    @staticmethod
    def of(vertices: Tensor, faces: Tensor) -> "SurfaceFrames":
        graph = adjacency(faces.numpy(), len(vertices))
        starts, neighbours = graph.indptr.astype(np.int32), graph.indices.astype(np.int32)
        owners = torch.from_numpy(np.repeat(np.arange(len(vertices)), np.diff(starts)))
        normals = vertex_normals(vertices, faces)
        first = torch.nn.functional.normalize(normals.cross(torch.eye(3)[normals.abs().argmin(1)], dim=1), dim=1)
        tangents = torch.stack([first, normals.cross(first, dim=1)], -1)
        edges = vertices[neighbours] - vertices[owners]
        flat = (edges[:, None] @ tangents[owners])[:, 0]
        spread = torch.zeros(len(vertices), 2, 2).index_add_(0, owners, flat[:, :, None] * flat[:, None])
        spread += 1e-3 * spread.diagonal(dim1=1, dim2=2).sum(1)[:, None, None] * torch.eye(2) + 1e-12 * torch.eye(2)
        slopes = (spread.inverse()[owners] @ flat[..., None])[..., 0].contiguous().numpy()
        unit = SurfaceFrames(starts, neighbours, slopes, np.tile(np.eye(3, dtype=np.float32), (len(vertices), 1, 1)))
        frames = unit.measure(vertices, torch.eye(4))[0].view(-1, 3, 3) + 1e-6 * torch.eye(3)
        return SurfaceFrames(starts, neighbours, slopes, frames.inverse().contiguous().numpy())

    def measure(self, posed: Tensor, viewmat: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(V, 9) deformations from the bind pose, (V, 1) facing cosines and (V, 4) shading terms. No gradients."""
        start_threads()
        deformation, facing, terms = (torch.empty(len(posed), width) for width in (9, 1, SHADING_TERMS))
        arrays = (tensor.detach().contiguous().numpy() for tensor in (posed, viewmat, deformation, facing, terms))
        _measure(self.starts, self.neighbours, self.slopes, self.inverse, *arrays)
        return deformation, facing, terms

    def carriers(self, posed: Tensor, camera: Camera, shading: Tensor, light: Tensor) -> Tensor:
        """The (V, 16) vertex rows of `avatar.rows`, given (V, 4) `shading` and (V, 1 or 3) log `light`."""
        deformation, facing, terms = self.measure(posed, camera.viewmat)
        gain = (light + (shading * terms) @ shading.new_ones(SHADING_TERMS, 3)).exp()
        return torch.cat([posed, facing, gain, deformation], 1)


@kernel(parallel=True)
def _measure(
    starts: np.ndarray,
    neighbours: np.ndarray,
    slopes: np.ndarray,
    inverse: np.ndarray,
    posed: np.ndarray,
    viewmat: np.ndarray,
    deformation: np.ndarray,
    facing: np.ndarray,
    terms: np.ndarray,
) -> None:
    for i in prange(len(posed)):
        px, py, pz = posed[i, 0], posed[i, 1], posed[i, 2]
        ux = uy = uz = vx = vy = vz = np.float32(0)
        for edge in range(starts[i], starts[i + 1]):
            j, a, b = neighbours[edge], slopes[edge, 0], slopes[edge, 1]
            ex, ey, ez = posed[j, 0] - px, posed[j, 1] - py, posed[j, 2] - pz
            ux, uy, uz, vx, vy, vz = ux + a * ex, uy + a * ey, uz + a * ez, vx + b * ex, vy + b * ey, vz + b * ez
        nx, ny, nz = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
        length = np.sqrt(nx * nx + ny * ny + nz * nz) + np.float32(1e-12)
        nx, ny, nz = nx / length, ny / length, nz / length
        for k in range(3):
            a, b, c = inverse[i, 0, k], inverse[i, 1, k], inverse[i, 2, k]
            deformation[i, k] = ux * a + vx * b + nx * c
            deformation[i, 3 + k] = uy * a + vy * b + ny * c
            deformation[i, 6 + k] = uz * a + vz * b + nz * c

        along = distance = np.float32(0)
        for k in range(3):
            normal = viewmat[k, 0] * nx + viewmat[k, 1] * ny + viewmat[k, 2] * nz
            place = viewmat[k, 0] * px + viewmat[k, 1] * py + viewmat[k, 2] * pz + viewmat[k, 3]
            along, distance, terms[i, k] = along - normal * place, distance + place * place, normal
        facing[i, 0] = along / np.sqrt(distance + np.float32(1e-12))
        # Light is tied to the camera, so every normal in view is one that training saw. All terms vanish head-on.
        terms[i, 2] = 1 - abs(terms[i, 2])
        terms[i, 3] = terms[i, 0] ** 2 - terms[i, 1] ** 2
