"""What a finished avatar keeps of the paper's field. The static MLPs' results are in its rows."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from splatar.avatar.binding import Binding, PlacedSplats
from splatar.avatar.paper.animation import Animation, Assets, Conditioning
from splatar.avatar.paper.networks import FEATURES, PLANES_SHAPE, Mlp, plane_lookup
from splatar.avatar.rows import AXES, COLOR, OFFSET
from splatar.body.model import BodyModel
from splatar.formats.motion import Pose
from splatar.geometry.sparse import SparseMap

_SATURATED = 1e-6  # how near to 0 or 1 a colour is taken to lie, so that its logit is finite


@dataclass(frozen=True)
class PoseNetworks:
    planes: Tensor  # see `PLANES_SHAPE`
    coordinates: Tensor  # (N, 3) in the planes
    on_face: Tensor  # (N,) which of the two triplanes
    geometry: Mlp
    color: Mlp
    faces: Tensor  # (F, 3) of the splats
    bare: Tensor  # (N,) hands and face
    nearest: Tensor  # (N,); see `Animation.of`

    def place(self, body: BodyModel, binding: Binding, rows: Tensor, pose: Pose) -> PlacedSplats:
        """All N splats, given their (N, 16) `rows` on the body."""
        variances = rows[:, AXES].square().sum(1) / 3
        logits = rows[:, COLOR].logit(_SATURATED) / 2
        assets = Assets(binding.blend(body.template) + rows[:, OFFSET], variances.log() / 2, logits)
        return Animation.of(body, pose, binding.blend, self.nearest).conditioned(assets, self._conditioning)[0].placed()

    def fits(self, vertices: int, splats: int) -> bool:
        """Whether every array has the shape, type and range that the kernels rely on."""
        fresh = (Mlp.fresh(4, torch.Generator(), pose=True), Mlp.fresh(3, torch.Generator(), pose=True, normals=True))
        expected = [
            (self.planes, PLANES_SHAPE, torch.float32),
            (self.coordinates, (splats, 3), torch.float32),
            *((flags, (splats,), torch.bool) for flags in (self.on_face, self.bare)),
            (self.faces, (len(self.faces), 3), torch.int64),
            (self.nearest, (splats,), torch.int64),
            *(
                (getattr(mlp, name), like.shape, like.dtype)
                for mlp, model in zip((self.geometry, self.color), fresh, strict=True)
                for name, like in vars(model).items()
            ),
        ]
        return all((tensor.shape, tensor.dtype) == (shape, dtype) for tensor, shape, dtype in expected) and bool(
            ((self.faces >= 0) & (self.faces < splats)).all() and (self.nearest < vertices).all()
        )

    @cached_property
    def _conditioning(self) -> Conditioning:
        lookup = SparseMap(plane_lookup(self.coordinates, self.on_face), self.planes.device)
        features = lookup(self.planes.flatten(0, -2)).view(-1, FEATURES)
        geometry, color = self.geometry, self.color
        return Conditioning(geometry, geometry.start(features), color, color.start(features), self.faces, self.bare)
