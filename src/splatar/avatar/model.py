"""The avatar: pose it, frame it, draw it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor

from splatar.avatar.binding import Binding, PlacedSplats
from splatar.avatar.correctives import CORRECTIVE_CHANNELS, Correctives
from splatar.avatar.file import StoredAvatar, StoredRetouch, StoredSplats
from splatar.avatar.paper.conditioned import PoseNetworks
from splatar.avatar.retouch import Retouch, retouched
from splatar.avatar.surface import SurfaceFrames
from splatar.body.expressions import convert
from splatar.body.model import BodyModel
from splatar.errors import SplatarError
from splatar.formats.motion import Pose
from splatar.formats.shapes import CARICATURE
from splatar.formats.skeleton import JOINT
from splatar.formats.tensors import to_device
from splatar.geometry.cameras import Camera, intrinsics, look_at

_PORTRAIT_LENS = 2.5  # the focal length, in image sides


@dataclass(frozen=True)
class Avatar:
    """N splats that ride on this person's body mesh."""

    body: BodyModel  # with the person, clothes and all, as its template
    binding: Binding
    rows: Tensor  # (N, 16) in the bind pose; see `avatar.rows`
    shading: Tensor  # (V, 4) log brightness for each of the surface's shading terms
    correctives: Correctives | None  # the direct field's pose conditioning
    filmed: Tensor  # (V,) whether the video showed the vertex
    blend_shapes: dict[str, Tensor] = field(default_factory=dict)  # name to (V, 3) bind-pose metres
    networks: PoseNetworks | None = None  # the paper field's pose conditioning
    retouch: Tensor | None = None  # (N, 16) what the caricature adds to the rows, in step with its blend shape

    def pose(
        self,
        rotations: Mapping[str, tuple[float, float, float]] | None = None,
        expression: Mapping[str, float] | None = None,
    ) -> Pose:
        """A relaxed stand on the floor, except for the named joints' axis-angle rotations and the named expressions."""
        pose = self.body.rig.at_rest()
        pose.translation[1] = -self.posed_mesh(pose)[:, 1].min()
        for name, rotation in (rotations or {}).items():
            pose.rotations[_position(name, tuple(JOINT), "joint")] = pose.rotations.new_tensor(rotation)
        if not expression:
            return pose
        rig, weights = self.body.rig, pose.expression.new_tensor([*expression.values()])
        pose, unknown = convert(replace(pose, expression=weights), tuple(expression), rig)
        if unknown:
            raise _lacking(unknown[0], rig.expression_names, "expression")
        return pose

    def camera(self, pose: Pose, width: int = 1024, height: int = 1024, vertices: Tensor | None = None) -> Camera:
        """A camera on the +z side that frames the (V,) `vertices`, by default the filmed ones, in one pose or many."""
        points = self.posed_mesh(pose)[..., self.filmed if vertices is None else vertices, :].reshape(-1, 3).cpu()
        centre = (points.amin(0) + points.amax(0)) / 2
        focal, points = _PORTRAIT_LENS * max(width, height), points - centre
        distance = (
            1.12 * focal * (points[:, :2].abs() / torch.tensor([width, height]) * 2).amax(1) + points[:, 2]
        ).max()
        eye = centre + distance * torch.tensor([0, 0, 1])
        return to_device(
            Camera(look_at(eye, centre), intrinsics(focal, width, height), width, height), self.rows.device
        )

    def render(self, pose: Pose, camera: Camera, shapes: Mapping[str, float] | None = None) -> tuple[Tensor, Tensor]:
        """The (H, W, 3) image over black and its (H, W) alpha. `shapes` weighs the named blend shapes."""
        return self.splats(pose, camera, shapes)[0].draw(camera)

    def splats(
        self, pose: Pose, camera: Camera, shapes: Mapping[str, float] | None = None
    ) -> tuple[PlacedSplats, Tensor]:
        """The splats that the camera may see, and their (M,) indices."""
        if self.networks:
            return self.all_splats(pose, shapes), torch.arange(len(self.rows), device=self.rows.device)
        return self.binding.show(self.carriers(pose, camera, shapes), self.rows, self._retouch(shapes))[:2]

    def carriers(self, pose: Pose, camera: Camera, shapes: Mapping[str, float] | None = None) -> Tensor:
        """The mesh's (V, 16) rows; see `avatar.rows`."""
        return self._carriers(pose, camera, self.shading, shapes)

    def all_splats(self, pose: Pose, shapes: Mapping[str, float] | None = None) -> PlacedSplats:
        """All N splats, each in the colour that it has when seen head-on."""
        if self.networks:
            return self.conditioned(self.rows_at(shapes), pose, shapes)
        device = self.rows.device
        anywhere = Camera(torch.eye(4, device=device), torch.eye(3, device=device), 1, 1)
        carriers = self._carriers(pose, anywhere, torch.zeros_like(self.shading), shapes)
        return self.binding.place(carriers, self.rows_at(shapes))

    def conditioned(self, rows: Tensor, pose: Pose, shapes: Mapping[str, float] | None) -> PlacedSplats:
        """These (N, 16) rows, placed by the paper's field. Its round splats grow where `shapes` stretch the skin."""
        assert self.networks
        body = self._shaped(shapes)
        placed = self.networks.place(body, self.binding, rows, pose)
        if not shapes:
            return placed
        deformations = self._frames.measure(body.template, torch.eye(4, device=rows.device))[0]
        stretches = ((deformations.square().sum(1, keepdim=True) - 1) / 2).clamp(min=1).sqrt()  # less the normal's 1
        return placed._replace(axes=placed.axes * self.binding.blend(stretches)[..., None])

    def rows_at(self, shapes: Mapping[str, float] | None) -> Tensor:
        """(N, 16), with the caricature's share of the retouch."""
        return retouched(self.rows, self._retouch(shapes))

    def without_pose_conditioning(self) -> "Avatar":
        """The same avatar, less the folds and shadows that it learnt for each pose. It draws faster."""
        return replace(self, correctives=None, networks=None)

    def to(self, device: torch.device | str) -> "Avatar":
        """Poses and cameras must be on the avatar's device."""
        return to_device(self, device)

    def posed_mesh(self, pose: Pose, shapes: Mapping[str, float] | None = None) -> Tensor:
        """(..., V, 3) world metres, without pose conditioning."""
        body = self._shaped(shapes)
        return body.posed(body.template, body.joints, pose)

    def save(self, path: Path | str) -> None:
        parts = {part.name: to_device(getattr(self, part.name), "cpu") for part in fields(self)}
        rows, changes = parts.pop("rows"), parts.pop("retouch")
        splats = StoredSplats.of(rows)
        retouch = None if changes is None else StoredRetouch.of(changes, rows, splats)
        StoredAvatar(splats=splats, retouch=retouch, **parts).save(Path(path))

    @staticmethod
    def load(path: Path | str) -> "Avatar":
        parts = dict(vars(StoredAvatar.load(Path(path))))
        rows, retouch = parts.pop("splats").rows(), parts.pop("retouch")
        return Avatar(rows=rows, retouch=retouch and retouch.for_all(rows), **parts)

    def _retouch(self, shapes: Mapping[str, float] | None) -> Retouch | None:
        if self.retouch is None or not shapes or CARICATURE not in shapes:
            return None
        # Beyond its ends, opacities and colours would leave their range.
        return Retouch(self.retouch, (self.rows.new_zeros(()) + shapes[CARICATURE]).clamp(0, 1))

    def _carriers(self, pose: Pose, camera: Camera, shading: Tensor, shapes: Mapping[str, float] | None) -> Tensor:
        corrections = self.correctives.at(pose) if self.correctives else shading.new_zeros(1, sum(CORRECTIVE_CHANNELS))
        offsets, light = corrections.split(CORRECTIVE_CHANNELS, 1)
        body = self._shaped(shapes)
        posed = body.posed(body.template + offsets, body.joints, pose)
        return self._frames.carriers(posed, camera, shading, light)

    def _shaped(self, shapes: Mapping[str, float] | None) -> BodyModel:
        if not shapes:
            return self.body
        offsets = torch.zeros_like(self.body.template)
        for name, weight in shapes.items():
            _position(name, tuple(self.blend_shapes), "blend shape")
            offsets = offsets + weight * self.blend_shapes[name]
        return self.body.displaced(offsets)

    @cached_property
    def _frames(self) -> SurfaceFrames:
        return SurfaceFrames.of(self.body.template, self.body.faces)


def _position(name: str, names: tuple[str, ...], kind: str) -> int:
    if name not in names:
        raise _lacking(name, names, kind)
    return names.index(name)


def _lacking(name: str, names: tuple[str, ...], kind: str) -> SplatarError:
    return SplatarError(f"This avatar has no {kind} {name!r}; it has {', '.join(names) or 'none'}.")
