"""`avatar.safetensors`. Its arrays are named after these classes' fields; docs/formats.md lists them."""

from dataclasses import dataclass, replace
from pathlib import Path

import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from splatar.avatar.binding import Binding
from splatar.avatar.correctives import CORRECTIVE_CHANNELS, Correctives
from splatar.avatar.paper.conditioned import PoseNetworks
from splatar.avatar.rows import AXES, COLOR, OFFSET, OPACITY, WIDTH
from splatar.avatar.surface import SHADING_TERMS
from splatar.body.model import BodyModel
from splatar.body.soundness import is_sound
from splatar.errors import SplatarError
from splatar.formats.shapes import CARICATURE
from splatar.formats.tensors import load_record, save_record
from splatar.geometry.rotations import quaternion_matrices

AVATAR_VERSION = 1


@dataclass(frozen=True)
class StoredSplats:
    offsets: Tensor  # (N, 3) metres
    quats: Tensor  # (N, 4) wxyz
    scales: Tensor  # (N, 3) metres
    opacities: Tensor  # (N,)
    colors: Tensor  # (N, 3)

    @staticmethod
    def of(rows: Tensor) -> "StoredSplats":
        axes = rows[:, AXES].view(-1, 3, 3).double()
        variances, turns = torch.linalg.eigh(axes @ axes.mT)
        rotations = Rotation.from_matrix((turns * turns.det()[:, None, None]).numpy(force=True))
        quats = torch.from_numpy(rotations.as_quat(scalar_first=True)).to(rows)
        return StoredSplats(
            rows[:, OFFSET], quats, variances.clamp(min=0).sqrt().float(), rows[:, OPACITY], rows[:, COLOR]
        )

    def rows(self) -> Tensor:
        axes = quaternion_matrices(self.quats) * self.scales[:, None]
        return torch.cat([self.offsets, self.opacities[:, None], self.colors, axes.flatten(1)], 1)


@dataclass(frozen=True)
class StoredRetouch:
    splats: Tensor  # (K,) those that change
    changes: Tensor  # (K, 16) of their `StoredSplats.rows`

    @staticmethod
    def of(changes: Tensor, rows: Tensor, stored: StoredSplats) -> "StoredRetouch":
        """From the (N, 16) `changes` of `rows`. Storing turns each splat's axes, so their changes must turn too."""
        splats = changes.any(1).nonzero()[:, 0]
        changes = changes[splats]
        before, after, moves = (one[:, AXES].view(-1, 3, 3) for one in (rows[splats], stored.rows()[splats], changes))
        left, _, right = torch.linalg.svd(before.double().mT @ after.double())
        changes[:, AXES] = (moves @ (left @ right).float()).flatten(1)
        return StoredRetouch(splats, changes)

    def for_all(self, rows: Tensor) -> Tensor:
        return torch.zeros_like(rows).index_copy_(0, self.splats, self.changes)

    def fits(self, count: int) -> bool:
        return bool(
            (self.splats.shape, self.splats.dtype) == ((len(self.changes),), torch.int64)
            and (self.changes.shape[1:], self.changes.dtype) == ((WIDTH,), torch.float32)
            and ((self.splats >= 0) & (self.splats < count)).all()
        )


@dataclass(frozen=True)
class StoredAvatar:
    body: BodyModel
    binding: Binding
    splats: StoredSplats
    shading: Tensor
    correctives: Correctives | None
    filmed: Tensor
    blend_shapes: dict[str, Tensor]
    networks: PoseNetworks | None = None
    retouch: StoredRetouch | None = None

    def save(self, path: Path) -> None:
        save_record(replace(self, body=self.body.for_animation()), path, "avatar", AVATAR_VERSION)

    @staticmethod
    def load(path: Path) -> "StoredAvatar":
        stored = load_record(StoredAvatar, path, "avatar", AVATAR_VERSION)
        try:
            consistent = stored._is_consistent()
        except (RuntimeError, IndexError, ValueError, TypeError, AttributeError):
            consistent = False
        if not consistent:
            raise SplatarError(f"{path} is damaged: its arrays do not fit together.")
        return stored

    def _is_consistent(self) -> bool:
        """The kernels check no bounds, so what they index is checked here. Torch checks the rest, in a trial pose."""
        body, corners, splats, rest = self.body, self.binding.corners, self.splats, self.body.rig.at_rest()
        vertices, count = len(body.template), len(splats.opacities)
        floats = [
            *(
                (tensor, (count, 3))
                for tensor in (self.binding.barycentric, splats.offsets, splats.scales, splats.colors)
            ),
            *((tensor, (vertices, 3)) for tensor in self.blend_shapes.values()),
            (splats.quats, (count, 4)),
            (splats.opacities, (count,)),
            (self.shading, (vertices, SHADING_TERMS)),
        ]
        correctives = self.correctives
        return bool(
            is_sound(body)
            and all(tensor.shape == shape and tensor.dtype == torch.float32 for tensor, shape in floats)
            and (corners.shape, corners.dtype) == ((count, 3), torch.int32)
            and (self.filmed.shape, self.filmed.dtype) == ((vertices,), torch.bool)
            and all(
                ((indices >= 0) & (indices < vertices)).all()
                for indices in (corners, *([correctives.entries[0]] if correctives else []))
            )
            and body.posed(body.template, body.joints, rest).shape == (vertices, 3)
            and (not correctives or correctives.at(rest).shape == (vertices, sum(CORRECTIVE_CHANNELS)))
            and (not self.networks or self.networks.fits(vertices, count))
            and (not self.retouch or (self.retouch.fits(count) and CARICATURE in self.blend_shapes))
        )
