"""One phase of training: its state, and its step."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from splatar.avatar.model import Avatar
from splatar.body.model import BodyModel
from splatar.fit.evidence import Evidence
from splatar.fit.freedom import Freedom
from splatar.fit.registration import calibrated
from splatar.formats.landmarks import LANDMARK_GROUPS
from splatar.formats.motion import Pose
from splatar.settings.sections import AvatarSettings, TrainSettings
from splatar.train.alignment import align
from splatar.train.image_loss import image_loss
from splatar.train.regularizers import MeshPenalty, splat_reach, splat_smoothing
from splatar.train.sightings import Survey, squareness
from splatar.train.splat_adam import SplatAdam
from splatar.train.start import start_field
from splatar.train.targets import Target

_COARSE_SHARE = 0.4  # of the steps
_STEADY_SHARE, _FINAL_RATE = 0.4, 0.1  # after this share of a phase, the rates fall to this share of theirs
_MESH_RATES = {
    "shape": 0.01,
    "overall": 0.3,
    "patches": 1.0,
    "vertices": 0.7,
    "correctives": 1.0,
}  # in the field's units
_EXPOSURE_RATE, _EXPOSURE_STEP = 0.4, 0.03


@dataclass(frozen=True)
class Course:
    """What all phases share."""

    evidence: Evidence
    targets: list[Target]  # at full size, one for each row of the evidence
    stillness: Tensor  # (T, V); see `sightings.stillness`
    freedom: Freedom
    avatar: AvatarSettings
    train: TrainSettings


@dataclass(frozen=True)
class Phase:
    steps: range
    shrink: int  # of the images
    alignments: int  # how often all poses are aligned


def plan_phases(train: TrainSettings) -> list[Phase]:
    """Shape and poses settle at half size. Then the splats are laid out afresh on that surface, at full size."""
    turn, count = int(_COARSE_SHARE * train.steps), train.alignments
    phases = [Phase(range(turn), 2, count // 2), Phase(range(turn, train.steps), 1, count - count // 2)]
    return [phase for phase in phases if phase.steps]


class Trainer(nn.Module):
    """All that changes is in `state_dict` and `adam`, and a step depends only on those and on its own number."""

    rotations: Tensor
    translation: Tensor
    expression: Tensor
    exposures: Tensor  # (T, 3) the logarithm of each view's gain on red, green and blue

    def __init__(self, course: Course, phase: Phase, body: BodyModel, poses: Pose) -> None:
        super().__init__()
        self.course, self.phase = course, phase
        self.survey = Survey.of(
            body, course.stillness, poses, [target.shrunk(phase.shrink) for target in course.targets]
        )
        self.targets = [sighting.target for sighting in self.survey.sightings]
        self.areas = [max(int(np.count_nonzero(target.pixels[..., 3])), 1) for target in self.targets]
        budget = course.avatar.max_splats // phase.shrink
        self.field = start_field(body, poses, self.survey, course.avatar.spacing, budget)
        self.penalty = MeshPenalty(body)
        self.splat_adam = SplatAdam(self.field.layout, splat_smoothing(body), splat_reach(body, self.survey.trust))
        groups = [{"params": [self.field.get_parameter(name)]} for name in _MESH_RATES]
        self.adam = torch.optim.Adam(groups, betas=(0.9, 0.99), eps=1e-3, fused=True)
        for name, values in vars(poses).items():
            self.register_buffer(name, values.clone())
        self.register_buffer("exposures", torch.zeros(len(poses), 3))

    @property
    def poses(self) -> Pose:
        return Pose(self.rotations, self.translation, self.expression)

    def avatar(self) -> Avatar:
        return self.field.avatar(self.survey.filmed)

    def step(self, number: int) -> float:
        """Take one step, and return its image loss for each pixel of the person."""
        done, length, seed = number - self.phase.steps.start, len(self.phase.steps), self.course.train.seed
        if done in (np.linspace(0.1, 0.8, self.phase.alignments) * length).astype(int):
            self._align()
        epoch, turn = divmod(number, len(self.targets))
        row = int(np.random.default_rng([seed, 0, epoch]).permutation(len(self.targets))[turn])
        background = np.random.default_rng([seed, 1, number]).random(3, np.float32)
        target, pose, area = self.targets[row], self.poses[row], self.areas[row]

        values, corrections = self.field.mesh_values(), self.field.corrections(pose)
        exposure = self.exposures[row].clone().requires_grad_()
        splats, chosen, rows, facing = self.field.splats(values, corrections, pose, target.camera, exposure)
        image, alpha = splats.draw(target.camera)
        loss, d_image, d_alpha = image_loss(image, alpha, target.completed_by(image, alpha), background)
        d_values = self.penalty.gradient(values.detach()).mul_(area)
        d_corrections = self.penalty.correction_gradient(corrections.detach()).mul_(area)
        torch.autograd.backward([image, alpha, values, corrections], [d_image, d_alpha, d_values, d_corrections])
        assert rows.grad is not None and exposure.grad is not None

        rate = _FINAL_RATE ** max(0.0, (done / length - _STEADY_SHARE) / (1 - _STEADY_SHARE))
        for group, first_rate in zip(self.adam.param_groups, _MESH_RATES.values(), strict=True):
            group["lr"] = rate * first_rate
        self.adam.step()
        self.adam.zero_grad()
        self.splat_adam.step(self.field.rows, chosen, rows.grad, squareness(facing) * self.course.stillness[row], rate)
        # The avatar keeps the video's mean exposure.
        self.exposures[row] -= (_EXPOSURE_RATE * exposure.grad / area).clamp(-_EXPOSURE_STEP, _EXPOSURE_STEP)
        self.exposures -= self.exposures.mean(0)
        return loss / area

    @torch.no_grad()
    def _align(self) -> None:
        avatar, evidence = self.avatar(), self.course.evidence
        targets = dict(zip(evidence.views.tolist(), self.targets, strict=True))
        figure = calibrated(avatar.body, evidence, self.poses)
        # The face's landmarks stay where the model has them, so that painted features cannot slide off the mesh's.
        figure.landmark_offsets[LANDMARK_GROUPS["face"]] = 0
        aligned = align(avatar, figure, evidence, targets.__getitem__, self.poses, self.course.freedom, [1])
        for name, values in vars(aligned).items():
            getattr(self, name).copy_(values)
