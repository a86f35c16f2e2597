"""One phase of training: its state, and its step."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor, nn

from splatar.avatar.correctives import Correctives
from splatar.avatar.model import Avatar
from splatar.avatar.replay import Replays
from splatar.body.model import BodyModel
from splatar.fit.evidence import Evidence
from splatar.fit.freedom import Freedom
from splatar.fit.registration import calibrated
from splatar.formats.landmarks import LANDMARK_GROUPS
from splatar.formats.motion import Pose
from splatar.formats.tensors import to_device
from splatar.settings.sections import AvatarSettings, TrainSettings
from splatar.train.alignment import align
from splatar.train.direct import DirectLearner
from splatar.train.image_loss import image_loss
from splatar.train.parts import Addon, Learner, Switches, Turn
from splatar.train.sightings import Survey
from splatar.train.targets import Target

_CPU = torch.device("cpu")
_SMALLEST_SIDE = 80  # pixels: in a smaller picture, a step of the surface would dent the face
_COARSEST_ALIGNED = 2  # of the shrinks
_GROWTH = 1.6  # a phase's steps over those of the one before
_STEADY_SHARE, _FINAL_RATE = 0.4, 0.1  # after this share of a phase, the rates fall to this share of theirs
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
    learner: Callable[[BodyModel, Pose, Survey, int, AvatarSettings, Switches], Learner] = DirectLearner
    addons: tuple[Addon, ...] = ()
    switches: Switches = field(default_factory=Switches)
    device: torch.device = _CPU  # to train on; all of the above is on the CPU

    @property
    def side(self) -> float:
        """The longer side of the usual target, in pixels."""
        return float(np.median([max(target.camera.width, target.camera.height) for target in self.targets]))


@dataclass(frozen=True)
class Phase:
    steps: range
    shrink: int  # of the images
    alignments: int  # how often all poses are aligned


def plan_phases(train: TrainSettings, side: float) -> list[Phase]:
    """Coarse to fine. Cloth that has slid by a letter's height is still within reach in a small picture.

    `side` is the person's usual size in the frames, in pixels.
    """
    shrinks = [*(shrink for shrink in train.shrinks[:-1] if side >= _SMALLEST_SIDE * shrink), train.shrinks[-1]]
    shares = np.cumsum([0, *_GROWTH ** np.arange(len(shrinks))])
    turns = (train.steps * (shares / shares[-1])).astype(int).tolist()
    # Poses that are aligned to coarser pictures drift in depth, and never come back.
    aligning = [index for index, shrink in enumerate(shrinks) if shrink <= _COARSEST_ALIGNED]
    alignments = {index: (train.alignments + place) // len(aligning) for place, index in enumerate(aligning)}
    phases = [
        Phase(range(turns[index], turns[index + 1]), shrink, alignments.get(index, 0))
        for index, shrink in enumerate(shrinks)
    ]
    return [phase for phase in phases if phase.steps]


class Trainer(nn.Module):
    """All that changes is in `state_dict`, and a step depends only on that and on its own number."""

    rotations: Tensor
    translation: Tensor
    expression: Tensor
    exposures: Tensor  # (T, 3) the logarithm of each view's gain on red, green and blue

    def __init__(
        self, course: Course, phase: Phase, body: BodyModel, poses: Pose, correctives: Correctives | None = None
    ) -> None:
        super().__init__()
        self.course, self.phase = course, phase
        targets = [target.shrunk(phase.shrink) for target in course.targets]
        self.survey = Survey.of(body, course.stillness, poses, targets, course.device, correctives)
        targets = [sighting.target for sighting in self.survey.sightings]
        self.areas = [max(int(target.pixels[..., 3].count_nonzero()), 1) for target in targets]
        self.targets = to_device(targets, course.device)
        self.learner = course.learner(body, poses, self.survey, phase.shrink, course.avatar, course.switches)
        self.addons = nn.ModuleList(course.addons)
        for addon in course.addons:
            addon.begin(body, self.survey, phase.shrink)
        for name, values in vars(poses).items():
            self.register_buffer(name, values.to(course.device, copy=True))
        zeros = self.translation.new_zeros
        self.register_buffer("exposures", zeros(len(poses), 3))
        self._alignments = set((np.linspace(0.1, 0.8, phase.alignments) * len(phase.steps)).astype(int).tolist())
        self._poses_are_new = True
        # What changes from step to step stays in place, where a recorded step finds it.
        self._background, self._rate, self._loss = zeros(3), zeros(()), zeros(())
        self._replays = Replays(course.device)

    @property
    def poses(self) -> Pose:
        return Pose(self.rotations, self.translation, self.expression)

    def avatar(self) -> Avatar:
        return self.learner.avatar(self.survey.filmed)

    def step(self, number: int) -> Tensor:
        """Take one step, and return its () image loss for each pixel of the person."""
        done, length, seed = number - self.phase.steps.start, len(self.phase.steps), self.course.train.seed
        if done in self._alignments:
            self.align()
        if self._poses_are_new:
            self.learner.set_poses(self.poses)
            self._poses_are_new = False
        parts = self.learner, *self.course.addons
        for part in parts:
            part.prepare(number)
        epoch, place = divmod(number, len(self.targets))
        row = int(np.random.default_rng([seed, 0, epoch]).permutation(len(self.targets))[place])
        for channel, level in enumerate(np.random.default_rng([seed, 1, number]).random(3, np.float32).tolist()):
            self._background[channel].fill_(level)  # a copy from the host would wait for the GPU
        self._rate.fill_(_FINAL_RATE ** max(0.0, (done / length - _STEADY_SHARE) / (1 - _STEADY_SHARE)))
        if all(part.replayable for part in parts):
            self._replays.run(row, lambda: self._learn(row), self.zero_grad)
        else:
            self._learn(row)
        return self._loss.clone()

    def _learn(self, row: int) -> None:
        exposure = self.exposures[row].clone().requires_grad_()
        turn = Turn(row, self.targets[row], self.areas[row], self.poses[row], exposure, self._background, self._rate)
        drawing = self.learner.draw(turn)
        pixels, pulls = turn.target.completed_by(*drawing.renders[-1]), list(drawing.penalties)
        for addon in self.course.addons:
            pulls += addon.losses(turn, drawing)
        for image, alpha in drawing.renders:
            loss, d_image, d_alpha = image_loss(image, alpha, pixels, turn.background)
            pulls += [(image, d_image), (alpha, d_alpha)]
        tensors, gradients = zip(*pulls, strict=True)
        torch.autograd.backward(tensors, gradients)

        for part in self.learner, *self.course.addons:
            part.update(turn)
        if exposure.grad is not None:
            self.exposures[row].sub_(
                (_EXPOSURE_RATE / turn.area * exposure.grad).clamp(-_EXPOSURE_STEP, _EXPOSURE_STEP)
            )
            self.exposures.sub_(self.exposures.mean(0))  # the avatar keeps the video's mean exposure
        self._loss.copy_(loss / turn.area)

    @torch.no_grad()
    def align(self) -> None:
        """One Gauss-Newton step of every pose towards its picture."""
        avatar, poses = self.avatar(), to_device(self.poses, "cpu")
        evidence = replace(self.course.evidence, device=self.course.device)
        targets = dict(zip(evidence.views.tolist(), self.targets, strict=True))
        figure = calibrated(to_device(avatar.body, "cpu"), evidence, poses)
        # The face's landmarks stay where the model has them, so that painted features cannot slide off the mesh's.
        figure.landmark_offsets[LANDMARK_GROUPS["face"]] = 0
        aligned = align(avatar, figure, evidence, targets.__getitem__, poses, self.course.freedom, [1])
        for name, values in vars(aligned).items():
            getattr(self, name).copy_(values)
        self._poses_are_new = True
