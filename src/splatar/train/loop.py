"""Training from start to finish, through its phases and past any interruption."""

import time
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor
from tqdm import tqdm

from splatar.avatar.model import Avatar
from splatar.body.model import BodyModel
from splatar.errors import SplatarError
from splatar.formats.motion import Pose
from splatar.formats.tensors import to_device
from splatar.train.backdrop import Backdrop
from splatar.train.checkpoint import Progress
from splatar.train.trainer import Course, Phase, Trainer

CHECKPOINT_SECONDS = 20
_CHECK_STEPS = 100  # reading a loss waits for the GPU


def run_training(
    course: Course,
    phases: list[Phase],
    body: BodyModel,
    poses: Pose,
    key: str,
    checkpoint: Path,
    backdrop: Backdrop | None = None,
) -> tuple[Avatar, Pose, Tensor]:
    """The avatar, the aligned poses, and each step's loss, all on the CPU. The `backdrop` is trained in step."""
    steps = course.train.steps
    progress = Progress(key, 0, torch.zeros(steps), body.template, body.joints, poses).resumed(checkpoint)
    if backdrop and progress.backdrop:
        backdrop.restore(progress.backdrop)
    saved = time.monotonic()
    with tqdm(initial=progress.step, total=steps, desc="Training", unit="step", smoothing=0.002) as bar:
        for phase in phases:
            if progress.step >= phase.steps.stop:
                continue
            start = replace(body, template=progress.template, joints=progress.joints)
            if backdrop:
                course = replace(course, targets=backdrop.person_targets(course.targets))
            trainer = Trainer(course, phase, start, progress.poses)
            progress.restore(trainer)
            losses = progress.losses.to(course.device)
            for step in range(progress.step, phase.steps.stop):
                if time.monotonic() - saved >= CHECKPOINT_SECONDS:
                    scene = backdrop.state() if backdrop else {}
                    replace(progress, losses=_checked(losses), backdrop=scene).save(trainer, step, checkpoint)
                    saved = time.monotonic()
                losses[step] = trainer.step(step)
                if backdrop:
                    backdrop.advance((step + 1) / steps)
                if step % _CHECK_STEPS == 0:
                    _checked(losses)
                bar.update()
            if backdrop and phase is not phases[-1]:
                backdrop.sharpen(trainer.avatar(), trainer.poses)
            avatar, poses = to_device((trainer.avatar(), trainer.poses), "cpu")
            progress = Progress(
                key, phase.steps.stop, _checked(losses), avatar.body.template, avatar.body.joints, poses
            )
            del trainer  # before the next phase takes its memory
    return avatar, progress.poses, progress.losses


def _checked(losses: Tensor) -> Tensor:
    losses = losses.cpu()
    if len(broken := (~losses.isfinite()).nonzero()):
        raise SplatarError(f"Training broke down at step {int(broken[0])}, where its loss was no longer a number.")
    return losses
