"""How the direct field learns."""

import torch
from torch import Tensor

from splatar.avatar.model import Avatar
from splatar.avatar.rows import FACING
from splatar.body.model import BodyModel
from splatar.formats.motion import Pose
from splatar.settings.sections import AvatarSettings
from splatar.train.adam import Adam
from splatar.train.parts import Drawing, Learner, Pull, Switches, Turn
from splatar.train.regularizers import MeshPenalty, splat_reach, splat_smoothing
from splatar.train.sightings import Survey, squareness
from splatar.train.splat_adam import SplatAdam
from splatar.train.start import start_field

_RATES = {"shape": 0.01, "overall": 0.3, "patches": 1.0, "vertices": 0.7, "correctives": 1.0}  # in the field's units


class DirectLearner(Learner):
    replayable = True

    def __init__(
        self, body: BodyModel, poses: Pose, survey: Survey, shrink: int, avatar: AvatarSettings, switches: Switches
    ) -> None:
        super().__init__()
        self.stillness = survey.stillness.to(survey.device)
        self.field = start_field(body, poses, survey, avatar, shrink, switches)
        self.field.correctives.requires_grad_(switches.pose_conditioning)
        self.penalty = MeshPenalty(body, switches.laplacian, survey.device)
        smoothing = switches.laplacian * splat_smoothing(body)
        self.splat_adam = SplatAdam(self.field.layout, smoothing, splat_reach(body, survey.trust))
        self.adam = Adam([([self.field.get_parameter(name)], rate) for name, rate in _RATES.items()], (0.9, 0.99), 1e-3)
        self._drawn: list[tuple[Tensor, Tensor, Tensor]] = []  # only between `draw` and `update`

    def set_poses(self, poses: Pose) -> None:
        self.field.set_poses(poses)

    def draw(self, turn: Turn) -> Drawing:
        field, camera = self.field, turn.target.camera
        values, corrections = field.mesh_values(), field.corrections(turn.row)
        posed, carriers = field.carriers(values, corrections, turn.row, camera, turn.exposure)
        splats, chosen, collector = field.layout.binding.show(carriers, field.rows)
        self._drawn = [(chosen, collector, squareness(carriers.detach()[:, FACING]) * self.stillness[turn.row])]
        pulls: list[Pull] = [(values, self.penalty.gradient(values.detach(), turn.area))]
        if corrections.requires_grad:
            pulls.append((corrections, self.penalty.correction_gradient(corrections.detach(), turn.area)))
        return Drawing([splats.draw(camera)], posed, pulls)

    @torch.no_grad()
    def update(self, turn: Turn) -> None:
        chosen, collector, clarity = self._drawn.pop()
        assert collector.grad is not None
        self.adam.step(turn.rate)
        self.splat_adam.step(self.field.rows, chosen, collector.grad, clarity, turn.rate)

    def avatar(self, filmed: Tensor) -> Avatar:
        return self.field.avatar(filmed)
