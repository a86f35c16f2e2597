"""The demo person's skirt. It is not skinned: it hangs from the hips, sways, and is pushed aside by the legs."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.body.model import BodyModel
from splatar.body.rig import skin
from splatar.demo.layers import Layer
from splatar.fit.skirt_mesh import around, girdle, trunk_and_legs, tube_faces
from splatar.formats.skeleton import JOINT

_WAISTBAND = -0.03  # its height on the mean body, under the shirt
_ROWS, _COLUMNS, _PLEATS = 16, 144, 12
_FLARE = 0.2  # radians from the vertical
_HIGHEST = 2.0  # radians from the vertical
_CLEARANCE = 0.02  # metres
_DRAPE = 12.0  # radians per square metre: how fast the cloth falls away beside a leg that lifts it


@dataclass(frozen=True)
class Skirt:
    """Knee-length and A-line. Its N threads are straight lines from the waistband, so a level thigh fans it out."""

    band: Tensor  # (N, 3) in the bind pose
    band_weights: Tensor  # (N, B)
    thighs: Tensor  # (P, 3) in the bind pose
    thigh_weights: Tensor  # (P, B)
    length: float  # metres

    @staticmethod
    def of(body: BodyModel, vertices: Tensor, joints: Tensor) -> "Skirt":
        """For a person with these bind-pose vertices and joints."""
        wrapped, heights = trunk_and_legs(body), body.template[:, 1]
        level = float(vertices[wrapped & ((heights - _WAISTBAND).abs() < 0.02), 1].mean())
        band = girdle(vertices[wrapped], level, _COLUMNS) + 0.003 * around(_COLUMNS)
        weights = (-torch.cdist(band, vertices[wrapped]) / 0.01).softmax(1) @ body.weights[wrapped]
        knee = float(joints[JOINT["left_knee"], 1])
        thighs = wrapped & (heights < _WAISTBAND - 0.15) & (vertices[:, 1] > knee)
        return Skirt(band, weights, vertices[thighs], body.weights[thighs], level - knee)

    def layer(self) -> Layer:
        """In the bind pose. The marks are metres above the hem, then the sine and cosine of the angle round it."""
        vertices = self.hung(torch.eye(3, 4).expand(self.band_weights.shape[1], 3, 4))
        above_hem = torch.linspace(self.length, 0, _ROWS).repeat_interleave(_COLUMNS)
        marks = torch.column_stack([above_hem, around(_COLUMNS)[:, ::2].repeat(_ROWS, 1)])
        return Layer(vertices, tube_faces(_ROWS, _COLUMNS), self.band_weights.repeat(_ROWS, 1), vertices, marks)

    def hung(self, transforms: Tensor) -> Tensor:
        """The layer's (V, 3) world vertices, for (B, 3, 4) bone transforms."""
        band, thighs = skin(self.band, self.band_weights, transforms), skin(self.thighs, self.thigh_weights, transforms)
        pelvis, angles = transforms[0, :, :3], 2 * torch.pi * torch.arange(_COLUMNS) / _COLUMNS
        outwards, down = around(_COLUMNS) @ pelvis.T, -pelvis[:, 1]
        # Gravity, and a wave that runs round the hem as the person turns.
        free = _FLARE - outwards[:, 1].asin() + 0.035 * (2 * angles + 5 * torch.atan2(pelvis[0, 2], pelvis[2, 2])).sin()
        offsets = thighs - band[:, None]
        ahead, below = (offsets * outwards[:, None]).sum(-1), offsets @ down
        aside = (offsets.square().sum(-1) - ahead.square() - below.square()).clamp(min=0)
        pushed = (
            (torch.atan2(ahead + _CLEARANCE, below) - _DRAPE * aside).where(ahead > aside.sqrt() / 2, -torch.pi).amax(1)
        )
        pushed = F.avg_pool1d(F.pad(pushed.clamp(min=free).clamp(max=_HIGHEST)[None], (4, 4), mode="circular"), 9, 1)[0]
        tilt = pushed + 0.02 * (_PLEATS * angles).cos()
        threads = tilt.sin()[:, None] * outwards + tilt.cos()[:, None] * down
        return (band + torch.linspace(0, self.length, _ROWS)[:, None, None] * threads).flatten(0, 1)
