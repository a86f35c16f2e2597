"""The inside of the mouth, which SMPL-X leaves open."""

import torch
import torch.nn.functional as F

from splatar.body.smplx.assets import LIPS, Model
from splatar.formats.skeleton import JOINT

_CAVITY = ((0, 1, 7), (1, 2, 7), (2, 3, 5), (3, 4, 5), (2, 5, 6), (2, 6, 7))  # ExAvatar's triangles over `LIPS`
_RINGS = ((1.0, 0.005), (0.9, 0.016), (0.5, 0.026), (0.1, 0.028))  # each one's size, and metres behind the lips
POUCH_VERTICES = len(_RINGS) * len(LIPS)
_HALF_HEIGHT = 0.008  # metres, with the mouth shut


def with_mouth(model: Model) -> Model:
    """With ExAvatar's triangles across the lips, and behind them a pouch, whose vertices follow the model's own.

    Those triangles have no area while the mouth is shut, so splats that are laid out then cannot fill it.
    """
    lips, count = torch.tensor(LIPS), len(model.template)
    rise = (torch.arange(len(lips)) * 2 * torch.pi / len(lips)).sin()
    rise = -rise * (rise @ model.weights[lips, JOINT["jaw"]]).sign()  # The lower lip follows the jaw.
    sizes, depths = torch.tensor(_RINGS).T[..., None]
    mix = (sizes[..., None] * torch.eye(len(lips)) + (1 - sizes[..., None]) / len(lips)).flatten(0, 1)
    lift = _HALF_HEIGHT * sizes * rise
    shifts = torch.stack([0 * lift, lift, -depths.expand_as(lift)], -1).flatten(0, 1)

    grid = count + torch.arange(len(mix)).view(len(_RINGS), -1)
    a, b, c, d = grid[:-1], grid[:-1].roll(-1, 1), grid[1:].roll(-1, 1), grid[1:]
    cavity = torch.tensor(_CAVITY)
    faces = torch.cat([torch.stack([a, b, c, a, c, d], -1).view(-1, 3), grid[-1][cavity], lips[cavity]])
    clockwise = model.template[lips, 0] @ (rise.roll(-1) - rise.roll(1)) < 0

    def extended(values: torch.Tensor) -> torch.Tensor:
        return torch.cat([values, mix @ values[..., lips, :]], -2)

    return Model(
        extended(model.template) + F.pad(shifts, (0, 0, count, 0)),
        torch.cat([model.faces, faces.flip(1) if clockwise else faces]),
        extended(model.shapes),
        extended(model.expressions),
        extended(model.correctives),
        F.pad(model.regressor, (0, len(mix))),
        extended(model.weights),
    )
