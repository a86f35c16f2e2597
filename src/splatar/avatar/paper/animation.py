"""From the bind pose to the world, without and with the pose's own offsets (the paper's equations 1 to 5)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from splatar.avatar.binding import PlacedSplats
from splatar.avatar.paper.networks import OFFSET_UNIT, Mlp, pose_code
from splatar.body.model import BodyModel
from splatar.formats.motion import Pose
from splatar.geometry.meshes import vertex_normals


class Assets(NamedTuple):
    """Round, opaque splats."""

    means: Tensor  # (N, 3) metres
    log_scales: Tensor  # (N,) of metres
    logits: Tensor  # (N, 3) colours before the tanh

    @property
    def colors(self) -> Tensor:
        return (self.logits.tanh() + 1) / 2

    def placed(self) -> PlacedSplats:
        axes = self.log_scales.exp()[:, None, None] * torch.eye(3, device=self.means.device)
        return PlacedSplats(self.means, axes, torch.ones_like(self.log_scales), self.colors)


@dataclass(frozen=True)
class Conditioning:
    """The two MLPs that take the pose, each with its `Mlp.start`, and the mesh that they act on."""

    geometry: Mlp
    geometry_start: Tensor
    color: Mlp
    color_start: Tensor
    faces: Tensor  # (F, 3)
    bare: Tensor  # (N,) hands and face


@dataclass(frozen=True)
class Animation:
    """What one pose does to each splat."""

    pose: Pose
    transforms: Tensor  # (N, 3, 4)
    expression: Tensor  # (N, 3) bind-pose metres
    correctives: Tensor  # (N, 3) the body model's own

    @staticmethod
    def of(body: BodyModel, pose: Pose, refine: Callable[[Tensor], Tensor], nearest: Tensor) -> "Animation":
        """`refine` interpolates (V, C) to (N, C). A splat is skinned as the (N,) `nearest` base vertex, or if that is
        -1 with interpolated weights."""
        transforms = body.weights @ body.rig.bone_transforms(body.joints, pose).flatten(1)
        expression = torch.tensordot(body.rig.expression_weights(pose), body.expression_basis, 1)
        borrowed = transforms.index_select(0, nearest.clamp(min=0))
        transforms = torch.where(nearest[:, None] < 0, refine(transforms), borrowed)
        return Animation(pose, transforms.view(-1, 3, 4), refine(expression), refine(body.pose_offsets(pose)))

    def static(self, assets: Assets) -> Assets:
        return assets._replace(means=self._skinned(assets.means))

    def conditioned(self, assets: Assets, networks: Conditioning) -> tuple[Assets, Tensor]:
        """Also gives the (N, 3) learnt offsets, which hands and face do not take."""
        code = pose_code(self.pose)
        moves, growth = networks.geometry.finish(networks.geometry_start, code).split((3, 1), 1)
        moves = OFFSET_UNIT * moves
        means = self._skinned(assets.means + torch.where(networks.bare[:, None], self.correctives, moves))
        tints = networks.color.finish(networks.color_start, code, vertex_normals(means.detach(), networks.faces))
        return Assets(means, assets.log_scales + growth[:, 0], assets.logits + tints), moves

    def _skinned(self, points: Tensor) -> Tensor:
        return (self.transforms[..., :3] * (points + self.expression)[:, None]).sum(-1) + self.transforms[..., 3]
