"""The one body model: plain arrays, whichever loader made them."""

from dataclasses import dataclass, replace
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.body.rig import Rig, skin
from splatar.formats.motion import Pose
from splatar.formats.skeleton import JOINT
from splatar.formats.tensors import load_record, save_record

BODY_VERSION = 1


@dataclass(frozen=True)
class Landmarks:
    """Where the L landmarks of `formats.landmarks` lie on, or in, the body."""

    sources: Tensor  # (L, K) indices into the V vertices followed by the B joints
    coefficients: Tensor  # (L, K), each row summing to one
    weights: Tensor  # (L, B) skinning weights

    def locate(self, vertices: Tensor, joints: Tensor) -> Tensor:
        """(..., L, 3) from (..., V, 3) and (..., B, 3). It is linear, so it maps offsets and bases too."""
        return (torch.cat([vertices, joints], -2)[..., self.sources, :] * self.coefficients[..., None]).sum(-2)


@dataclass(frozen=True)
class BodyModel:
    """Metres, in the bind pose; y is up, the body faces +z, and its left is +x."""

    template: Tensor  # (V, 3)
    faces: Tensor  # (F, 3), anticlockwise from outside
    corner_uvs: Tensor  # (F, 3, 2)
    joints: Tensor  # (B, 3)
    weights: Tensor  # (V, B) skinning weights
    shape_basis: Tensor  # (S, V, 3) per standard deviation
    joint_shape_basis: Tensor  # (S, B, 3)
    face_shapes: Tensor  # (S,) true for the shapes that change the head alone
    expression_basis: Tensor  # (E, V, 3), in the order of rig.expression_names
    mirror: Tensor  # (V,) each vertex's counterpart across x = 0
    regions: dict[str, Tensor]  # name to (V,) bool
    landmarks: Landmarks
    rig: Rig

    def shaped(self, shape: Tensor) -> tuple[Tensor, Tensor]:
        """(V, 3) vertices and (B, 3) joints in the bind pose, for (S,) shape values."""
        return (
            self.template + torch.tensordot(shape, self.shape_basis, 1),
            self.joints + torch.tensordot(shape, self.joint_shape_basis, 1),
        )

    def displaced(self, offsets: Tensor) -> "BodyModel":
        """With (V, 3) offsets on the template. The eye joints go with the eyeballs, which must turn on the spot."""
        eyes = torch.tensor([JOINT["left_eye"], JOINT["right_eye"]])
        shifts = F.normalize(self.weights[:, eyes].T, p=1) @ offsets
        return replace(self, template=self.template + offsets, joints=self.joints.index_add(0, eyes, shifts))

    def posed(self, vertices: Tensor, joints: Tensor, pose: Pose) -> Tensor:
        """(..., V, 3) for bind-pose `vertices` and `joints`."""
        expressive = vertices + torch.tensordot(self.rig.expression_weights(pose), self.expression_basis, 1)
        return skin(expressive, self.weights, self.rig.bone_transforms(joints, pose))

    def posed_landmarks(self, vertices: Tensor, joints: Tensor, pose: Pose) -> Tensor:
        """(..., L, 3) for bind-pose `vertices` and `joints`."""
        basis = self.landmarks.locate(
            self.expression_basis, joints.new_zeros(len(self.expression_basis), *joints.shape)
        )
        points = self.landmarks.locate(vertices, joints) + torch.tensordot(self.rig.expression_weights(pose), basis, 1)
        return skin(points, self.landmarks.weights, self.rig.bone_transforms(joints, pose))

    def save(self, path: Path) -> None:
        save_record(self, path, "body model", BODY_VERSION)

    @staticmethod
    def load(path: Path) -> "BodyModel":
        return load_record(BodyModel, path, "body model", BODY_VERSION)
