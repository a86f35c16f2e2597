"""From SMPL-X's 55 joint rotations to the bones of a body model, and skinning."""

from dataclasses import dataclass
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.formats.motion import Pose
from splatar.formats.skeleton import JOINT, JOINT_COUNT
from splatar.geometry.rotations import rotation_matrices, twist_angles


@dataclass(frozen=True)
class Rig:
    """B bones: the 55 joints in their order, then D twist bones that those drive."""

    parents: Tensor  # (B,), -1 for the pelvis
    bind_to_zero: Tensor  # (B, 3, 3) turns each bone from the pose that the mesh is modelled in to the zero pose
    twist_joints: Tensor  # (D,) the joint whose twist each twist bone follows
    twist_axes: Tensor  # (D, 3) unit, in the zero pose
    twist_shares: Tensor  # (D,) the share of that twist which the bone adds to its parent's rotation
    jaw_to_expression: Tensor  # (3, E) expression weights per radian of the jaw's rotation
    expression_names: tuple[str, ...]
    rest_pose: Tensor  # (55, 3) a relaxed stand; its fingers are the model's mean hands
    pose_limits: Tensor  # (2, 55, 3) the lowest and highest axis-angle values, radians
    joint_expression_basis: Tensor | None = None  # (E, B, 3) metres: SMPL-X's jaw and eye joints follow the expression
    expression_overlaps: Tensor | None = None  # what `body.expressions` converts other models' expressions with

    def bone_transforms(self, joints: Tensor, pose: Pose) -> Tensor:
        """(..., B, 3, 4) maps from the bind pose to `pose`, given (B, 3) joint positions in the bind pose."""
        twists = twist_angles(pose.rotations[..., self.twist_joints, :], self.twist_axes) * self.twist_shares
        rotations = rotation_matrices(torch.cat([pose.rotations, twists[..., None] * self.twist_axes], -2))
        if self.joint_expression_basis is not None:
            joints = joints + torch.tensordot(pose.expression, self.joint_expression_basis, 1)
        parents = self.parents.clamp(min=0)
        offsets = self.bind_to_zero[parents] @ (joints - joints[..., parents, :])[..., None]
        chain = _homogeneous(rotations, offsets.expand(*rotations.shape[:-1], 1))
        # An identity stands above the root. Each round doubles the length of chain that a bone has absorbed.
        top = torch.eye(4, dtype=chain.dtype, device=chain.device).expand(*chain.shape[:-3], 1, 4, 4)
        chain = torch.cat([chain, top], -3)
        for ancestors in self._ancestors:
            chain = chain.index_select(-3, ancestors) @ chain
        from_bind = _homogeneous(self.bind_to_zero.expand(*joints.shape, 3), -self.bind_to_zero @ joints[..., None])
        return chain[..., :-1, :3, :] @ from_bind + F.pad(pose.translation[..., None, :, None], (3, 0))

    def expression_weights(self, pose: Pose) -> Tensor:
        """(..., E): the pose's expression, with the part that its jaw rotation stands for."""
        return pose.expression + pose.rotations[..., JOINT["jaw"], :] @ self.jaw_to_expression

    def at_rest(self) -> Pose:
        zeros = self.rest_pose.new_zeros
        return Pose(self.rest_pose.clone(), zeros(3), zeros(len(self.expression_names)))

    @property
    def owners(self) -> Tensor:
        """(B,) the joint that each bone counts as: itself, or the one that a twist bone hangs from."""
        return torch.cat([torch.arange(JOINT_COUNT, device=self.parents.device), self.parents[JOINT_COUNT:]])

    @cached_property
    def lineage(self) -> Tensor:
        """(B, B): one where the column's bone is the row's, or an ancestor of it."""
        lineage = torch.eye(len(self.parents), device=self.parents.device)
        for bone, parent in enumerate(self.parents.tolist()[1:], 1):
            lineage[bone] += lineage[parent]
        return lineage

    @cached_property
    def _ancestors(self) -> list[Tensor]:
        """Each bone's 1st, 2nd, 4th, ... ancestor; B where there is none."""
        top = len(self.parents)
        ancestors, rounds = F.pad(self.parents, (0, 1), value=-1) % (top + 1), []
        while (ancestors != top).any():
            rounds.append(ancestors)
            ancestors = ancestors[ancestors]
        return rounds


def skin(points: Tensor, weights: Tensor, transforms: Tensor) -> Tensor:
    """Linear blend skinning of (..., P, 3) bind-pose points with (..., P, B) weights and (..., B, 3, 4) transforms."""
    # With the points along the last axis, the products run on whole vectors.
    blended = (transforms.flatten(-2).mT @ weights.mT).unflatten(-2, (3, 4))
    return (blended * F.pad(points.mT, (0, 0, 0, 1), value=1.0)[..., None, :, :]).sum(-2).mT.contiguous()


def _homogeneous(rotations: Tensor, translations: Tensor) -> Tensor:
    bottom = torch.eye(4, dtype=rotations.dtype, device=rotations.device)[3].expand(*rotations.shape[:-2], 1, 4)
    return torch.cat([torch.cat([rotations, translations], -1), bottom], -2)
