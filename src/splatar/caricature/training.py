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
from splatar.avatar.rows import AXES, OFFSET, WIDTH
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
_FIRST_RATE, _LAST_RATE = 0.4, 0.05  # of the rates that the avatar was trained with


@dataclass(frozen=True)
class Lesson:
    """One frame, cropped to the head."""

    pose: Pose
    real: Target
    warped: Target

    @staticmethod
    def of(warper: Warper, target: Target, pose: Pose) -> "Lesson | None":
        real = warper.head_crop(target, pose)
        return real and Lesson(pose, real, warper.warped(real, pose))


def hair(avatar: Avatar) -> Tensor:
    """(N,) the scalp's splats, and those that stand off the head."""
    return avatar.body.regions["scalp"][avatar.binding.corners[:, 0]] | (
        avatar.rows[:, OFFSET].norm(dim=1) > _STANDING_OFF
    )


def train_caricature(
    warper: Warper, lessons: list[Lesson], settings: CaricatureSettings, device: torch.device
) -> Avatar:
    """The warper's avatar, with the splats of its head and neck retrained. Mesh, poses and all other splats stay."""
    whole = warper.avatar
    kept = _in_view(whole, lessons)[whole.binding.corners[:, 0]]
    binding = Binding(whole.binding.corners[kept], whole.binding.barycentric[kept])
    avatar = replace(whole, binding=binding, rows=whole.rows[kept], networks=None)
    on_head = warper.head[binding.corners[:, 0]]
    learning = torch.stack([on_head, on_head & ~(hair(avatar) & settings.freeze_hair)]).to(device)
    reach = splat_reach(avatar.body, avatar.filmed.float())
    avatar, lessons = to_device((avatar, lessons), device)
    sizes = (avatar.rows[:, AXES].square().sum(1) / 2).sqrt()
    layout = SplatLayout(avatar.binding, avatar.rows.clone(), sizes, sparse.eye_array(len(sizes), format="csr"))
    adam, clarity = SplatAdam(layout, torch.zeros(len(reach), WIDTH), reach), sizes.new_ones(len(reach))
    gains = [_gain(avatar, lesson) for lesson in lessons]

    random = np.random.default_rng(0)
    backgrounds = torch.from_numpy(random.random((settings.steps, 3), np.float32)).to(device)
    rates = torch.from_numpy(np.geomspace(_FIRST_RATE, _LAST_RATE, settings.steps, dtype=np.float32)).to(device)
    rows = avatar.rows.requires_grad_()
    for step in tqdm(range(settings.steps), desc="Caricature", unit="step"):
        row, is_warped = random.integers(len(lessons)), random.random() < settings.warped_share
        target = lessons[row].warped if is_warped else lessons[row].real
        splats, chosen = avatar.splats(lessons[row].pose, target.camera, {CARICATURE: float(is_warped)})
        image, alpha = splats._replace(colors=splats.colors * gains[row]).draw(target.camera)
        _, *pulls = image_loss(image, alpha, target.completed_by(image, alpha), backgrounds[step])
        (gradient,) = torch.autograd.grad([image, alpha], rows, pulls)
        gradient = gradient.index_select(0, chosen) * learning[int(is_warped)][chosen, None]
        adam.step(rows.detach(), chosen, gradient, clarity, rates[step])
    return replace(whole, rows=whole.rows.index_put((kept,), rows.detach().cpu()))


def _in_view(avatar: Avatar, lessons: list[Lesson]) -> Tensor:
    """(V,) the vertices in or near any lesson's crop."""
    seen = avatar.body.regions["head"].clone()
    for lesson in lessons:
        camera = lesson.real.camera
        shares = camera.project(avatar.posed_mesh(lesson.pose)) / torch.tensor([camera.width, camera.height])
        seen |= ((shares - 0.5).abs() < 0.7).all(1)
    return seen


@torch.no_grad()
def _gain(avatar: Avatar, lesson: Lesson) -> Tensor:
    """(3,) the frame's exposure, relative to the avatar's."""
    image, alpha = avatar.render(lesson.pose, lesson.real.camera)
    photo = lesson.real.pixels / 255
    both = (alpha[..., None] > 0.99) & (photo[..., 3:] > 0.99)
    return ((photo[..., :3] * both).sum((0, 1)) + 1) / ((image * both).sum((0, 1)) + 1)
