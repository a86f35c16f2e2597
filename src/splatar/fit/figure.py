"""A body as the fit sees it: points that move with the pose, and how errors at those points depend on the pose.

Every term of the fit is a set of scalar errors, each measured along one direction at one point of the body. So one
Jacobian serves landmarks, outlines and photometric alignment alike.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.body.model import BodyModel
from splatar.body.rig import skin
from splatar.fit.freedom import ROTATION_VALUES, Freedom
from splatar.formats.landmarks import FACE_68, JAWLINE_POINTS, LANDMARK_GROUPS, LANDMARK_NAMES
from splatar.formats.motion import Pose
from splatar.formats.skeleton import JOINT, JOINT_COUNT
from splatar.geometry.cameras import CameraPath, transform
from splatar.geometry.rotations import left_jacobians


@dataclass(frozen=True)
class Errors:
    """R errors in each of T views, in standard deviations. A row of zeros stands for nothing measured."""

    anchors: Tensor  # (T, R) indices of the figure's points
    positions: Tensor  # (T, R, 3) world metres
    gradients: Tensor  # (T, R, 3) of each error by its position, per metre
    values: Tensor  # (T, R)
    zoom: Tensor  # (T, R) its derivative by the logarithm of the focal length
    # (T, R), of unit length: a pattern of errors that says nothing, such as the unknown origin of relative depths.
    ignored: Tensor | None = None

    def weighted(self, weights: Tensor) -> "Errors":
        root = weights.sqrt()
        gradients = self.gradients * root[..., None]
        return replace(self, gradients=gradients, values=self.values * root, zoom=self.zoom * root)

    def without_ignored(self, rows: Tensor) -> Tensor:
        """(T, R, C) derivatives, less their part along `ignored`."""
        return rows if self.ignored is None else rows - self.ignored[..., None] * (self.ignored[:, None] @ rows)


@dataclass(frozen=True)
class Figure:
    """The P points of a body: its V vertices, then its L landmarks."""

    body: BodyModel
    landmark_offsets: Tensor  # (L, 3) bind-pose metres from the model's landmarks to where this person's are detected

    @staticmethod
    def of(body: BodyModel) -> "Figure":
        return Figure(body, body.template.new_zeros(len(body.landmarks.sources), 3))

    @property
    def first_landmark(self) -> int:
        return len(self.body.template)

    def with_landmarks(self, vertices: Tensor, joints: Tensor) -> Tensor:
        """(..., P, 3) from (..., V, 3) and (..., B, 3) positions or offsets."""
        return torch.cat([vertices, self.body.landmarks.locate(vertices, joints)], -2)

    @cached_property
    def points(self) -> Tensor:
        """(P, 3) in the bind pose."""
        points = self.with_landmarks(self.body.template, self.body.joints)
        return points + F.pad(
            self.landmark_offsets,
            (0, 0, self.first_landmark, len(points) - self.first_landmark - len(self.landmark_offsets)),
        )

    @cached_property
    def weights(self) -> Tensor:
        """(P, B)."""
        return torch.cat([self.body.weights, self.body.landmarks.weights])

    @cached_property
    def reach(self) -> Tensor:
        """(P, B) the share of each point that a bone moves, by itself or through its descendants."""
        return self.weights @ self.body.rig.lineage

    def reach_of(self, freedom: Freedom) -> Tensor:
        """(P, D) `reach`, for the joint of each free rotation and translation value."""
        joints = tuple(freedom.joints.tolist())
        if joints not in self._reaches:
            self._reaches[joints] = self.weights @ self.body.rig.lineage[:, freedom.joints]
        return self._reaches[joints]

    @cached_property
    def _reaches(self) -> dict[tuple[int, ...], Tensor]:
        return {}

    @cached_property
    def expressive(self) -> Tensor:
        """(P,) whether an expression moves the point."""
        return self.expression_basis.flatten(1).any(1)

    @cached_property
    def expression_basis(self) -> Tensor:
        """(P, 3, E)."""
        basis = self.body.expression_basis
        still = basis.new_zeros(len(basis), *self.body.joints.shape)
        return self.with_landmarks(basis, still).permute(1, 2, 0).contiguous()

    @cached_property
    def jawline(self) -> Tensor:
        """(L,) each landmark's column in `Landmarks.contour`; -1 if it has none."""
        columns = torch.full((len(LANDMARK_NAMES),), -1)
        columns[LANDMARK_GROUPS["face"]][list(FACE_68[:JAWLINE_POINTS])] = torch.arange(JAWLINE_POINTS)
        return columns.to(self.landmark_offsets.device)

    def posed(self, poses: Pose) -> "PosedFigure":
        return PosedFigure(self, poses, self.body.rig.bone_transforms(self.body.joints, poses))


