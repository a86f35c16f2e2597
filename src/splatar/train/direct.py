"""How the direct field learns."""

import torch
from torch import Tensor

from splatar.avatar.model import Avatar
from splatar.body.model import BodyModel
from splatar.formats.motion import Pose
from splatar.settings.sections import AvatarSettings
from splatar.train.adam import Adam
from splatar.train.parts import Drawing, Learner, Switches, Turn
from splatar.train.regularizers import MeshPenalty, splat_reach, splat_smoothing
from splatar.train.sightings import Survey, squareness
from splatar.train.splat_adam import SplatAdam
from splatar.train.start import start_field

_RATES = {"shape": 0.01, "overall": 0.3, "patches": 1.0, "vertices": 0.7, "correctives": 1.0}  # in the field's units


class DirectLearner(Learner):
    def __init__(
        self, body: BodyModel, poses: Pose, survey: Survey, shrink: int, avatar: AvatarSettings, switches: Switches
    ) -> None:
        super().__init__()
        self.stillness = survey.stillness
        self.field = start_field(body, poses, survey, avatar.spacing, avatar.max_splats // shrink, switches)
        self.field.correctives.requires_grad_(switches.pose_conditioning)
        self.penalty = MeshPenalty(body, bending=switches.laplacian)
        smoothing = switches.laplacian * splat_smoothing(body)
        self.splat_adam = SplatAdam(self.field.layout, smoothing, splat_reach(body, survey.trust))
        self.adam = Adam([([self.field.get_parameter(name)], rate) for name, rate in _RATES.items()], (0.9, 0.99), 1e-3)

    def draw(self, turn: Turn) -> Drawing:
        values, corrections, camera = self.field.mesh_values(), self.field.corrections(turn.pose), turn.target.camera
        splats, posed, *self._shown = self.field.splats(values, corrections, turn.pose, camera, turn.exposure)
        pulls: list[tuple[Tensor, Tensor | None]] = [(values, self.penalty.gradient(values.detach()).mul_(turn.area))]
        if corrections.requires_grad:
            pulls.append((corrections, self.penalty.correction_gradient(corrections.detach()).mul_(turn.area)))
        return Drawing([splats.draw(camera)], posed, pulls)

    @torch.no_grad()
    def update(self, turn: Turn) -> None:
        chosen, rows, facing = self._shown
        assert rows.grad is not None
        self.adam.step(turn.rate)
        self.splat_adam.step(
            self.field.rows, chosen, rows.grad, squareness(facing) * self.stillness[turn.row], turn.rate
        )

    def avatar(self, filmed: Tensor) -> Avatar:
        return self.field.avatar(filmed)
