"""The direct field: values held on the mesh's own levels, with no network.

Smooth patches move and shade whole regions in a few steps, the base mesh adds folds, and the splats add detail.
"""

from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from scipy import sparse
from torch import Tensor, nn

from splatar.avatar.correctives import CORRECTIVE_CHANNELS, Correctives, KeyPoses, part_influence
from splatar.avatar.layout import SplatLayout
from splatar.avatar.model import Avatar
from splatar.avatar.stances import Stances
from splatar.avatar.surface import SHADING_TERMS, SurfaceFrames
from splatar.body.model import BodyModel
from splatar.body.parts import interior
from splatar.formats.motion import Pose
from splatar.formats.skeleton import JOINT
from splatar.formats.tensors import to_device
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
        poses: Pose,  # of the T training views
        earlier: Correctives | None,  # whose patches and offsets to go on from
        shape_modes: tuple[Tensor, Tensor],  # (S, V, 3) for the vertices, and (S or more, B, 3) for the joints
        first_values: Tensor,  # (V, 7); see `MESH_CHANNELS`
        units: Tensor,  # (V, 7) what one unit of each mesh parameter amounts to
        device: torch.device,  # to work on; all of the above is on the CPU
    ) -> None:
        super().__init__()
        spacing = torch.where(body.regions["face"], _FACE_PATCH_SPACING, _PATCH_SPACING)
        self.patch_weights = (
            earlier.patch_weights if earlier else smooth_patches(body.template, body.faces, spacing, interior(body))
        )
        self.from_patches = SparseMap(self.patch_weights, device)
        self.frames = SurfaceFrames.of(body.template, body.faces)
        influence = part_influence(body, self.patch_weights).to(device)
        self.body, self.layout, self.key_poses = to_device((body, layout, key_poses), device)
        self.first_values, self.units = to_device((first_values, units), device)
        self.vertex_modes, self.joint_modes = to_device(shape_modes, device)
        self.patch_units = self.units.amax(0)
        self.corrective_units = influence[:, None] * self.patch_units[: sum(CORRECTIVE_CHANNELS)]
        # As in `BodyModel.displaced`, the eye joints go with the eyeballs.
        eyes = [JOINT["left_eye"], JOINT["right_eye"]]
        followers = np.zeros(body.weights.shape[::-1], np.float32)
        followers[eyes] = F.normalize(body.weights[:, eyes].T, p=1)
        self.to_joints = SparseMap(sparse.csr_array(followers), device)

        zeros, (parts, keys) = self.units.new_zeros, self.key_poses.keys.shape[:2]
        self.stances, self.key_weights = Stances(self.body, len(poses)), zeros(len(poses), parts, 1, keys)
        self.shape = nn.Parameter(zeros(len(self.joint_modes)))
        self.overall = nn.Parameter(zeros(sum(MESH_CHANNELS)))
        self.patches = nn.Parameter(zeros(self.patch_weights.shape[1], sum(MESH_CHANNELS)))
        self.vertices = nn.Parameter(zeros(len(body.template), sum(MESH_CHANNELS)))
        self.correctives = nn.Parameter(zeros(parts, keys, *self.corrective_units.shape[2:]))
        if earlier:  # Not their brightness, which the first colours hold again.
            moves = earlier.values_for(key_poses, poses)[..., :3].to(device)
            self.correctives.data[..., :3] = moves / self.corrective_units[..., :3].clamp(min=1e-12)
        self.register_buffer("rows", self.layout.rows.clone())

    @torch.no_grad()
    def set_poses(self, poses: Pose) -> None:
        """Of the T views, whose rows the other methods take."""
        self.stances.set(poses)
        self.key_weights.copy_(self.key_poses.blend(poses).view_as(self.key_weights))

    def mesh_values(self) -> Tensor:
        """(V, 7) changes since the start."""
        return self.from_patches((self.patches + self.overall) * self.patch_units).addcmul(self.vertices, self.units)

    def corrections(self, row: int) -> Tensor:
        """(V, 4); see `CORRECTIVE_CHANNELS`."""
        by_part = (self.key_weights[row] @ self.correctives.flatten(2)).view_as(self.corrective_units)
        return self.from_patches((by_part * self.corrective_units).sum((0, 1)))

    def carriers(
        self, values: Tensor, corrections: Tensor, row: int, camera: Camera, exposure: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The posed mesh (V, 3), and its (V, 16) rows. `exposure` (3,) is the logarithm of a factor on the colours."""
        offsets, shading = (self.first_values + values).split(MESH_CHANNELS, 1)
        moves, light = corrections.split(CORRECTIVE_CHANNELS, 1)
        posed = self.stances.posed(row, *self._shaped(offsets + moves))
        return posed, self.frames.carriers(posed, camera, shading, light, exposure)

    @torch.no_grad()
    def avatar(self, filmed: Tensor) -> Avatar:
        """All that does not depend on the pose, folded into the template and the splats."""
        offsets, shading = (self.first_values + self.mesh_values()).split(MESH_CHANNELS, 1)
        moves, joint_moves = self._shaped(offsets)
        template, device = self.body.template + moves, moves.device
        deformation, facing, _ = self.frames.measure(template, torch.eye(4, device=device))
        carriers = torch.cat([torch.zeros_like(template), facing, torch.ones_like(template), deformation], 1)
        rows = self.layout.binding.place(carriers, self.rows).rows()
        patches = self.patch_weights.tocoo()
        entries, weights = torch.from_numpy(np.stack(patches.coords)).int(), torch.from_numpy(patches.data).float()
        values = (self.correctives * self.corrective_units).flatten(0, 1)
        correctives = Correctives(self.key_poses, values, entries.to(device), weights.to(device))
        body = replace(self.body, template=template, joints=self.body.joints + joint_moves)
        return Avatar(body, self.layout.binding, rows, shading.contiguous(), correctives, filmed.to(device))

    def _shaped(self, offsets: Tensor) -> tuple[Tensor, Tensor]:
        """How far the template's vertices and the joints move, with these (V, 3) offsets and the shape."""
        moves = offsets + torch.tensordot(self.shape[: len(self.vertex_modes)], self.vertex_modes, 1)
        return moves, self.to_joints(offsets) + torch.tensordot(self.shape, self.joint_modes, 1)
