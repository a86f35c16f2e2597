"""The direct field: offsets, colours and shading held on the mesh's own levels, with no network.

Smooth patches move and tint whole regions in a few steps, the base mesh adds folds, and the splats add detail.
"""

from dataclasses import replace

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from splatar.avatar.binding import PlacedSplats
from splatar.avatar.layout import SplatLayout
from splatar.avatar.model import Avatar
from splatar.avatar.surface import SHADING_TERMS, SurfaceFrames
from splatar.body.model import BodyModel
from splatar.formats.motion import Pose
from splatar.geometry.cameras import Camera
from splatar.geometry.meshes import smooth_patches
from splatar.geometry.sparse import SparseMap

# The numbers at a mesh vertex: its offset, the logarithm of its tint, and its shading.
MESH_CHANNELS = (3, 3, SHADING_TERMS)
_PATCH_SPACING = 0.05  # metres


class DirectField(nn.Module):
    rows: Tensor  # (N, 16) the splats' own level; too large for a dense optimiser, see `train.splat_adam`

    def __init__(
        self,
        body: BodyModel,
        layout: SplatLayout,
        shape_modes: tuple[Tensor, Tensor],  # (S, V, 3) vertex and (S, B, 3) joint displacements that may be refined
        units: Tensor,  # (V, 10) what one unit of each mesh parameter amounts to
    ) -> None:
        super().__init__()
        self.body, self.layout, self.units = body, layout, units
        self.vertex_modes, self.joint_modes = shape_modes
        patches = smooth_patches(body.template, body.faces, _PATCH_SPACING)
        self.from_patches = SparseMap(sparse.hstack([patches, np.ones((patches.shape[0], 1))]))
        self.frames = SurfaceFrames.of(body.template, body.faces)
        self.shape = nn.Parameter(torch.zeros(len(self.joint_modes)))
        self.patches = nn.Parameter(torch.zeros(patches.shape[1] + 1, sum(MESH_CHANNELS)))
        self.vertices = nn.Parameter(torch.zeros(len(body.template), sum(MESH_CHANNELS)))
        self.register_buffer("rows", layout.rows.clone())

    def mesh_values(self) -> Tensor:
        """(V, 10); see `MESH_CHANNELS`."""
        return (self.from_patches(self.patches) + self.vertices) * self.units

    def splats(self, values: Tensor, pose: Pose, camera: Camera) -> tuple[PlacedSplats, Tensor, Tensor]:
        """The splats that face the camera, their (M,) indices, and their (M, 16) rows, which collect a gradient."""
        offsets, log_tint, shading = values.split(MESH_CHANNELS, 1)
        posed = self.body.posed(*self._shaped(offsets), pose)
        carriers = self.frames.carriers(posed, camera, shading, log_tint)
        chosen = self.layout.binding.facing_camera(carriers)
        rows = self.rows.index_select(0, chosen).requires_grad_()
        return self.layout.binding.place(carriers, rows, chosen), chosen, rows

    @torch.no_grad()
    def avatar(self, filmed: Tensor) -> Avatar:
        """All levels folded into the template and the splats."""
        offsets, log_tint, shading = self.mesh_values().split(MESH_CHANNELS, 1)
        template, joints = self._shaped(offsets)
        deformation, facing, _ = self.frames.measure(template, torch.eye(4))
        carriers = torch.cat([torch.zeros_like(template), facing, log_tint.exp(), deformation], 1)
        placed = self.layout.binding.place(carriers, self.rows, torch.arange(len(self.rows)))
        rows = torch.cat([placed.means, placed.opacities[:, None], placed.colors, placed.axes.flatten(1)], 1)
        body = replace(self.body, template=template, joints=joints)
        return Avatar(body, self.layout.binding, rows, shading.contiguous(), filmed)

    def _shaped(self, offsets: Tensor) -> tuple[Tensor, Tensor]:
        template = self.body.template + offsets + torch.tensordot(self.shape[: len(self.vertex_modes)], self.vertex_modes, 1)
        return template, self.body.joints + torch.tensordot(self.shape, self.joint_modes, 1)
