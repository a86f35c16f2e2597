"""One phase of training: its state, and its step."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from splatar.avatar.correctives import KeyPoses
from splatar.avatar.field import DirectField
from splatar.avatar.layout import X, lay_out_splats
from splatar.avatar.model import Avatar
from splatar.avatar.rows import COLOR
from splatar.body.model import BodyModel
from splatar.body.parts import body_parts, by_part
from splatar.fit.evidence import Evidence
from splatar.fit.freedom import Freedom
from splatar.fit.identity import joint_offset_modes
from splatar.fit.registration import calibrated
from splatar.formats.motion import Pose
from splatar.formats.skeleton import JOINT_COUNT
from splatar.geometry.meshes import adjacency, row_normalized
from splatar.settings.sections import AvatarSettings, TrainSettings
from splatar.train.alignment import align
from splatar.train.first_colors import first_colors
from splatar.train.image_loss import image_loss
from splatar.train.regularizers import MeshPenalty, mesh_channels, splat_reach, splat_smoothing
from splatar.train.sightings import Sighting, squareness, stillness
from splatar.train.splat_adam import SplatAdam
from splatar.train.targets import Target

_COLOR_VIEWS = 40
_REFINED_SHAPES = slice(1, 8)  # the first is the person's size, which is given
_ORDINARY_DETAIL = X("OD", 0.006)  # the contrast that gets `avatar.spacing`
_FINEST, _COARSEST = X("FINE", 0.7), X("COARSE", 2.0)  # factors on the spacing
_FINAL_RATE = X("FR", 0.1)
_EXPOSURE_RATE = X("ER", 0.002)


@dataclass(frozen=True)
class Course:
    """What all phases share."""

    evidence: Evidence
    targets: list[Target]  # at full size, one for each row of the evidence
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
    turn = int(X("CS", 0.3) * train.steps)
    count = train.alignments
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
        self.stillness = stillness(body, course.evidence, poses)
        sightings = [Sighting.of(body, poses[row], target.shrunk(phase.shrink)) for row, target in enumerate(course.targets)]
        self.targets = [sighting.target for sighting in sightings]
        self.areas = [max(int(np.count_nonzero(target.pixels[..., 3])), 1) for target in self.targets]
        clarity = torch.stack([sighting.clarity for sighting in sightings])
        trust = clarity.topk(min(3, len(clarity)), dim=0).values.mean(0)
        self.filmed = trust > 0.1

        pixel = _metres_per_pixel(sightings, self.filmed)
        detail = sum(sighting.detail * sighting.clarity for sighting in sightings) / clarity.sum(0).clamp(min=0.5)
        spacing = course.avatar.spacing * pixel * _coarseness(body, detail)
        layout = lay_out_splats(body, spacing, course.avatar.max_splats // phase.shrink**2)
        some = range(0, len(sightings), -(-len(sightings) // _COLOR_VIEWS))
        totals = sum(sightings[row].colors(layout.binding, (clarity[row] * self.stillness[row]) ** 2) for row in some)
        layout.rows[:, COLOR] = first_colors(body, layout.binding, totals, trust)

        mobility = by_part(body, 1, {"hands": 0.2, "lids": 0.1, "ears": 0.3, "lips": 0.3, "interior": 0})
        units = mesh_channels(pixel * X("UO", 0.1) * mobility, X("USH", 0.003) * trust * mobility)
        self.field = field = DirectField(body, layout, KeyPoses.of(poses), _shape_modes(body), units)
        self.penalty = MeshPenalty(body)
        self.splat_adam = SplatAdam(layout, splat_smoothing(body), splat_reach(body, trust))
        self.rates = {field.shape: X("RS", 0.01), field.overall: 0.3, field.patches: X("RP", 1.0), field.vertices: X("RV", 0.7), field.correctives: X("RC", 1.0)}
        self.adam = torch.optim.Adam([{"params": [p]} for p in self.rates], betas=(0.9, 0.99), eps=1e-3, fused=True)
        for name, values in vars(poses).items():
            self.register_buffer(name, values.clone())
        self.register_buffer("exposures", torch.zeros(len(poses), 3))

    @property
    def poses(self) -> Pose:
        return Pose(self.rotations, self.translation, self.expression)

    def avatar(self) -> Avatar:
        return self.field.avatar(self.filmed)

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

        rate = _FINAL_RATE ** max(0.0, (done / length - 0.4) / 0.6)
        for group, first_rate in zip(self.adam.param_groups, self.rates.values(), strict=True):
            group["lr"] = rate * first_rate
        self.adam.step()
        self.adam.zero_grad()
        self.splat_adam.step(self.field.rows, chosen, rows.grad, squareness(facing) * self.stillness[row], rate)
        # The avatar keeps the video's mean exposure.
        self.exposures[row] -= (_EXPOSURE_RATE * 500 * exposure.grad / area).clamp(-0.03, 0.03)
        self.exposures -= self.exposures.mean(0)
        return loss / area

    @torch.no_grad()
    def _align(self) -> None:
        avatar, evidence = self.avatar(), self.course.evidence
        targets = dict(zip(evidence.views.tolist(), self.targets, strict=True))
        figure = calibrated(avatar.body, evidence, self.poses)
        freedom = self.course.freedom.learnt_from(self.poses, evidence.times) if X('LF',0) else self.course.freedom
        for name, values in vars(align(avatar, figure, evidence, targets.__getitem__, self.poses, freedom, [1])).items():
            getattr(self, name).copy_(values)


def _metres_per_pixel(sightings: list[Sighting], filmed: Tensor) -> float:
    """At the person, in the nearer views."""
    cameras = [sighting.target.camera for sighting in sightings]
    centres = [sighting.posed[filmed if filmed.any() else slice(None)].mean(0) for sighting in sightings]
    sizes = [(centre - camera.position).norm() / camera.K[0, 0] for centre, camera in zip(centres, cameras, strict=True)]
    return float(torch.stack(sizes).quantile(0.25))


def _coarseness(body: BodyModel, detail: Tensor) -> Tensor:
    """(V,) factors on the splats' spacing: fine where the frames show detail, and on face and hands."""
    neighbours = row_normalized(adjacency(body.faces.numpy(), len(detail)))
    detail = torch.maximum(detail, torch.from_numpy(neighbours @ detail.numpy()).float())
    factors = (_ORDINARY_DETAIL / detail.clamp(min=1e-6)).sqrt().clamp(_FINEST, _COARSEST)
    parts = body_parts(body)
    return torch.where(parts["face"] | parts["hands"] | parts["eyes"] | parts["teeth"], factors.clamp(max=1), factors)


def _shape_modes(body: BodyModel) -> tuple[Tensor, Tensor]:
    """The leading shapes, then the joint offsets, which here move only the pivots and leave the surface to the field."""
    pivots = F.pad(joint_offset_modes(), (0, 0, 0, len(body.joints) - JOINT_COUNT))
    return 0.1 * body.shape_basis[_REFINED_SHAPES], torch.cat([0.1 * body.joint_shape_basis[_REFINED_SHAPES], pivots])
