"""One set of splats learns from real frames as the person, and from warped frames as the caricature.

Real steps move the splats' rows. Warped steps move the retouch, which is added to the rows by the strength, so they
cost the person nothing. Without a retouch they move the rows too, as in the paper.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from tqdm import tqdm

from splatar.avatar.layout import SplatLayout
from splatar.avatar.model import Avatar
from splatar.avatar.rows import AXES, COLOR, OFFSET, OPACITY
from splatar.caricature.easels import DirectEasel, Easel, PaperEasel
from splatar.caricature.lessons import Lesson
from splatar.caricature.warp import Warper
from splatar.formats.tensors import to_device
from splatar.geometry.meshes import vertex_normals
from splatar.settings.caricature import CaricatureSettings
from splatar.train.image_loss import image_loss
from splatar.train.regularizers import splat_reach
from splatar.train.splat_adam import SplatAdam
from splatar.train.targets import Target

_STANDING_OFF = 0.003  # metres outside the mesh: such a splat is hair, or the frame of a pair of glasses
_STAND_IN_TRUST = 0.2
# First and last, as shares of the avatar's own rates. Rows that see only real frames are nearly right already.
_SHARED_RATES, _NATURAL_RATES, _RETOUCH_RATES = (0.3, 0.03), (0.03, 0.01), (0.8, 0.03)


def hair(avatar: Avatar) -> Tensor:
    """(N,) the scalp's splats, and those that stand off the head."""
    body, nearest = avatar.body, avatar.binding.corners[:, 0]
    heights = (avatar.rows[:, OFFSET] * vertex_normals(body.template, body.faces)[nearest]).sum(1)
    return body.regions["scalp"][nearest] | (heights > _STANDING_OFF)


class _Goal(NamedTuple):
    target: Target
    exposure: Tensor  # (3,) the frame's brightness over the avatar's, which is no fault of the splats
    trust: Tensor  # (H, W, 1) each pixel's weight


class _Learner:
    """A copy of the easel's (M, 16) rows, and their optimiser."""

    def __init__(self, avatar: Avatar, easel: Easel, start: Tensor, rates: tuple[float, float], steps: int) -> None:
        sizes = (start[:, AXES].square().sum(1) / 2).sqrt()
        reach = splat_reach(avatar.body, avatar.filmed.float())[easel.vertices]
        layout = SplatLayout(easel.binding, start, sizes, sparse.eye_array(len(sizes), format="csr"))
        self.rows, self.adam = start.clone(), SplatAdam(layout, torch.zeros_like(reach), reach)
        self.rates = torch.from_numpy(np.geomspace(*rates, steps, dtype=np.float32)).to(start.device)


def train_caricature(
    warper: Warper, lessons: list[Lesson], settings: CaricatureSettings, device: torch.device
) -> Avatar:
    """The warper's avatar, with the splats of its head and neck retrained. Mesh, poses and all other splats stay."""
    avatar, steps = warper.avatar, settings.steps
    easel: Easel = (PaperEasel if avatar.networks else DirectEasel)(avatar, lessons, device)
    start, on_head = avatar.rows[easel.kept].to(device), warper.head[avatar.binding.corners[:, 0]]
    learning = torch.stack([on_head, on_head & ~(hair(avatar) & settings.freeze_hair)])[:, easel.kept, None].to(device)
    natural = _Learner(avatar, easel, start, _NATURAL_RATES if settings.retouch else _SHARED_RATES, steps)
    exaggerated = _Learner(avatar, easel, start, _RETOUCH_RATES, steps) if settings.retouch else natural
    targets = to_device([(lesson.real, lesson.warped) for lesson in lessons], device)
    goals = [_goals(easel, index, start, *pair) for index, pair in enumerate(targets)]

    def full_strength() -> Tensor:
        return (natural.rows - start).add_(exaggerated.rows) if settings.retouch else natural.rows

    random = np.random.default_rng(0)
    backgrounds = torch.from_numpy(random.random((steps, 3), np.float32)).to(device)
    for step in tqdm(range(steps), desc="Caricature", unit="step"):
        strength, index = int(random.random() < settings.warped_share), int(random.integers(len(lessons)))
        (target, exposure, trust), learner = goals[index][strength], (natural, exaggerated)[strength]
        (splats, chosen, collector), clarity = easel.sketch(
            index, strength, full_strength() if strength else natural.rows
        )
        image, alpha = splats.draw(target.camera)
        image = image * exposure
        _, d_image, d_alpha = image_loss(image, alpha, target.pixels, backgrounds[step])
        (gradient,) = torch.autograd.grad([image, alpha], collector, [d_image * trust, d_alpha * trust[..., 0]])
        gradient *= learning[strength].index_select(0, chosen)
        learner.adam.step(learner.rows, chosen, gradient, clarity, learner.rates[step])

    rows = avatar.rows.index_put((easel.kept,), natural.rows.cpu())
    if not settings.retouch:
        return replace(avatar, rows=rows)
    changes = exaggerated.rows - start
    for share in OPACITY, COLOR:
        changes[:, share] = changes[:, share].clamp(-natural.rows[:, share], 1 - natural.rows[:, share])
    return replace(avatar, rows=rows, retouch=torch.zeros_like(rows).index_put((easel.kept,), changes.cpu()))


@torch.no_grad()
def _goals(easel: Easel, index: int, rows: Tensor, real: Target, warped: Target) -> tuple[_Goal, _Goal]:
    """For the lesson at strengths 0 and 1.

    Where a warped frame says nothing, the avatar as first deformed stands in for it, lightly. Splats that reach into
    such pixels would otherwise be free to do anything there.
    """
    (image, alpha), deformed = (easel.sketch(index, end, rows).shown.splats.draw(real.camera) for end in (0, 1))
    photo = real.pixels / 255
    both = (alpha[..., None] > 0.99) & (photo[..., 3:] > 0.99)
    exposure = ((photo[..., :3] * both).sum((0, 1)) + 1) / ((image * both).sum((0, 1)) + 1)
    completed = Target(warped.completed_by(deformed[0] * exposure, deformed[1]), warped.camera)
    trust = torch.where(warped.pixels[..., 3:] > 0, 1, _STAND_IN_TRUST)
    return _Goal(real, exposure, trust.new_ones(1, 1, 1)), _Goal(completed, exposure, trust)
