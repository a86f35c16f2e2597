"""Training from start to finish, through its phases and past any interruption."""

import math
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
from splatar.train.checkpoint import Progress
from splatar.train.trainer import Course, Trainer, plan_phases

CHECKPOINT_SECONDS = 20


def run_training(
    course: Course, body: BodyModel, poses: Pose, key: str, checkpoint: Path
) -> tuple[Avatar, Pose, Tensor]:
    """The avatar, the aligned poses, and each step's loss."""
    steps = course.train.steps
    progress = Progress(key, 0, torch.zeros(steps), body.template, body.joints, poses).resumed(checkpoint)
    saved = time.monotonic()
    with tqdm(initial=progress.step, total=steps, desc="Training", unit="step", smoothing=0.002) as bar:
        for phase in plan_phases(course.train):
            if progress.step >= phase.steps.stop:
                continue
            start = replace(body, template=progress.template, joints=progress.joints)
            trainer = Trainer(course, phase, start, progress.poses)
            progress.restore(trainer)
            for step in range(progress.step, phase.steps.stop):
                if time.monotonic() - saved >= CHECKPOINT_SECONDS:
                    progress.save(trainer, step, checkpoint)
                    saved = time.monotonic()
                progress.losses[step] = loss = trainer.step(step)
                if not math.isfinite(loss):
                    raise SplatarError(f"Training broke down at step {step}, where its loss was no longer a number.")
                bar.update()
            avatar = trainer.avatar()
            progress = Progress(
                key, phase.steps.stop, progress.losses, avatar.body.template, avatar.body.joints, trainer.poses
            )
            del trainer  # before the next phase takes its memory
    return avatar, progress.poses, progress.losses
