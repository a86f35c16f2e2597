"""The mesh whose vertices are the paper's splats, and the fixed pose in which it is looked up."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import sparse
from scipy.spatial import KDTree
from torch import Tensor

from splatar.body.model import BodyModel
from splatar.formats.skeleton import JOINT
from splatar.geometry.subdivision import Subdivision

_BODY_CUBE, _FACE_CUBE = 2.0, 0.3  # metres a side
_HIP_SPREAD, _JAW_OPENING = 1.0, 1 / 3  # radians
_CANDIDATES = 16


def subdivide_uniformly(faces: np.ndarray, vertex_count: int, times: int) -> Subdivision:
    """Split every triangle in four at its edges' midpoints."""
    interpolation = sparse.eye_array(vertex_count, format="csr", dtype=np.float32)
    for _ in range(times):
        count, following = interpolation.shape[0], np.roll(faces, -1, axis=1)
        keys = np.minimum(faces, following) * count + np.maximum(faces, following)
        edges, ranks = np.unique(keys, return_inverse=True)
        starts, ends = np.divmod(edges, count)
        interpolation = sparse.vstack([interpolation, (interpolation[starts] + interpolation[ends]) / 2], format="csr")
        (a, b, c), (ab, bc, ca) = faces.T, count + ranks.T
        faces = np.block([[a, b, c, ab], [ab, bc, ca, bc], [ca, ab, bc, ca]]).T
    return Subdivision(interpolation, faces)


def spread_eagled(body: BodyModel, jaw: float = 0.0) -> Tensor:
    """(V, 3) in the paper's neutral pose: arms out and legs apart, so that no limb lies near another."""
    pose = body.rig.at_rest()
    pose.rotations[: JOINT["right_eye"] + 1] = 0
    pose.rotations[JOINT["left_hip"], 2], pose.rotations[JOINT["right_hip"], 2] = _HIP_SPREAD, -_HIP_SPREAD
    pose.rotations[JOINT["jaw"], 0] = jaw
    return body.posed(body.template, body.joints, pose)


@dataclass(frozen=True)
class PaperMesh:
    """N vertices, of which the first V are the body's."""

    subdivision: Subdivision
    regions: dict[str, Tensor]  # (N,) each: left_hand, right_hand, hands, head, expressive, cavity
    neutral: Tensor  # (N, 3) the person, spread-eagled
    coordinates: Tensor  # (N, 3) from -1 to 1 in the face's cube on the head, and in the body's elsewhere

    @staticmethod
    def of(person: BodyModel, model: BodyModel, subdivisions: int) -> "PaperMesh":
        """`model` has the mean shape and no offsets. It lacks a skirt, which is looked up where the person has it."""
        mesh = subdivide_uniformly(person.faces.numpy(), len(person.template), subdivisions)

        def refined(values: Tensor) -> Tensor:
            return torch.from_numpy(mesh.interpolation @ values.float().numpy()).float()

        own = person.regions
        base = {name: own[name] for name in ("left_hand", "right_hand", "head")} | {
            "hands": own["left_hand"] | own["right_hand"],
            "expressive": own["expressive"] & own["head"] & ~own["eyes"],
            "cavity": own["mouth_cavity"],
        }
        regions = {name: refined(flags) > 0 for name, flags in base.items()}
        neutral, mean = spread_eagled(person), spread_eagled(model, _JAW_OPENING)
        lookup, head = refined(torch.cat([mean, neutral[len(mean) :]])), regions["head"]
        coordinates = (lookup - _centre(lookup)) / (_BODY_CUBE / 2)
        coordinates[head] = (lookup[head] - _centre(lookup[head])) / (_FACE_CUBE / 2)
        return PaperMesh(mesh, regions, refined(neutral), coordinates)

    @property
    def bare(self) -> Tensor:
        """(N,) where the body model's pose correctives replace the learnt ones."""
        return self.regions["hands"] | self.regions["expressive"]

    def skinning_candidates(self) -> tuple[Tensor, Tensor]:
        """The (M,) vertices off the head and hands, and the (M, K) base vertices whose weights each may take."""
        clothed = (~(self.regions["hands"] | self.regions["head"])).nonzero()[:, 0]
        base = self.neutral[: self.subdivision.interpolation.shape[1]]
        return clothed, torch.from_numpy(KDTree(base).query(self.neutral[clothed], _CANDIDATES)[1])


def with_bare_correctives(body: BodyModel, mesh: PaperMesh) -> BodyModel:
    """The body with its own pose correctives only where the hands and the face are interpolated from."""
    needed = torch.from_numpy(mesh.subdivision.interpolation.T @ mesh.bare.float().numpy() > 0)
    return body if body.pose_basis is None else replace(body, pose_basis=body.pose_basis * needed[:, None])


def _centre(points: Tensor) -> Tensor:
    return (points.amin(0) + points.amax(0)) / 2
