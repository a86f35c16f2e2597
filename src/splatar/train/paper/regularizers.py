"""The paper's regularisers (sections 3.4 and C), with the weights of its authors' release.

Each is a mean over splats and channels. Those of the hands and the arms take it over their own splats only.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from scipy import sparse
from scipy.spatial import KDTree
from torch import Tensor

from splatar.avatar.paper.animation import Assets
from splatar.avatar.paper.mesh import PaperMesh
from splatar.body.model import BodyModel
from splatar.formats.skeleton import JOINT, JOINT_COUNT, MIRRORED_JOINTS, SIDES
from splatar.formats.tensors import to_device
from splatar.geometry.meshes import laplacian, row_normalized, vertex_normals
from splatar.geometry.sparse import SparseMap

# The usual weight, and those of regions. A later region overrides an earlier one.
_WEIGHTS: dict[str, tuple[float, Mapping[str, float]]] = {
    "offset": (10, {"hands": 1000, "head": 1, "expressive": 10}),
    "scale": (1, {"hands": 1000, "expressive": 10, "cavity": 0}),
    "offset_laplacian": (1e5, {"expressive": 5e6, "cavity": 1e4}),
    "scale_laplacian": (1e6, {"expressive": 0}),
    "color_laplacian": (0.1, {"hands": 100}),
}
_HAND_COLOR, _ARM_COLOR, _FINGER_JOINTS = 0.01, 0.1, 10
_NO_DIRECTION = 0.001  # metres: a shorter offset's cosine fades, or its gradient would have no bound
_PUBLISHED_SUBDIVISIONS = 2
_ARM_SLICE, _ARM_NEIGHBOURS = 0.01, 50  # metres along the arm, and how many of the splats on top in that slice


@dataclass(frozen=True)
class Values:
    """What is regularised. Without pose conditioning there is one of each."""

    offsets: list[Tensor]  # (N, 3) metres: the static ones, and the pose's own
    assets: list[Assets]  # static, and conditioned
    joint_offsets: Tensor  # (54, 3) metres, since the fit


class Regularizers:
    def __init__(
        self, body: BodyModel, mesh: PaperMesh, subdivisions: int, bending: float, device: torch.device
    ) -> None:
        """`bending` is a factor on the Laplacians."""
        faces, count = mesh.subdivision.faces, len(mesh.neutral)
        # On a mesh that is half as fine, the same surface has splats twice as large and Laplacians four times.
        self.fineness = 2.0 ** (subdivisions - _PUBLISHED_SUBDIVISIONS)
        self.laplacian = SparseMap(self.fineness**2 * laplacian(faces, count), device)
        self.weights = {}
        for term, (usual, exceptions) in _WEIGHTS.items():
            weights = torch.full((count, 1), float(usual))
            for region, weight in exceptions.items():
                weights[mesh.regions[region]] = weight
            self.weights[term] = (weights * (bending if "laplacian" in term else 1)).to(device)
        surface = torch.from_numpy(mesh.subdivision.interpolation @ body.template.numpy()).float()
        self.hand_normals = (vertex_normals(surface, torch.from_numpy(faces)) * mesh.regions["hands"][:, None]).to(
            device
        )
        self.hands = torch.stack([mesh.regions[f"{side}_hand"] for side in SIDES], 1).float().to(device)
        from_top = _arm_tops(body, mesh)
        self.from_top, self.undersides = SparseMap(from_top, device), _column(from_top.sum(1) > 0).to(device)
        joint_weights = torch.where(torch.arange(1, JOINT_COUNT) > JOINT["right_eye"], _FINGER_JOINTS, 1.0)[:, None]
        self.joint_weights, self.twins, self.mirror = to_device(
            (joint_weights, torch.tensor(MIRRORED_JOINTS[1:]) - 1, torch.tensor([-1.0, 1, 1])), device
        )

    def terms(self, values: Values) -> dict[str, Tensor]:
        """Each weighted term, by name."""
        static, joints = values.assets[0], values.joint_offsets
        scales = [self.fineness * assets.log_scales.exp()[:, None] for assets in values.assets]
        growth = [(assets.log_scales - static.log_scales)[:, None] for assets in values.assets[1:]]
        colors = [assets.colors for assets in values.assets]
        totals = [values.offsets[0], *(values.offsets[0] + moves for moves in values.offsets[1:])]
        cosines = (F.normalize(values.offsets[0], dim=1, eps=_NO_DIRECTION) * self.hand_normals).sum(1)
        return {
            "offset": self._squares("offset", values.offsets),
            "scale": self._squares("scale", [scales[0], *growth]),
            "offset_laplacian": self._bending("offset_laplacian", totals),
            "scale_laplacian": self._bending("scale_laplacian", scales),
            "color_laplacian": self._bending("color_laplacian", colors),
            "hand_swelling": cosines.clamp(min=0).sum() / self.hands.sum(),
            "hand_color": _HAND_COLOR * torch.stack([self._hand_color(one) for one in colors]).sum(),
            "arm_color": _ARM_COLOR * torch.stack([self._arm_color(one) for one in colors]).sum(),
            "joint_offset": (self.joint_weights * joints.square()).mean(),
            "joint_symmetry": (joints - self.mirror * joints.index_select(0, self.twins)).abs().sum(1).mean(),
        }

    def _squares(self, term: str, variants: list[Tensor]) -> Tensor:
        """The sum of the (N, C) variants' weighted mean squares."""
        return len(variants) * (self.weights[term] * torch.cat(variants, 1).square()).mean()

    def _bending(self, term: str, variants: list[Tensor]) -> Tensor:
        return len(variants) * self._squares(term, [self.laplacian(torch.cat(variants, 1))])

    def _hand_color(self, colors: Tensor) -> Tensor:
        usual = self.hands.T @ colors.detach() / self.hands.sum(0)[:, None]
        return ((colors - self.hands @ usual).square().mean(1) @ self.hands / self.hands.sum(0)).sum()

    def _arm_color(self, colors: Tensor) -> Tensor:
        errors = self.undersides * colors - self.from_top(colors.detach())
        return errors.square().mean(1).sum() / self.undersides.sum().clamp(min=1)


def _arm_tops(body: BodyModel, mesh: PaperMesh) -> sparse.csr_array:
    """(N, N): for each splat under an outstretched arm, which videos seldom show, the mean of those on top of it."""
    arm_joints = torch.tensor([JOINT[f"{side}_{joint}"] for side in SIDES for joint in ("shoulder", "elbow")])
    arms = (
        mesh.subdivision.interpolation @ body.weights[:, torch.isin(body.rig.owners, arm_joints)].sum(1).numpy() > 0.5
    )
    upward = vertex_normals(mesh.neutral, torch.from_numpy(mesh.subdivision.faces))[:, 1].numpy() > 0.5
    tops, undersides, points = np.flatnonzero(arms & upward), np.flatnonzero(arms & ~upward), mesh.neutral.numpy()
    stretched = points * np.array([10, 1, 1])  # so that the nearest lie in the same slice
    found = tops[KDTree(stretched[tops]).query(stretched[undersides], min(_ARM_NEIGHBOURS, len(tops)))[1]]
    rows, ranks = np.nonzero(np.abs(points[found, 0] - points[undersides, :1]) < _ARM_SLICE)
    entries = np.ones(len(rows)), (undersides[rows], found[rows, ranks])
    return row_normalized(sparse.csr_array(entries, shape=(len(points), len(points))))


def _column(flags: np.ndarray) -> Tensor:
    return torch.from_numpy(flags).float()[:, None]
