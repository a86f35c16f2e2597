"""One set of splats learns from real frames as the person, and from warped frames as the caricature.

Real steps move the splats' rows. Warped steps move the retouch, which is added to the rows by the strength, so they
cost the person nothing. Without a retouch they move the rows too, as in the paper.
"""

from dataclasses import replace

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
# First and last, as shares of the avatar's own rates. Rows that see only real frames are nearly right already.
_SHARED_RATES, _NATURAL_RATES, _RETOUCH_RATES = (0.3, 0.03), (0.03, 0.01), (0.8, 0.03)


def hair(avatar: Avatar) -> Tensor:
    """(N,) the scalp's splats, and those that stand off the head."""
    body, nearest = avatar.body, avatar.binding.corners[:, 0]
    heights = (avatar.rows[:, OFFSET] * vertex_normals(body.template, body.faces)[nearest]).sum(1)
    return body.regions["scalp"][nearest] | (heights > _STANDING_OFF)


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
    exposures = [_exposure(easel, index, start, real) for index, (real, _) in enumerate(targets)]

    def full_strength() -> Tensor:
        return (natural.rows - start).add_(exaggerated.rows) if settings.retouch else natural.rows

    random = np.random.default_rng(0)
    backgrounds = torch.from_numpy(random.random((steps, 3), np.float32)).to(device)
    for step in tqdm(range(steps), desc="Caricature", unit="step"):
        strength, index = int(random.random() < settings.warped_share), int(random.integers(len(lessons)))
        target, learner = targets[index][strength], (natural, exaggerated)[strength]
        (splats, chosen, collector), clarity = easel.sketch(
            index, strength, full_strength() if strength else natural.rows
        )
        image, alpha = splats.draw(target.camera)
        image = image * exposures[index]
        _, *pulls = image_loss(image, alpha, target.completed_by(image, alpha), backgrounds[step])
        (gradient,) = torch.autograd.grad([image, alpha], collector, pulls)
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
def _exposure(easel: Easel, lesson: int, rows: Tensor, real: Target) -> Tensor:
    """(3,) the frame's brightness over the avatar's, which training must not take for a fault of the splats."""
    photo, (image, alpha) = real.pixels / 255, easel.sketch(lesson, 0, rows).shown.splats.draw(real.camera)
    both = (alpha[..., None] > 0.99) & (photo[..., 3:] > 0.99)
    return ((photo[..., :3] * both).sum((0, 1)) + 1) / ((image * both).sum((0, 1)) + 1)