@dataclass(frozen=True)
class PosedFigure:
    figure: Figure
    poses: Pose  # a batch of T
    transforms: Tensor  # (T, B, 3, 4)
    corrected: bool = True  # whether the body's pose correctives count

    def skeleton_only(self) -> "PosedFigure":
        return replace(self, corrected=False)

    def landmarks(self, indices: Tensor, cameras: CameraPath) -> Tensor:
        """The points, (R,) or (T, R), of (R,) landmarks. A jawline slides over the skin as the head turns."""
        first, contour = self.figure.first_landmark, self.figure.body.landmarks.contour
        if contour is None:
            return first + indices
        sight = cameras.to_world(cameras.to_camera(self.joints[:, JOINT["head"], None]))
        leftwards, _, forwards = (sight @ self.orientations[:, JOINT["head"]])[:, 0].T
        limit, columns = len(contour) // 2, self.figure.jawline[indices]
        rows = torch.atan2(leftwards, -forwards).rad2deg().round().long().clamp(-limit, limit) + limit
        return first + torch.where(columns < 0, indices, contour[rows][:, columns])

    @cached_property
    def joints(self) -> Tensor:
        """(T, B, 3) world metres."""
        return transform(self.transforms, self.figure.body.joints[:, None]).squeeze(-2)

    @cached_property
    def orientations(self) -> Tensor:
        """(T, B, 3, 3) each bone's rotation from the zero pose."""
        return self.transforms[..., :3] @ self.figure.body.rig.bind_to_zero.mT

    def locate(self, anchors: Tensor) -> Tensor:
        """(T, R, 3) world positions of the points (R,) or (T, R)."""
        figure = self.figure
        expression = figure.body.rig.expression_weights(self.poses)
        basis = F.embedding(anchors, figure.expression_basis.flatten(1)).unflatten(-1, (3, -1)).flatten(-3, -2)
        points = figure.points[anchors] + (expression[:, None] @ basis.mT).view(len(expression), -1, 3)
        if self.corrected and figure.body.pose_basis is not None:
            points = points + self._corrections.gather(1, anchors[..., None].expand_as(points))
        return skin(points, F.embedding(anchors, figure.weights), self.transforms)

    @cached_property
    def _corrections(self) -> Tensor:
        """(T, P, 3). They are too small to count in the Jacobians."""
        offsets = self.figure.body.pose_offsets(self.poses)
        return self.figure.with_landmarks(offsets, torch.zeros_like(self.transforms[..., 3]))

    def unposed(self, anchors: Tensor, directions: Tensor) -> Tensor:
        """(T, R, 3) world directions at the points (R,) or (T, R), turned back into the bind pose."""
        return (self._turns(anchors) * directions[..., None]).sum(-2)

    def _turns(self, anchors: Tensor) -> Tensor:
        return (F.embedding(anchors, self.figure.weights) @ self.transforms[..., :3].flatten(-2)).unflatten(-1, (3, 3))

    def pose_jacobian(self, errors: Errors, freedom: Freedom) -> Tensor:
        """(T, R, D). Twist bones count as fixed to their parents."""
        moments = torch.linalg.cross(errors.positions, errors.gradients)
        rows = torch.cat([moments, errors.gradients], -1) @ self._screws[..., freedom.skeletal]
        rows *= F.embedding(errors.anchors, self.figure.reach_of(freedom))
        if len(freedom.expressions):
            rows = F.pad(rows, (0, len(freedom.expressions)))
            rows.flatten(0, 1).index_add_(0, *self._expression_rows(errors, freedom))
        return errors.without_ignored(rows)

    def _expression_rows(self, errors: Errors, freedom: Freedom) -> tuple[Tensor, Tensor]:
        """The (M,) flat indices of the errors on the face, and their (M, D) derivatives through the expressions."""
        figure, jaw = self.figure, (freedom.joints == JOINT["jaw"]).nonzero()[:, 0]
        to_values = errors.values.new_zeros(len(figure.body.expression_basis), len(freedom.values))
        to_values[:, jaw] = figure.body.rig.jaw_to_expression[freedom.skeletal[jaw] % 3].T
        to_values[:, len(freedom.skeletal) :].scatter_(0, freedom.expressions[None], 1.0)
        views, on_face = figure.expressive[errors.anchors].nonzero().T
        pulls = (errors.gradients[views, on_face, None] @ self._turns(errors.anchors)[views, on_face]).flatten(1)
        coordinates = 3 * errors.anchors[views, on_face, None] + torch.arange(3, device=views.device)
        basis = figure.expression_basis.flatten(0, 1)
        facial = F.embedding_bag(coordinates, basis, per_sample_weights=pulls, mode="sum")
        return views * errors.anchors.shape[1] + on_face, facial @ to_values

    def shape_jacobian(self, errors: Errors, point_basis: Tensor, joint_basis: Tensor) -> Tensor:
        """(T, R, S), for shapes that move the bind-pose points by (P, 3, S) and the joints by (B, 3, S)."""
        pulls = self.unposed(errors.anchors, errors.gradients)
        rows = (pulls[..., None, :] @ point_basis[errors.anchors]).squeeze(-2)
        # Moving a joint by d in the bind pose shifts all that it carries by (R_parent - R) d.
        turns = self.transforms[..., :3]
        shifts = F.pad(turns[:, self.figure.body.rig.parents[1:]], (0, 0, 0, 0, 1, 0)) - turns
        levers = torch.einsum("tri,tbij->trbj", errors.gradients, shifts) * self.figure.reach[errors.anchors][..., None]
        return errors.without_ignored(rows + levers.flatten(-2) @ joint_basis.flatten(0, 1))

    @cached_property
    def _screws(self) -> Tensor:
        """(T, 6, 168): the angular and linear velocity that each rotation and translation value gives."""
        parents = self.figure.body.rig.parents[1:JOINT_COUNT]
        axes = self.orientations[:, parents] @ left_jacobians(self.poses.rotations[:, 1:])
        # The root turns about the world's axes, since its axis-angle wraps round in a full turn.
        identity = torch.eye(3, device=axes.device)
        axes = torch.cat([identity.expand(len(axes), 1, 3, 3), axes], 1).mT
        drifts = torch.linalg.cross(self.joints[:, :JOINT_COUNT, None].expand_as(axes), axes)
        turning = torch.cat([axes, drifts], -1).view(-1, ROTATION_VALUES, 6)
        return torch.cat([turning, F.pad(identity, (3, 0)).expand(len(axes), 3, 6)], 1).mT
