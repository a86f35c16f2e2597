"""One set of splats learns from real frames as the person, and from warped frames as the caricature."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from tqdm import tqdm

from splatar.avatar.binding import Binding
from splatar.avatar.layout import SplatLayout
from splatar.avatar.model import Avatar
from splatar.avatar.rows import AXES, GAIN, OFFSET
from splatar.caricature.warp import Warper
from splatar.formats.motion import Pose
from splatar.formats.shapes import CARICATURE
from splatar.formats.tensors import to_device
from splatar.settings.caricature import CaricatureSettings
from splatar.train.image_loss import image_loss
from splatar.train.regularizers import splat_reach
from splatar.train.splat_adam import SplatAdam
from splatar.train.targets import Target

_STANDING_OFF = 0.003  # metres from the mesh: such a splat is hair, or the frame of a pair of glasses
_FIRST_RATE, _LAST_RATE = 0.3, 0.03  # of the rates that the avatar was trained with


@dataclass(frozen=True)
class Lesson:
    """One frame, cropped to the head."""

    pose: Pose
    real: Target
    warped: Target

    @staticmethod
    def of(warper: Warper, target: Target, pose: Pose) -> "Lesson | None":
        real = warper.head_crop(target, pose)
        return Lesson(pose, real, warper.warped(real, pose)) if real else None


def hair(avatar: Avatar) -> Tensor:
    """(N,) the scalp's splats, and those that stand off the head."""
    return avatar.body.regions["scalp"][avatar.binding.corners[:, 0]] | (
        avatar.rows[:, OFFSET].norm(dim=1) > _STANDING_OFF
    )


def train_caricature(
    warper: Warper, lessons: list[Lesson], settings: CaricatureSettings, device: torch.device
) -> Avatar:
    """The warper's avatar, with the splats of its head and neck retrained. Mesh, poses and all other splats stay."""
    avatar = warper.avatar
    kept = _in_view(avatar, lessons)[avatar.binding.corners[:, 0]]
    vertices, corners = avatar.binding.corners[kept].unique(return_inverse=True)
    binding, rows = to_device((Binding(corners.int(), avatar.binding.barycentric[kept]), avatar.rows[kept]), device)
    on_head = warper.head[avatar.binding.corners[:, 0]]
    learning = torch.stack([on_head, on_head & ~(hair(avatar) & settings.freeze_hair)])[:, kept, None].to(device)
    sizes, reach = (rows[:, AXES].square().sum(1) / 2).sqrt(), splat_reach(avatar.body, avatar.filmed.float())[vertices]
    layout = SplatLayout(binding, rows.clone(), sizes, sparse.eye_array(len(sizes), format="csr"))
    adam, clarity = SplatAdam(layout, torch.zeros_like(reach), reach), sizes.new_ones(len(reach))
    posed = to_device([_posed_views(avatar, lesson, vertices) for lesson in lessons], device)

    random = np.random.default_rng(0)
    backgrounds = torch.from_numpy(random.random((settings.steps, 3), np.float32)).to(device)
    rates = torch.from_numpy(np.geomspace(_FIRST_RATE, _LAST_RATE, settings.steps, dtype=np.float32)).to(device)
    for step in tqdm(range(settings.steps), desc="Caricature", unit="step"):
        strength = int(random.random() < settings.warped_share)
        carriers, target = posed[random.integers(len(posed))][strength]
        splats, chosen, collector = binding.show(carriers.requires_grad_(), rows)
        image, alpha = splats.draw(target.camera)
        _, *pulls = image_loss(image, alpha, target.completed_by(image, alpha), backgrounds[step])
        (gradient,) = torch.autograd.grad([image, alpha], collector, pulls)
        adam.step(rows, chosen, gradient * learning[strength].index_select(0, chosen), clarity, rates[step])
    return replace(avatar, rows=avatar.rows.index_put((kept,), rows.cpu()))


def _in_view(avatar: Avatar, lessons: list[Lesson]) -> Tensor:
    """(V,) the vertices in or near any lesson's crop."""
    seen = avatar.body.regions["head"].clone()
    for lesson in lessons:
        camera = lesson.real.camera
        shares = camera.project(avatar.posed_mesh(lesson.pose)) / torch.tensor([camera.width, camera.height])
        seen |= ((shares - 0.5).abs() < 0.7).all(1)
    return seen


@torch.no_grad()
def _posed_views(avatar: Avatar, lesson: Lesson, vertices: Tensor) -> list[tuple[Tensor, Target]]:
    """At strengths 0 and 1: the carriers of the (U,) `vertices`, in the frame's own exposure, and the target."""
    camera, photo = lesson.real.camera, lesson.real.pixels / 255
    carriers = [avatar.carriers(lesson.pose, camera, {CARICATURE: strength}) for strength in (0, 1)]
    image, alpha = avatar.binding.show(carriers[0], avatar.rows).splats.draw(camera)
    both = (alpha[..., None] > 0.99) & (photo[..., 3:] > 0.99)
    for one in carriers:
        one[:, GAIN] *= ((photo[..., :3] * both).sum((0, 1)) + 1) / ((image * both).sum((0, 1)) + 1)
    return [(carriers[0][vertices], lesson.real), (carriers[1][vertices], lesson.warped)]
