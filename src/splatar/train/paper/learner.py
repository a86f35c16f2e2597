"""A training step of the paper's field: both renders, the regularisers, the warm-up and the schedule."""

import math

import torch
from torch import Tensor

from splatar.avatar.formulas import BACK_FACE
from splatar.avatar.model import Avatar
from splatar.avatar.paper.animation import Assets
from splatar.avatar.paper.field import PaperField
from splatar.avatar.paper.mesh import PaperMesh
from splatar.body.model import BodyModel
from splatar.formats.motion import Pose
from splatar.geometry.cameras import Camera
from splatar.geometry.meshes import vertex_normals
from splatar.render import rasterize
from splatar.settings.paper import FieldSettings
from splatar.settings.sections import AvatarSettings, TrainSettings
from splatar.train.adam import Adam
from splatar.train.paper.regularizers import Regularizers, Values
from splatar.train.parts import Drawing, Learner, Switches, Turn
from splatar.train.sightings import Survey

WARM_UP_STEPS = 100
_WARM_UP_SCALE = 0.001  # metres
_RATE, _DROPS = 1e-3, (0.75, 0.9)  # it falls tenfold at each of these shares of the steps


def rate_factor(number: int, steps: int) -> float:
    return 0.1 ** sum(number >= share * steps for share in _DROPS)


class PaperLearner(Learner):
    def __init__(
        self,
        body: BodyModel,
        poses: Pose,
        survey: Survey,
        shrink: int,
        avatar: AvatarSettings,
        switches: Switches,
        *,
        model: BodyModel,  # of the mean shape
        field: FieldSettings,
        train: TrainSettings,
    ) -> None:
        super().__init__()
        mesh, self.steps, self.number = PaperMesh.of(body, model, field.subdivisions), train.steps, 0
        self.field = PaperField(body, mesh, train.seed, switches.pose_conditioning, survey.device)
        self.field.joint_offsets.requires_grad_(switches.joint_offsets)
        self.regularizers = Regularizers(body, mesh, field.subdivisions, switches.laplacian, survey.device)
        self.adam = Adam([([one for one in self.field.parameters() if one.numel()], _RATE)], (0.9, 0.999), 1e-15)

    def prepare(self, number: int) -> None:
        self.number = number

    def draw(self, turn: Turn) -> Drawing:
        canonical, camera = self.field.canonical(), turn.target.camera
        animation = self.field.animation(canonical, turn.pose)
        values = Values([canonical.offsets], [animation.static(canonical.assets)], self.field.joint_offsets)
        if conditioning := self.field.conditioning(canonical.features):
            conditioned, moves = animation.conditioned(canonical.assets, conditioning)
            values.assets.append(conditioned)
            values.offsets.append(moves)
        # The paper's image loss is a mean over the crop, and ours a sum.
        penalty = camera.width * camera.height * torch.stack([*self.regularizers.terms(values).values()]).sum()
        posed = values.assets[-1].means[: len(canonical.body.template)]
        static, *others = values.assets
        renders = [self._render(static, self._facing(static.means.detach(), camera), camera)]
        renders += [self._render(assets, torch.ones_like(assets.log_scales), camera) for assets in others]
        return Drawing(renders, posed, [(penalty, None)])

    def update(self, turn: Turn) -> None:
        self.adam.step(torch.full_like(turn.rate, rate_factor(self.number, self.steps)))

    def avatar(self, filmed: Tensor) -> Avatar:
        return self.field.avatar(filmed)

    def _facing(self, means: Tensor, camera: Camera) -> Tensor:
        """(N,) 1 or 0. Without conditioning an avatar leaves its far side out, so that must not fill the gaps here."""
        base = means[: len(self.field.body.template)]
        cosines = torch.cosine_similarity(vertex_normals(base, self.field.body.faces), camera.position - base)
        return (self.field.refine(cosines[:, None])[:, 0] > BACK_FACE).float()

    def _render(self, assets: Assets, opacities: Tensor, camera: Camera) -> tuple[Tensor, Tensor]:
        warming = self.number < WARM_UP_STEPS
        scales = (assets.log_scales.clamp(max=math.log(_WARM_UP_SCALE)) if warming else assets.log_scales).exp()
        view = camera.viewmat, camera.K, camera.width, camera.height
        return rasterize(assets.means, None, scales, opacities, assets.colors, *view, antialias=True)
