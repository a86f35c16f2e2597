"""Splats that ride on a mesh.

With c the barycentric blend of a splat's three vertex rows, and s its own row (see `avatar.rows`):

    mean = c.position + c.deformation @ s.offset      axes = c.deformation @ s.axes      colour = c.gain * s.colour
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.autograd.function import once_differentiable

from splatar.avatar.kernels import kernels_for
from splatar.avatar.retouch import Retouch, retouched
from splatar.avatar.rows import WIDTH
from splatar.geometry.cameras import Camera
from splatar.render import rasterize_axes


class PlacedSplats(NamedTuple):
    means: Tensor  # (M, 3) world metres
    axes: Tensor  # (M, 3, 3)
    opacities: Tensor  # (M,)
    colors: Tensor  # (M, 3)

    def rows(self) -> Tensor:
        """(M, 16) as in `avatar.rows`, with the means for offsets."""
        return torch.cat([self.means, self.opacities[:, None], self.colors, self.axes.flatten(1)], 1)

    def draw(self, camera: Camera) -> tuple[Tensor, Tensor]:
        return rasterize_axes(*self, camera.viewmat, camera.K, camera.width, camera.height, antialias=True)


class ShownSplats(NamedTuple):
    splats: PlacedSplats
    chosen: Tensor  # (M,) their indices
    collector: Tensor  # (M, 16) holds nothing, but its `grad` becomes that of the chosen rows


@dataclass(frozen=True)
class Binding:
    corners: Tensor  # (N, 3) int32 mesh vertices, the nearest first
    barycentric: Tensor  # (N, 3)

    @staticmethod
    def of(matrix: sparse.csr_array) -> "Binding":
        """From a subdivision's (N, V) interpolation."""
        entries = matrix.indptr[:-1, None] + np.arange(3)
        present = entries < matrix.indptr[1:, None]
        entries = np.where(present, entries, entries[:, :1])
        barycentric, order = torch.from_numpy(matrix.data[entries] * present).float().sort(descending=True, stable=True)
        return Binding(torch.from_numpy(matrix.indices[entries]).gather(1, order).int(), barycentric)

    def blend(self, values: Tensor) -> Tensor:
        """(N, C) from the mesh's (V, C)."""
        return torch.nn.functional.embedding_bag(self.corners, values, per_sample_weights=self.barycentric, mode="sum")

    def place(self, carriers: Tensor, rows: Tensor) -> PlacedSplats:
        """All splats, from the mesh's (V, 16) rows and their own (N, 16). The deformation gets no gradient."""
        return self._place(carriers, rows, rows, torch.arange(len(rows), device=rows.device), False, None)

    def show(self, carriers: Tensor, rows: Tensor, retouch: Retouch | None = None) -> ShownSplats:
        """Place only the splats that may face the camera. A GPU keeps the others, and makes them transparent."""
        chosen = kernels_for(rows).facing_camera(carriers, self.corners, self.barycentric)
        collector = rows.new_empty(len(chosen), WIDTH).requires_grad_(carriers.requires_grad)
        return ShownSplats(self._place(carriers, rows, collector, chosen, True, retouch), chosen, collector)

    def _place(
        self, carriers: Tensor, rows: Tensor, collector: Tensor, chosen: Tensor, culling: bool, retouch: Retouch | None
    ) -> PlacedSplats:
        fixed = tuple(tensor.detach().contiguous() for tensor in (rows, self.corners, self.barycentric, chosen))
        means, axes, opacities, colors = _Placing.apply(carriers.contiguous(), collector, fixed, culling, retouch)
        return PlacedSplats(means, axes.view(-1, 3, 3), opacities, colors)


class _Placing(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, carriers: Tensor, collector: Tensor, fixed: tuple[Tensor, ...], culling: bool, retouch: Retouch | None
    ) -> Any:
        ctx.save_for_backward(carriers, *fixed)
        ctx.retouch = retouch
        return kernels_for(carriers).place(carriers, *fixed, culling, retouch)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *d_placed: Tensor) -> tuple[Tensor | None, ...]:
        given = tuple(gradient.contiguous() for gradient in d_placed)
        carriers, rows, *others = ctx.saved_tensors
        gradients = kernels_for(rows).place_backward(carriers, retouched(rows, ctx.retouch), *others, given)
        return *gradients, None, None, None
