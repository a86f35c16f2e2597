"""The one body model: plain arrays, whichever loader made them."""

from dataclasses import dataclass, replace
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.body.rig import Rig, skin
from splatar.formats.landmarks import LANDMARK, WHOLE_BODY_JOINTS
from splatar.formats.motion import Pose
from splatar.formats.skeleton import JOINT
from splatar.formats.tensors import load_record, save_record
from splatar.geometry.rotations import rotation_matrices

BODY_VERSION = 1


def pose_features(pose: Pose) -> Tensor:
    """(..., 486): the rotation matrices of all joints but the pelvis, less the identity, row by row."""
    turns = rotation_matrices(pose.rotations[..., 1:, :])
    return (turns - torch.eye(3, dtype=turns.dtype, device=turns.device)).flatten(-3)


@dataclass(frozen=True)
class Landmarks:
    """Where the L landmarks of `formats.landmarks` lie on, or in, the body."""

    sources: Tensor  # (L, K) indices into the V vertices followed by the B joints
    coefficients: Tensor  # (L, K), each row summing to one
    weights: Tensor  # (L, B) skinning weights
    # (79, 17): further rows of the three above, for the jawline as the head turns from 39 degrees right to 39 left
    contour: Tensor | None = None
    whole_body: bool = False  # whether they lie where COCO-WholeBody's detectors put them, and not MediaPipe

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
    name: str = "anny"
    pose_basis: Tensor | None = None  # (486, V, 3) pose correctives, per entry of `pose_features`
    whole_body_landmarks: Landmarks | None = None  # see `with_whole_body_landmarks`
    joint_regressor: Tensor | None = None  # (B, V)
    native_pelvis: Tensor | None = None  # (1 + S, 3) in the model's own files: the mean, then per shape value
    flame: "BodyModel | None" = None  # the face-only model
    flame_vertices: Tensor | None = None  # (H,) the body's vertex for each of its

    def shaped(self, shape: Tensor) -> tuple[Tensor, Tensor]:
        """(V, 3) vertices and (B, 3) joints in the bind pose, for (S,) shape values."""
        return (
            self.template + torch.tensordot(shape, self.shape_basis, 1),
            self.joints + torch.tensordot(shape, self.joint_shape_basis, 1),
        )

    def displaced(self, offsets: Tensor) -> "BodyModel":
        """With (V, 3) offsets on the template. The eye joints go with the eyeballs, which must turn on the spot."""
        eyes = torch.arange(JOINT["left_eye"], JOINT["right_eye"] + 1, device=offsets.device)
        shifts = F.normalize(self.weights[:, eyes].T, p=1) @ offsets
        return replace(self, template=self.template + offsets, joints=self.joints.index_add(0, eyes, shifts))

    def pose_offsets(self, pose: Pose) -> Tensor:
        """(..., V, 3) bind-pose metres: the pose correctives, which are zero in a model that has none."""
        if self.pose_basis is None:
            return self.template.new_zeros(()).expand(*pose.translation.shape[:-1], *self.template.shape)
        return torch.tensordot(pose_features(pose), self.pose_basis, 1)

    def posed(self, vertices: Tensor, joints: Tensor, pose: Pose) -> Tensor:
        """(..., V, 3) for bind-pose `vertices` and `joints`, with the expression and the pose correctives."""
        expressive = vertices + torch.tensordot(self.rig.expression_weights(pose), self.expression_basis, 1)
        if self.pose_basis is not None:
            expressive = expressive + self.pose_offsets(pose)
        return skin(expressive, self.weights, self.rig.bone_transforms(joints, pose))

    def posed_landmarks(self, vertices: Tensor, joints: Tensor, pose: Pose) -> Tensor:
        """(..., L, 3) for bind-pose `vertices` and `joints`; any rows of `Landmarks.contour` follow."""
        basis = self.landmarks.locate(
            self.expression_basis, joints.new_zeros(len(self.expression_basis), *joints.shape)
        )
        points = self.landmarks.locate(vertices, joints) + torch.tensordot(self.rig.expression_weights(pose), basis, 1)
        if self.pose_basis is not None:
            points = points + self.landmarks.locate(
                self.pose_offsets(pose), joints.new_zeros(*points.shape[:-2], *joints.shape)
            )
        return skin(points, self.landmarks.weights, self.rig.bone_transforms(joints, pose))

    def with_whole_body_landmarks(self) -> "BodyModel":
        """For COCO-WholeBody's detectors. Unless the model says otherwise, they put limbs' landmarks at the joints."""
        table = self.whole_body_landmarks
        if table is None:
            names, own = WHOLE_BODY_JOINTS, self.landmarks
            rows, joints = [LANDMARK[name] for name in names], torch.tensor([JOINT[name] for name in names.values()])
            table = Landmarks(own.sources.clone(), own.coefficients.clone(), own.weights.clone(), whole_body=True)
            table.sources[rows] = len(self.template) + joints[:, None]
            table.weights[rows] = F.one_hot(joints, len(self.joints)).float()
        flame = self.flame and self.flame.with_whole_body_landmarks()
        return replace(self, landmarks=table, flame=flame)

    def for_animation(self) -> "BodyModel":
        """As an avatar's file holds it: without what only fitting needs, and with the bases in half precision."""
        return replace(
            self,
            shape_basis=self.shape_basis[:0],
            joint_shape_basis=self.joint_shape_basis[:0],
            face_shapes=self.face_shapes[:0],
            expression_basis=self.expression_basis.half(),
            pose_basis=None if self.pose_basis is None else self.pose_basis.half(),
            whole_body_landmarks=None,
            joint_regressor=None,
            flame=None,
        )

    def save(self, path: Path) -> None:
        save_record(self, path, "body model", BODY_VERSION)

    @staticmethod
    def load(path: Path) -> "BodyModel":
        return load_record(BodyModel, path, "body model", BODY_VERSION)
