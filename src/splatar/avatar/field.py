"""The direct field: values held on the mesh's own levels, with no network.

Smooth patches move and shade whole regions in a few steps, the base mesh adds folds, and the splats add detail.
"""

from dataclasses import replace

import torch
from torch import Tensor, nn

from splatar.avatar.binding import PlacedSplats
from splatar.avatar.correctives import CORRECTIVE_CHANNELS, Correctives, KeyPoses, part_influence
from splatar.avatar.layout import SplatLayout
from splatar.avatar.model import Avatar
from splatar.avatar.rows import FACING
from splatar.avatar.surface import SHADING_TERMS, SurfaceFrames
from splatar.body.model import BodyModel
from splatar.body.parts import interior
from splatar.formats.motion import Pose
from splatar.geometry.cameras import Camera
from splatar.geometry.meshes import smooth_patches
from splatar.geometry.sparse import SparseMap

MESH_CHANNELS = (3, SHADING_TERMS)  # an offset in bind-pose metres, and the shading
_PATCH_SPACING, _FACE_PATCH_SPACING = 0.05, 0.018  # metres


class DirectField(nn.Module):
    rows: Tensor  # (N, 16) the splats' own level; too large for a dense optimiser, see `train.splat_adam`

    def __init__(
        self,
        body: BodyModel,
        layout: SplatLayout,
        key_poses: KeyPoses,
        shape_modes: tuple[Tensor, Tensor],  # (S, V, 3) for the vertices, and (S or more, B, 3) for the joints
        first_values: Tensor,  # (V, 7); see `MESH_CHANNELS`
        units: Tensor,  # (V, 7) what one unit of each mesh parameter amounts to
    ) -> None:
        super().__init__()
        self.body, self.layout, self.key_poses, self.units = body, layout, key_poses, units
        self.first_values = first_values
        self.vertex_modes, self.joint_modes = shape_modes
        spacing = torch.where(body.regions["face"], _FACE_PATCH_SPACING, _PATCH_SPACING)
        self.patch_weights = smooth_patches(body.template, body.faces, spacing, interior(body))
        self.from_patches = SparseMap(self.patch_weights)
        self.patch_units = units.amax(0)
        self.corrective_units = part_influence(body, self.patch_weights)[..., None] * self.patch_units[:4]
        self.frames = SurfaceFrames.of(body.template, body.faces)

        self.shape = nn.Parameter(torch.zeros(len(self.joint_modes)))
        self.overall = nn.Parameter(torch.zeros(sum(MESH_CHANNELS)))
        self.patches = nn.Parameter(torch.zeros(self.patch_weights.shape[1], sum(MESH_CHANNELS)))
        self.vertices = nn.Parameter(torch.zeros(len(body.template), sum(MESH_CHANNELS)))
        self.correctives = nn.Parameter(torch.zeros_like(self.corrective_units))
        self.register_buffer("rows", layout.rows.clone())

    def mesh_values(self) -> Tensor:
        """(V, 7) changes since the start."""
        return self.from_patches((self.patches + self.overall) * self.patch_units) + self.vertices * self.units

    def corrections(self, pose: Pose) -> Tensor:
        """(V, 4); see `CORRECTIVE_CHANNELS`."""
        return self.from_patches(
            torch.tensordot(self.key_poses.blend(pose), self.correctives * self.corrective_units, 1)
        )

    def splats(
        self, values: Tensor, corrections: Tensor, pose: Pose, camera: Camera, exposure: Tensor
    ) -> tuple[PlacedSplats, Tensor, Tensor, Tensor, Tensor]:
        """The splats that face the camera; their (M,) indices; their (M, 16) rows, which collect a gradient; and the
        mesh's (V,) facing cosines. `exposure` (3,) is the logarithm of a factor on red, green and blue."""
        offsets, shading = (self.first_values + values).split(MESH_CHANNELS, 1)
        moves, light = corrections.split(CORRECTIVE_CHANNELS, 1)
        posed = self.body.posed(*self._shaped(offsets + moves), pose)
        carriers = self.frames.carriers(posed, camera, shading, light + exposure)
        chosen = self.layout.binding.facing_camera(carriers)
        rows = self.rows.index_select(0, chosen).requires_grad_()
        return self.layout.binding.place(carriers, rows, chosen), posed, chosen, rows, carriers.detach()[:, FACING]

    @torch.no_grad()
    def avatar(self, filmed: Tensor) -> Avatar:
        """All that does not depend on the pose, folded into the template and the splats."""
        offsets, shading = (self.first_values + self.mesh_values()).split(MESH_CHANNELS, 1)
        template, joints = self._shaped(offsets)
        deformation, facing, _ = self.frames.measure(template, torch.eye(4))
        carriers = torch.cat([torch.zeros_like(template), facing, torch.ones_like(template), deformation], 1)
        placed = self.layout.binding.place(carriers, self.rows, torch.arange(len(self.rows)))
        rows = torch.cat([placed.means, placed.opacities[:, None], placed.colors, placed.axes.flatten(1)], 1)
        patches = self.patch_weights.tocoo()
        entries, weights = (
            torch.stack([*map(torch.from_numpy, patches.coords)]).int(),
            torch.from_numpy(patches.data).float(),
        )
        correctives = Correctives(self.key_poses, self.correctives * self.corrective_units, entries, weights)
        body = replace(self.body, template=template, joints=joints)
        return Avatar(body, self.layout.binding, rows, shading.contiguous(), correctives, filmed)

    def _shaped(self, offsets: Tensor) -> tuple[Tensor, Tensor]:
        moved = self.body.displaced(offsets)
        template = moved.template + torch.tensordot(self.shape[: len(self.vertex_modes)], self.vertex_modes, 1)
        return template, moved.joints + torch.tensordot(self.shape, self.joint_modes, 1)
