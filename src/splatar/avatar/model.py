"""The avatar, and its file."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import roma
import torch
from torch import Tensor

from splatar.avatar.binding import Binding, PlacedSplats
from splatar.avatar.correctives import CORRECTIVE_CHANNELS, Correctives
from splatar.avatar.rows import AXES, COLOR, OFFSET, OPACITY
from splatar.avatar.surface import SHADING_TERMS, SurfaceFrames
from splatar.body.model import BodyModel
from splatar.errors import SplatarError
from splatar.formats.motion import Pose
from splatar.formats.skeleton import JOINT, JOINT_COUNT
from splatar.formats.tensors import load_record, save_record
from splatar.geometry.cameras import Camera, intrinsics, look_at

AVATAR_VERSION = 1
_PORTRAIT_LENS = 2.5  # the focal length, in image sides


@dataclass(frozen=True)
class Avatar:
    """N splats that ride on this person's body mesh."""

    body: BodyModel  # with the person, clothes and all, as its template
    binding: Binding
    rows: Tensor  # (N, 16) in the bind pose; see `avatar.rows`
    shading: Tensor  # (V, 4) log brightness for each of the surface's shading terms
    correctives: Correctives
    filmed: Tensor  # (V,) whether the video showed the vertex
    blend_shapes: dict[str, Tensor] = field(default_factory=dict)  # name to (V, 3) bind-pose metres

    def pose(
        self,
        rotations: Mapping[str, tuple[float, float, float]] | None = None,
        expression: Mapping[str, float] | None = None,
    ) -> Pose:
        """A relaxed stand on the floor, except for the named joints' axis-angle rotations and the named expressions."""
        pose = self.body.rig.at_rest()
        pose.translation[1] = -self.posed_mesh(pose)[:, 1].min()
        for name, rotation in (rotations or {}).items():
            pose.rotations[_position(name, tuple(JOINT), "joint")] = torch.tensor(rotation)
        for name, weight in (expression or {}).items():
            pose.expression[_position(name, self.body.rig.expression_names, "expression")] = weight
        return pose

    def camera(self, pose: Pose, width: int = 1024, height: int = 1024, vertices: Tensor | None = None) -> Camera:
        """A camera on the +z side that frames the (V,) `vertices`, by default the filmed ones, in one pose or many."""
        points = self.posed_mesh(pose)[..., self.filmed if vertices is None else vertices, :].reshape(-1, 3)
        centre = (points.amin(0) + points.amax(0)) / 2
        focal, points = _PORTRAIT_LENS * max(width, height), points - centre
        distance = (1.12 * focal * (points[:, :2].abs() / torch.tensor([width, height]) * 2).amax(1) + points[:, 2]).max()
        eye = centre + distance * torch.tensor([0, 0, 1])
        return Camera(look_at(eye, centre), intrinsics(focal, width, height), width, height)

    def render(self, pose: Pose, camera: Camera, shapes: Mapping[str, float] | None = None) -> tuple[Tensor, Tensor]:
        """The (H, W, 3) image over black and its (H, W) alpha. `shapes` weighs the named blend shapes."""
        return self.splats(pose, camera, shapes)[0].draw(camera)

    def splats(
        self, pose: Pose, camera: Camera, shapes: Mapping[str, float] | None = None
    ) -> tuple[PlacedSplats, Tensor]:
        """The splats that face the camera, and their (M,) indices."""
        offsets, light = self.correctives.at(pose).split(CORRECTIVE_CHANNELS, 1)
        posed = self.body.posed(self._template(shapes) + offsets, self.body.joints, pose)
        carriers = self._frames.carriers(posed, camera, self.shading, light)
        chosen = self.binding.facing_camera(carriers)
        return self.binding.place(carriers, self.rows.index_select(0, chosen), chosen), chosen

    def posed_mesh(self, pose: Pose, shapes: Mapping[str, float] | None = None) -> Tensor:
        """(..., V, 3) world metres, without the correctives."""
        return self.body.posed(self._template(shapes), self.body.joints, pose)

    def _template(self, shapes: Mapping[str, float] | None) -> Tensor:
        template = self.body.template
        for name, weight in (shapes or {}).items():
            _position(name, tuple(self.blend_shapes), "blend shape")
            template = template + weight * self.blend_shapes[name]
        return template

    def save(self, path: Path | str) -> None:
        axes = self.rows[:, AXES].view(-1, 3, 3).double()
        variances, turns = torch.linalg.eigh(axes @ axes.mT)
        quats = roma.quat_xyzw_to_wxyz(roma.rotmat_to_unitquat(turns * turns.det()[:, None, None])).float()
        body = replace(
            self.body,
            shape_basis=self.body.shape_basis[:0],
            joint_shape_basis=self.body.joint_shape_basis[:0],
            face_shapes=self.body.face_shapes[:0],
            expression_basis=self.body.expression_basis.half(),
        )
        scales = variances.clamp(min=0).sqrt().float()
        splats = _StoredSplats(self.rows[:, OFFSET], quats, scales, self.rows[:, OPACITY], self.rows[:, COLOR])
        stored = _StoredAvatar(body, self.binding, splats, self.shading, self.correctives, self.filmed, self.blend_shapes)
        save_record(stored, Path(path), "avatar", AVATAR_VERSION)

    @staticmethod
    def load(path: Path | str) -> "Avatar":
        stored = load_record(_StoredAvatar, Path(path), "avatar", AVATAR_VERSION)
        if not stored.is_consistent():
            raise SplatarError(f"{path} is damaged: its arrays do not fit together.")
        splats = stored.splats
        turns = roma.unitquat_to_rotmat(roma.quat_wxyz_to_xyzw(splats.quats))
        axes = (turns * splats.scales[:, None]).flatten(1)
        rows = torch.cat([splats.offsets, splats.opacities[:, None], splats.colors, axes], 1)
        return Avatar(stored.body, stored.binding, rows, stored.shading, stored.correctives, stored.filmed, stored.blend_shapes)

    @cached_property
    def _frames(self) -> SurfaceFrames:
        return SurfaceFrames.of(self.body.template, self.body.faces)


