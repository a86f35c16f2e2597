"""One training run: its state, and its step."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn

from splatar.avatar.field import DirectField
from splatar.avatar.layout import X, lay_out_splats
from splatar.avatar.model import Avatar
from splatar.avatar.rows import COLOR
from splatar.body.model import BodyModel
from splatar.fit.evidence import Evidence
from splatar.fit.freedom import Freedom
from splatar.fit.identity import joint_offset_effects, joint_offset_modes
from splatar.fit.outline import interior
from splatar.fit.registration import calibrated
from splatar.formats.motion import Pose
from splatar.geometry.meshes import adjacency
from splatar.settings.sections import AvatarSettings, TrainSettings
from splatar.train.alignment import align
from splatar.train.first_colors import first_colors, visibility
from splatar.train.image_loss import image_loss
from splatar.train.regularizers import MeshPenalty, mesh_channels, splat_smoothing
from splatar.train.splat_adam import SplatAdam
from splatar.train.targets import Target

_COLOR_VIEWS = 32
_REFINED_SHAPES = 8
_FINE_PARTS, _UNSEEN_PARTS = X("FINE", 0.7), 3.0  # the spacing of splats on face and hands, and where nothing was seen
_COARSE_SHARE = X("CS", 0.25)  # of the steps, at half size
_ALIGNMENTS = np.linspace(0.04, 0.85, int(X("NA", 10)))  # shares of the steps after which all poses are aligned
_FINAL_RATE = X("FR", 0.1)


class Trainer(nn.Module):
    """All that changes is in `state_dict`, and each step depends only on that and on its own number."""

    rotations: Tensor
    translation: Tensor
    expression: Tensor
    losses: Tensor  # (steps,) for each pixel of the person

    def __init__(
        self,
        body: BodyModel,
        evidence: Evidence,
        targets: dict[int, Target],
        poses: Pose,
        freedom: Freedom,
        avatar: AvatarSettings,
        train: TrainSettings,
    ) -> None:
        super().__init__()
        self.evidence, self.targets, self.freedom, self.settings = evidence, targets, freedom, train
        self.views = evidence.views.tolist()
        rows = np.unique(np.linspace(0, len(poses) - 1, _COLOR_VIEWS).round().astype(int)).tolist()
        sights = [(targets[self.views[row]], *visibility(body, poses[row], targets[self.views[row]])) for row in rows]
        seen = torch.stack([sight[2] for sight in sights]).amax(0)
        self.filmed = seen > 0.1
        centres = torch.stack([posed[self.filmed].mean(0, keepdim=True) for _, posed, _ in sights])
        some = evidence.select(torch.tensor(rows))
        pixel = float(some.metres_per_pixel(some.cameras.to_camera(centres)).median())

        layout = lay_out_splats(body, avatar.spacing * pixel * self._coarseness(body), avatar.max_splats)
        layout.rows[:, COLOR] = first_colors(body, layout.binding, sights).clamp(0, 1)
        units = mesh_channels(pixel * X("UO", 0.1), X("UT", 0.003), X("USH", 0.003)).expand(len(seen), -1)
        self.field = DirectField(body, layout, _shape_modes(body), units)
        self.penalty = MeshPenalty(body)
        self.splat_adam = SplatAdam(layout, splat_smoothing(body, layout.binding))
        self.rates = {self.field.shape: X("RS", 0.01), self.field.patches: 1.0, self.field.vertices: X("RV", 0.7)}
        self.adam = torch.optim.Adam([{"params": [p]} for p in self.rates], betas=(0.9, 0.99), eps=1e-3, fused=True)
        for name, values in vars(poses).items():
            self.register_buffer(name, values.clone())
        self.register_buffer("losses", torch.zeros(train.steps))

    @property
    def poses(self) -> Pose:
        return Pose(self.rotations, self.translation, self.expression)

    def avatar(self) -> Avatar:
        return self.field.avatar(self.filmed)

    def step(self, number: int) -> None:
        steps, seed = self.settings.steps, self.settings.seed
        shrink = 2 if number < _COARSE_SHARE * steps else 1
        if self.settings.refine_poses and number in (_ALIGNMENTS * steps).astype(int) and number > 0:
            self._align(shrink)
        epoch, turn = divmod(number, len(self.views))
        row = int(np.random.default_rng([seed, 0, epoch]).permutation(len(self.views))[turn])
        background = np.random.default_rng([seed, 1, number]).random(3, np.float32)
        target = self.targets[self.views[row]].shrunk(shrink)
        area = max(self._area(row), 1)

        values = self.field.mesh_values()
        splats, chosen, rows = self.field.splats(values, self.poses[row], target.camera)
        image, alpha = splats.draw(target.camera)
        loss, d_image, d_alpha = image_loss(image, alpha, target.pixels, background)
        d_values = self.penalty.gradient(values.detach()).mul_(area / shrink**2)
        torch.autograd.backward([image, alpha, values], [d_image, d_alpha, d_values])
        self.losses[number] = loss * shrink**2 / area

        rate = _FINAL_RATE ** max(0.0, (number / steps - 0.4) / 0.6)
        for group, first_rate in zip(self.adam.param_groups, self.rates.values(), strict=True):
            group["lr"] = rate * first_rate
        self.adam.step()
        self.adam.zero_grad()
        assert rows.grad is not None
        self.splat_adam.step(self.field.rows, chosen, rows.grad, rate)

    @lru_cache(None)
    def _area(self, row: int) -> int:
        return int(np.count_nonzero(self.targets[self.views[row]].pixels[..., 3]))

    @torch.no_grad()
    def _align(self, shrink: int) -> None:
        avatar = self.avatar()
        figure = calibrated(avatar.body, self.evidence, self.poses)
        poses = align(avatar, figure, self.evidence, self.targets, self.poses, self.freedom, [shrink])
        for name, values in vars(poses).items():
            getattr(self, name).copy_(values)

    def _coarseness(self, body: BodyModel) -> Tensor:
        """(V,) factors on the splats' spacing."""
        near = self.filmed.float().numpy()
        graph = adjacency(body.faces.numpy(), len(near))
        near = torch.from_numpy(graph @ (graph @ near) > 0) | interior(body)
        fine = body.regions["face"] | body.regions["left_hand"] | body.regions["right_hand"] | body.regions["eyes"]
        return torch.where(near, torch.where(fine, _FINE_PARTS, 1.0), _UNSEEN_PARTS)


def _shape_modes(body: BodyModel) -> tuple[Tensor, Tensor]:
    """The leading shapes, and the joint offsets, which here move the pivots and leave the surface to the field."""
    shapes = 0.1 * body.shape_basis[1:_REFINED_SHAPES], 0.1 * body.joint_shape_basis[1:_REFINED_SHAPES]
    pivots = torch.nn.functional.pad(joint_offset_modes(), (0, 0, 0, len(body.joints) - 55))
    return shapes[0], torch.cat([shapes[1], pivots])
