"""How the mesh stretches, turns and catches the light at each vertex.

Splats follow the surface's own deformation, not the bones' rotation, so they widen where the skin is stretched and
leave no tear.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from splatar.avatar.kernels import kernels_for
from splatar.avatar.rows import DEFORMATION, FACING
from splatar.geometry.cameras import Camera
from splatar.geometry.meshes import adjacency, vertex_normals

SHADING_TERMS = 4


@dataclass(frozen=True)
class SurfaceFrames:
    starts: np.ndarray  # (V + 1,) where each vertex's edges start
    neighbours: np.ndarray  # (E,)
    slopes: np.ndarray  # (E, 2) each edge's share in the vertex's two tangents
    inverse: np.ndarray  # (V, 3, 3) of the bind pose's tangents and normal, as columns

    @staticmethod
    def of(vertices: Tensor, faces: Tensor) -> "SurfaceFrames":
        vertices, faces = vertices.detach().cpu(), faces.cpu()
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
        unlit = (posed.new_zeros(shape) for shape in ((len(posed), SHADING_TERMS), (len(posed), 1), (3,)))
        carriers, terms = kernels_for(posed).carry(
            self._tables(posed.device), posed.detach().contiguous(), viewmat.contiguous(), *unlit
        )
        return carriers[:, DEFORMATION], carriers[:, FACING, None], terms

    def carriers(
        self, posed: Tensor, camera: Camera, shading: Tensor, light: Tensor, exposure: Tensor | None = None
    ) -> Tensor:
        """The (V, 16) vertex rows of `avatar.rows`, from (V, 4) `shading`, (V, 1) `light`, (3,) `exposure`: logs."""
        exposure = posed.new_zeros(3) if exposure is None else exposure
        inputs = posed, camera.viewmat, shading, light.expand(len(posed), 1), exposure
        return _Carrying.apply(self._tables(posed.device), *(tensor.contiguous() for tensor in inputs))

    def _tables(self, device: torch.device) -> tuple[Tensor, ...]:
        if device not in self._copies:
            tables = self.starts, self.neighbours, self.slopes, self.inverse
            self._copies[device] = tuple(torch.from_numpy(table).to(device) for table in tables)
        return self._copies[device]

    @cached_property
    def _copies(self) -> dict[torch.device, tuple[Tensor, ...]]:
        return {}


class _Carrying(torch.autograd.Function):
    """Normals and deformations count as constants."""

    @staticmethod
    def forward(ctx: Any, tables: tuple[Tensor, ...], posed: Tensor, *others: Tensor) -> Tensor:
        carriers, terms = kernels_for(posed).carry(tables, posed, *others)
        ctx.save_for_backward(carriers, terms)
        return carriers

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_carriers: Tensor) -> tuple[Tensor | None, ...]:
        d_posed, *d_logarithms = kernels_for(d_carriers).carry_backward(*ctx.saved_tensors, d_carriers)
        return None, d_posed, None, *d_logarithms
