"""What plugs into a training step: the field that is learnt, and further losses with state of their own.

Both are modules, and all that they change must be in their `state_dict`, which checkpoints hold.
"""

from dataclasses import dataclass, field

from torch import Tensor, nn

from splatar.avatar.model import Avatar
from splatar.body.model import BodyModel
from splatar.formats.motion import Pose
from splatar.train.sightings import Survey
from splatar.train.targets import Target

# A tensor of the step, and the loss's gradient by it. A scalar that is itself a loss has None.
Pull = tuple[Tensor, Tensor | None]


@dataclass(frozen=True)
class Switches:
    """What the ablations turn off."""

    laplacian: float = 1.0  # the factor on every Laplacian penalty
    joint_offsets: bool = True
    pose_conditioning: bool = True


@dataclass(frozen=True)
class Turn:
    """What a step is given. Its image loss is a sum over pixels, so a mean is weighed by `area`."""

    row: int  # of the training views
    target: Target
    area: int  # the person's pixels
    pose: Pose
    exposure: Tensor  # (3,) the logarithm of this view's gain on red, green and blue; it collects a gradient
    background: Tensor  # (3,) the random colour behind render and target
    rate: Tensor  # () the factor on learning rates, which falls from 1 in each phase


@dataclass(frozen=True)
class Drawing:
    # Images over black, with their alphas. Each gets the image loss; the last is the avatar as it will be shown.
    renders: list[tuple[Tensor, Tensor]]
    posed: Tensor  # (V, 3) the base mesh, world metres
    penalties: list[Pull] = field(default_factory=list)


class Part(nn.Module):
    # Whether a step's calls for one view always launch the same work on tensors that stay in place, never wait for the
    # device, and keep no tensor of the step. If all parts say so, a GPU records each view's step once and replays it;
    # only `prepare` runs anew.
    replayable = False

    def prepare(self, number: int) -> None:
        """Before step `number` of the whole run."""

    def update(self, turn: Turn) -> None:
        """After the backward pass: use the gradients, and clear them."""


class Learner(Part):
    """A field with its regularisers and optimisers. Each phase starts a new one."""

    def set_poses(self, poses: Pose) -> None:
        """All training views' poses, before the first step and whenever they have changed."""

    def draw(self, turn: Turn) -> Drawing:
        raise NotImplementedError

    def avatar(self, filmed: Tensor) -> Avatar:
        raise NotImplementedError


class Addon(Part):
    """A further loss. It lasts through all phases."""

    def begin(self, body: BodyModel, survey: Survey, shrink: int) -> None:
        """At the start of a phase, before a checkpoint is loaded. The survey's targets are `shrink` times smaller."""

    def losses(self, turn: Turn, drawing: Drawing) -> list[Pull]:
        return []
