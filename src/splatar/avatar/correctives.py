"""Deformation and shading that depend on the pose.

Each part of the body keeps a few key poses from the video. Smooth patches of the surface have an offset and a
brightness for each key pose of the parts near them. A new pose blends the key poses that it resembles, and gets
nothing from a part that resembles none.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from splatar.body.model import BodyModel
from splatar.formats.motion import Pose
from splatar.formats.skeleton import JOINT, JOINT_COUNT
from splatar.geometry.sparse import SparseMap

CORRECTIVE_CHANNELS = (3, 1)  # an offset in bind-pose metres, and the logarithm of a brightness
# For each part, the joints that describe its pose. The last part is described by the expression too.
_PARTS = (
    ("spine1", "spine2", "spine3", "left_hip", "right_hip", "left_collar", "right_collar"),
    ("left_hip", "left_knee", "left_ankle"),
    ("right_hip", "right_knee", "right_ankle"),
    ("left_collar", "left_shoulder", "left_elbow"),
    ("right_collar", "right_shoulder", "right_elbow"),
    ("neck", "head"),
    ("jaw",),
)
_ARMS = (3, 4)  # of the parts
_NARROWEST = 0.12  # radians: poses nearer than this count as alike
_FADE = 0.05  # the total resemblance at which half of the effect is gone
_RIDGE = 2e-4  # for each pose, since keys may repeat each other


@dataclass(frozen=True)
class KeyPoses:
    """K for each of G parts."""

    relevance: Tensor  # (G, D) the weight of each of a pose's 165 + E values, in inverse kernel widths
    keys: Tensor  # (G, K, D)

    @staticmethod
    def of(poses: Pose, count: int) -> "KeyPoses":
        values = _describe(poses)
        relevance = torch.zeros(len(_PARTS), values.shape[1])
        for part, joints in enumerate(_PARTS):
            relevance[part, : 3 * JOINT_COUNT].view(-1, 3)[[JOINT[name] for name in joints]] = 1
        relevance[-1] *= 2
        relevance[-1, 3 * JOINT_COUNT :] = 0.4
        keys = []
        for weights in relevance:
            distances = torch.cdist(values * weights, values * weights)
            chosen = [int(distances.sum(1).argmin())]
            for _ in range(count - 1):  # each time the pose that brings all others nearest to a key
                chosen.append(int(torch.minimum(distances, distances[chosen].amin(0)).sum(1).argmin()))
            keys.append(values[chosen])
            weights /= max(_NARROWEST, float(distances[chosen].amin(0).quantile(0.75)))
        return KeyPoses(relevance, torch.stack(keys))

    def blend(self, pose: Pose) -> Tensor:
        """(..., G * K) weights. A part's sum to nearly one in poses like the video's, and to zero far from them."""
        distances = (_describe(pose)[..., None, None, :] - self.keys) * self.relevance[:, None]
        resemblance = (-0.5 * distances.square().sum(-1)).exp()
        return (resemblance / (resemblance.sum(-1, keepdim=True) + _FADE)).flatten(-2)


@dataclass(frozen=True)
class Correctives:
    key_poses: KeyPoses
    values: Tensor  # (G * K, P, 4) at P patches; see `CORRECTIVE_CHANNELS`
    entries: Tensor  # (2, M) the vertex and the patch of each entry in the sparse map from patches to vertices
    weights: Tensor  # (M,)

    def at(self, pose: Pose) -> Tensor:
        """(V, 4)."""
        return self._from_patches(torch.tensordot(self.key_poses.blend(pose), self.values, 1))

    def values_for(self, key_poses: KeyPoses, poses: Pose) -> Tensor:
        """(G, K, P, 4) values at other `key_poses` that have the same effect in these T `poses`."""
        old, new = (
            keys.blend(poses).unflatten(1, (len(_PARTS), -1)).transpose(0, 1) for keys in (self.key_poses, key_poses)
        )
        mix = torch.linalg.solve(new.mT @ new + _RIDGE * len(poses) * torch.eye(new.shape[2]), new.mT @ old)
        return torch.einsum("gno,gopc->gnpc", mix, self.values.unflatten(0, (len(_PARTS), -1)))

    def centred(self, poses: Pose) -> "tuple[Correctives, Tensor]":
        """Without their mean offsets in these T `poses`, and those (V, 3) offsets."""
        usual = self.key_poses.blend(poses).mean(0).view(len(_PARTS), -1, 1, 1)
        values = self.values.unflatten(0, (len(_PARTS), -1)).clone()
        means = (usual * values[..., :3]).sum(1, keepdim=True)
        values[..., :3] -= means / usual.sum(1, keepdim=True).clamp(min=0.5)
        return replace(self, values=values.flatten(0, 1)), self._from_patches(means.sum((0, 1)))

    @property
    def patch_weights(self) -> sparse.csr_array:
        """(V, P)."""
        shape = (int(self.entries[0].max()) + 1, self.values.shape[1])
        return sparse.csr_array((self.weights.numpy(force=True), tuple(self.entries.numpy(force=True))), shape)

    @cached_property
    def _from_patches(self) -> SparseMap:
        return SparseMap(self.patch_weights, self.values.device)


def part_influence(body: BodyModel, patches: sparse.csr_array) -> Tensor:
    """(G, P, 4): how far each part's key poses may act on each of the (V, P) patches; see `CORRECTIVE_CHANNELS`.

    A bare hand keeps its shape, but goes in and out of the light with its arm.
    """
    regions, lineage, owners = body.regions, body.rig.lineage, body.rig.owners
    moved = []
    for joints in _PARTS[:-1]:
        indices = torch.tensor([JOINT[name] for name in joints])
        own, above = torch.isin(owners, indices), lineage[indices].any(0) & (owners != 0)
        moved.append(body.weights @ (own + 0.3 * (above | (owners == 0)) * ~own))
    hands = torch.stack([regions["left_hand"], regions["right_hand"]], 1)
    shaped = torch.stack([*moved, regions["expressive"].float()], 1) * ~hands.any(1, keepdim=True)
    lit = shaped.index_add(1, torch.tensor(_ARMS), hands.float())
    shares = [(patches.T @ parts.numpy()) / np.maximum(patches.sum(0), 1e-9)[:, None] for parts in (shaped, lit)]
    return torch.from_numpy(np.stack(shares).T).float().repeat_interleave(torch.tensor(CORRECTIVE_CHANNELS), -1)


def _describe(poses: Pose) -> Tensor:
    return torch.cat([poses.rotations.flatten(-2), poses.expression], -1)
