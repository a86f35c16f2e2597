"""The avatar: pose it, frame it, draw it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor

from splatar.avatar.binding import Binding, PlacedSplats
from splatar.avatar.correctives import CORRECTIVE_CHANNELS, Correctives
from splatar.avatar.file import StoredAvatar, StoredSplats
from splatar.avatar.surface import SurfaceFrames
from splatar.body.model import BodyModel
from splatar.errors import SplatarError
from splatar.formats.motion import Pose
from splatar.formats.skeleton import JOINT
from splatar.geometry.cameras import Camera, intrinsics, look_at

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
        distance = (
            1.12 * focal * (points[:, :2].abs() / torch.tensor([width, height]) * 2).amax(1) + points[:, 2]
        ).max()
        eye = centre + distance * torch.tensor([0, 0, 1])
        return Camera(look_at(eye, centre), intrinsics(focal, width, height), width, height)

    def render(self, pose: Pose, camera: Camera, shapes: Mapping[str, float] | None = None) -> tuple[Tensor, Tensor]:
        """The (H, W, 3) image over black and its (H, W) alpha. `shapes` weighs the named blend shapes."""
        return self.splats(pose, camera, shapes)[0].draw(camera)

    def splats(
        self, pose: Pose, camera: Camera, shapes: Mapping[str, float] | None = None
    ) -> tuple[PlacedSplats, Tensor]:
        """The splats that face the camera, and their (M,) indices."""
        carriers = self._carriers(pose, camera, self.shading, shapes)
        chosen = self.binding.facing_camera(carriers)
        return self.binding.place(carriers, self.rows.index_select(0, chosen), chosen), chosen

    def all_splats(self, pose: Pose, shapes: Mapping[str, float] | None = None) -> PlacedSplats:
        """All N splats, each in the colour that it has when seen head-on."""
        anywhere = Camera(torch.eye(4), torch.eye(3), 1, 1)
        carriers = self._carriers(pose, anywhere, torch.zeros_like(self.shading), shapes)
        return self.binding.place(carriers, self.rows, torch.arange(len(self.rows)))

    def without_pose_conditioning(self) -> "Avatar":
        """The same avatar, less the folds and shadows that it learnt for each pose. It draws faster."""
        return replace(self, correctives=replace(self.correctives, values=torch.zeros_like(self.correctives.values)))

    def posed_mesh(self, pose: Pose, shapes: Mapping[str, float] | None = None) -> Tensor:
        """(..., V, 3) world metres, without the correctives."""
        return self.body.posed(self._template(shapes), self.body.joints, pose)

    def save(self, path: Path | str) -> None:
        splats = StoredSplats.of(self.rows)
        StoredAvatar(
            self.body, self.binding, splats, self.shading, self.correctives, self.filmed, self.blend_shapes
        ).save(Path(path))

    @staticmethod
    def load(path: Path | str) -> "Avatar":
        file = StoredAvatar.load(Path(path))
        return Avatar(
            file.body, file.binding, file.splats.rows(), file.shading, file.correctives, file.filmed, file.blend_shapes
        )

    def _carriers(self, pose: Pose, camera: Camera, shading: Tensor, shapes: Mapping[str, float] | None) -> Tensor:
        offsets, light = self.correctives.at(pose).split(CORRECTIVE_CHANNELS, 1)
        posed = self.body.posed(self._template(shapes) + offsets, self.body.joints, pose)
        return self._frames.carriers(posed, camera, shading, light)

    def _template(self, shapes: Mapping[str, float] | None) -> Tensor:
        template = self.body.template
        for name, weight in (shapes or {}).items():
            _position(name, tuple(self.blend_shapes), "blend shape")
            template = template + weight * self.blend_shapes[name]
        return template

    @cached_property
    def _frames(self) -> SurfaceFrames:
        return SurfaceFrames.of(self.body.template, self.body.faces)


def _position(name: str, names: tuple[str, ...], kind: str) -> int:
    if name not in names:
        raise SplatarError(f"This avatar has no {kind} {name!r}; it has {', '.join(names) or 'none'}.")
    return names.index(name)
