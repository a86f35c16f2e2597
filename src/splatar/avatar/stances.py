"""A body in poses that stay fixed over many steps, so that all that depends on the pose alone is computed once."""

import torch
import torch.nn.functional as F
from scipy import sparse
from torch import Tensor

from splatar.avatar.cpu.skinning import SparseSkinning
from splatar.body.model import BodyModel
from splatar.body.rig import skin
from splatar.formats.motion import Pose


class Stances:
    """`posed` is `BodyModel.posed`. Its tensors stay in place when the poses change, for a CUDA graph's sake."""

    def __init__(self, body: BodyModel, count: int) -> None:
        self.body, empty = body, body.template.new_empty
        self.weights = sparse.csr_array(body.weights.numpy(force=True))
        self.lineage = body.rig.lineage
        self.points = empty(count, *body.template.shape)  # with the expression and the pose correctives
        self.turns, self.levers = empty(2, count, len(body.joints), 3, 3)
        self.shifts = empty(count, *body.joints.shape)

    def set(self, poses: Pose) -> None:
        body, transforms = self.body, self.body.rig.bone_transforms(self.body.joints, poses)
        self.points.copy_(body.template + torch.tensordot(body.rig.expression_weights(poses), body.expression_basis, 1))
        self.points += body.pose_offsets(poses)
        self.turns.copy_(transforms[..., :3])
        self.shifts.copy_(transforms[..., 3])
        # Moving a joint by d in the bind pose shifts all that it carries by (R_parent - R) d.
        self.levers.copy_(F.pad(self.turns[:, body.rig.parents[1:]], (0, 0, 0, 0, 1, 0)) - self.turns)

    def posed(self, row: int, offsets: Tensor, joint_offsets: Tensor) -> Tensor:
        """(V, 3) in one of the poses, given (V, 3) `offsets` of the template and (B, 3) of the joints."""
        points, turns = self.points[row] + offsets, self.turns[row]
        shifts = torch.addmm(self.shifts[row], self.lineage, (self.levers[row] * joint_offsets[:, None]).sum(-1))
        if points.is_cpu:
            return SparseSkinning.apply(points, self.weights, turns, shifts)
        return skin(points, self.body.weights, torch.cat([turns, shifts[..., None]], -1))
