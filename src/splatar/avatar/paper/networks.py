"""The triplanes and the MLPs (the paper's sections 3.2 and B)."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from splatar.avatar.paper.layers import WIDTH, activate, product
from splatar.formats.motion import Pose
from splatar.formats.skeleton import JOINT
from splatar.geometry.rotations import rotation_matrices

PLANES_SHAPE = (2, 3, 128, 128, 32)  # body and face; xy, xz and yz; row, column; channel
FEATURES = 3 * PLANES_SHAPE[-1]
POSE_VALUES = 6 * (JOINT["jaw"] - 1)
# Metres for each unit that an MLP puts out. In whole metres, every early step of Adam would throw the surface about.
OFFSET_UNIT = 0.01
_HIDDEN_LAYERS = 3


def plane_lookup(coordinates: Tensor, on_face: Tensor) -> sparse.csr_array:
    """(3 N, texels): bilinear sampling of each point's three planes, at (N, 3) `coordinates` from -1 to 1.

    The points never move, so the sampling is one fixed matrix.
    """
    side = PLANES_SHAPE[2]
    places = (coordinates.numpy(force=True).astype(np.float64)[:, [[1, 0], [2, 0], [2, 1]]] + 1) * side / 2 - 0.5
    corners = np.floor(places)[:, :, None] + np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    weights = ((1 - np.abs(places[:, :, None] - corners)) * (corners >= 0) * (corners < side)).prod(-1)
    planes = 3 * on_face.numpy(force=True)[:, None, None] + np.arange(3)[:, None]
    rows, columns = np.moveaxis(corners.clip(0, side - 1).astype(np.int64), -1, 0)
    entries = weights.ravel(), ((planes * side + rows) * side + columns).ravel(), np.arange(0, weights.size + 1, 4)
    return sparse.csr_array(entries, shape=(weights.size // 4, 6 * side**2))


def pose_code(pose: Pose) -> Tensor:
    """(126,) the 21 body joints' rotations, without the root's, as the first two rows of each matrix."""
    return rotation_matrices(pose.rotations[1 : JOINT["jaw"]].detach())[:, :2].flatten()


@dataclass(frozen=True)
class Mlp:
    """Four linear layers, with group normalisation and ReLU between them. The first is split by its inputs."""

    from_features: Tensor  # (96, 128)
    from_pose: Tensor  # (126 or 0, 128)
    from_normals: Tensor  # (3 or 0, 128)
    hidden: Tensor  # (2, 128, 128)
    biases: Tensor  # (3, 128), and so are the normalisations' two
    gains: Tensor
    shifts: Tensor
    last: Tensor  # (128, O)
    last_bias: Tensor  # (O,)

    @staticmethod
    def fresh(outputs: int, generator: torch.Generator, *, pose: bool = False, normals: bool = False) -> "Mlp":
        """Drawn as torch draws a linear layer. One that takes the pose starts by changing nothing."""

        def uniform(inputs: int, *shape: int) -> Tensor:
            return (2 * torch.rand(shape, generator=generator) - 1) / inputs**0.5

        parts = FEATURES, POSE_VALUES * pose, 3 * normals
        return Mlp(
            uniform(sum(parts), parts[0], WIDTH),
            uniform(sum(parts), parts[1], WIDTH),
            uniform(sum(parts), parts[2], WIDTH),
            uniform(WIDTH, _HIDDEN_LAYERS - 1, WIDTH, WIDTH),
            torch.cat([uniform(sum(parts), 1, WIDTH), uniform(WIDTH, _HIDDEN_LAYERS - 1, WIDTH)]),
            torch.ones(_HIDDEN_LAYERS, WIDTH),
            torch.zeros(_HIDDEN_LAYERS, WIDTH),
            uniform(WIDTH, WIDTH, outputs) * (not pose),
            uniform(WIDTH, outputs) * (not pose),
        )

    def start(self, features: Tensor) -> Tensor:
        """(N, 128): the first layer's share of (N, 96) `features`, which no pose changes."""
        return product(features, self.from_features)

    def finish(self, started: Tensor, code: Tensor | None = None, normals: Tensor | None = None) -> Tensor:
        """(N, O), given the `pose_code` and the (N, 3) `normals` where this MLP takes them."""
        bias = self.biases[0] if code is None else self.biases[0] + code @ self.from_pose
        values = started if normals is None else started.addmm(normals, self.from_normals)
        values = activate(values, bias, self.gains[0], self.shifts[0])
        for layer, weights in enumerate(self.hidden, 1):
            values = product(values, weights)
            values = activate(values, self.biases[layer], self.gains[layer], self.shifts[layer])
        return self.last_bias.addmm(values, self.last)