@dataclass(frozen=True)
class _StoredSplats:
    offsets: Tensor
    quats: Tensor
    scales: Tensor
    opacities: Tensor
    colors: Tensor


@dataclass(frozen=True)
class _StoredAvatar:
    body: BodyModel
    binding: Binding
    splats: _StoredSplats
    shading: Tensor
    correctives: Correctives
    filmed: Tensor
    blend_shapes: dict[str, Tensor]

    def is_consistent(self) -> bool:
        """The kernels check no bounds, so sizes, types and indices are checked here."""
        body, corners, splats = self.body, self.binding.corners, self.splats
        vertices, bones, count = body.template.numel() // 3, body.joints.numel() // 3, splats.opacities.numel()
        floats = [
            *((tensor, (count, 3)) for tensor in (self.binding.barycentric, splats.offsets, splats.scales, splats.colors)),
            *((tensor, (vertices, 3)) for tensor in (body.template, *self.blend_shapes.values())),
            (splats.quats, (count, 4)),
            (splats.opacities, (count,)),
            (self.shading, (vertices, SHADING_TERMS)),
            (body.weights, (vertices, bones)),
            (body.expression_basis, (len(body.rig.expression_names), vertices, 3)),
        ]
        return (
            all(tensor.shape == shape and tensor.dtype == torch.float32 for tensor, shape in floats)
            and (corners.shape, corners.dtype, self.filmed.shape) == ((count, 3), torch.int32, (vertices,))
            and all(((indices >= 0) & (indices < vertices)).all() for indices in (corners, body.faces))
            and bones >= JOINT_COUNT
            and body.rig.parents.shape == (bones,)
            and bool(((body.rig.parents >= -1) & (body.rig.parents < torch.arange(bones))).all())
        )


def _position(name: str, names: tuple[str, ...], kind: str) -> int:
    if name not in names:
        raise SplatarError(f"This avatar has no {kind} {name!r}; it has {', '.join(names) or 'none'}.")
    return names.index(name)
