"""The paper's field while it is trained: all that it learns, and the splats that those values stand for."""

from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from splatar.avatar.binding import Binding
from splatar.avatar.model import Avatar
from splatar.avatar.paper.animation import Animation, Assets, Conditioning
from splatar.avatar.paper.conditioned import PoseNetworks
from splatar.avatar.paper.mesh import PaperMesh, with_bare_correctives
from splatar.avatar.paper.networks import FEATURES, OFFSET_UNIT, PLANES_SHAPE, Mlp, plane_lookup
from splatar.avatar.surface import SHADING_TERMS
from splatar.body.model import BodyModel
from splatar.fit.identity import joint_offset_effects
from splatar.formats.motion import Pose
from splatar.formats.skeleton import JOINT_COUNT
from splatar.formats.tensors import to_device
from splatar.geometry.sparse import SparseMap


@dataclass(frozen=True)
class Canonical:
    """All that does not depend on the pose."""

    body: BodyModel  # with the present shape and joint offsets
    features: Tensor  # (N, 96)
    offsets: Tensor  # (N, 3) metres from that body's surface
    assets: Assets  # in the bind pose
    nearest: Tensor  # (N,); see `Animation.of`


class PaperField(nn.Module):
    def __init__(
        self, body: BodyModel, mesh: PaperMesh, seed: int, pose_conditioning: bool, device: torch.device
    ) -> None:
        super().__init__()
        self.body = to_device(with_bare_correctives(body, mesh), device)
        self.mesh, self.faces = to_device((mesh, torch.from_numpy(mesh.subdivision.faces)), device)
        self.binding = to_device(Binding.of(mesh.subdivision.interpolation), device)
        self.refine = SparseMap(mesh.subdivision.interpolation, device)
        self.clothed, self.candidates = to_device(mesh.skinning_candidates(), device)
        edges = mesh.neutral[mesh.subdivision.faces[:, :2]].diff(dim=1).norm(dim=-1)
        self.log_scale_unit = float((edges.median() / 2).log())
        # A texel that no vertex samples gets no gradient and stays zero, so only the others are held.
        lookup = plane_lookup(mesh.coordinates, mesh.regions["head"])
        sampled = np.unique(lookup.indices)
        self.sampled, self.lookup = torch.from_numpy(sampled).to(device), SparseMap(lookup[:, sampled], device)

        generator = torch.Generator().manual_seed(seed)
        mlps = {"geometry": Mlp.fresh(4, generator), "color": Mlp.fresh(3, generator)}
        if pose_conditioning:
            mlps["pose_geometry"] = Mlp.fresh(4, generator, pose=True)
            mlps["pose_color"] = Mlp.fresh(3, generator, pose=True, normals=True)
        self.mlps = nn.ModuleDict({name: nn.ParameterDict(vars(to_device(mlp, device))) for name, mlp in mlps.items()})
        self.texels = nn.Parameter(torch.zeros(len(sampled), PLANES_SHAPE[-1], device=device))
        # Both are changes to the fit's. The pelvis has no offset.
        self.shape = nn.Parameter(torch.zeros(len(body.shape_basis), device=device))
        self.joint_offsets = nn.Parameter(torch.zeros(JOINT_COUNT - 1, 3, device=device))

    def canonical(self) -> Canonical:
        template, joints = self.body.shaped(self.shape)
        carried, shifts = joint_offset_effects(self.body, F.pad(self.joint_offsets, (0, 0, 1, 0)))
        body = replace(self.body, template=template + carried, joints=joints + shifts)
        features = self.lookup(self.texels).view(-1, FEATURES)
        geometry, logits = (mlp.finish(mlp.start(features)) for mlp in (self._mlp("geometry"), self._mlp("color")))
        offsets = OFFSET_UNIT * geometry[:, :3]
        assets = Assets(self.refine(body.template) + offsets, geometry[:, 3] + self.log_scale_unit, logits)
        return Canonical(body, features, offsets, assets, self._nearest(body.template, assets.means))

    def animation(self, canonical: Canonical, pose: Pose) -> Animation:
        return Animation.of(canonical.body, pose, self.refine, canonical.nearest)

    def conditioning(self, features: Tensor) -> Conditioning | None:
        if "pose_color" not in self.mlps:
            return None
        geometry, color = self._mlp("pose_geometry"), self._mlp("pose_color")
        return Conditioning(
            geometry, geometry.start(features), color, color.start(features), self.faces, self.mesh.bare
        )

    @torch.no_grad()
    def avatar(self, filmed: Tensor) -> Avatar:
        """The base vertices' offsets are folded into the template, and the rest of the static values into the rows."""
        canonical, count = self.canonical(), len(self.body.template)
        placed = canonical.assets.placed()
        body = replace(canonical.body, template=placed.means[:count].clone())
        rows = placed._replace(means=placed.means - self.refine(body.template)).rows()
        shading = rows.new_zeros(count, SHADING_TERMS)
        return Avatar(body, self.binding, rows, shading, None, filmed, networks=self._networks(canonical.nearest))

    def _networks(self, nearest: Tensor) -> PoseNetworks | None:
        if "pose_color" not in self.mlps:
            return None
        planes = self.texels.new_zeros(PLANES_SHAPE)
        planes.flatten(0, -2).index_copy_(0, self.sampled, self.texels)
        geometry, color = (
            Mlp(**{key: values.clone() for key, values in self.mlps[name].state_dict().items()})
            for name in ("pose_geometry", "pose_color")
        )
        mesh = self.mesh
        return PoseNetworks(
            planes, mesh.coordinates, mesh.regions["head"], geometry, color, self.faces, mesh.bare, nearest
        )

    def _mlp(self, name: str) -> Mlp:
        return Mlp(**dict(self.mlps[name].named_parameters()))

    @torch.no_grad()
    def _nearest(self, template: Tensor, means: Tensor) -> Tensor:
        gaps = F.embedding(self.candidates, template) - means.index_select(0, self.clothed)[:, None]
        found = self.candidates.gather(1, (gaps.square() @ gaps.new_ones(3)).argmin(1, keepdim=True))[:, 0]
        return found.new_full((len(means),), -1).index_copy_(0, self.clothed, found)
