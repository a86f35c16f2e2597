"""Training from start to finish, through its phases and past any interruption."""

import sys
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
_MOST_UNDONE_IN_A_ROW, _MOST_UNDONE_SHARE = 10, 0.03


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
    title = f"Training on {course.device.type}"
    with tqdm(initial=progress.step, total=steps, desc=title, unit="step", smoothing=0.002) as bar:
        for phase in phases:
            if progress.step >= phase.steps.stop:
                continue
            run = _PhaseRun(course, phase, body, backdrop, progress)
            run.finish(checkpoint, bar)
            if backdrop and phase in phases[-2:-1]:
                backdrop.sharpen(run.trainer.avatar(), run.trainer.poses)
            avatar, poses = to_device((run.trainer.avatar(), run.trainer.poses), "cpu")
            start = avatar.body.template, avatar.body.joints, poses, avatar.correctives
            progress = Progress(key, phase.steps.stop, run.losses.cpu(), *start, undone=run.sound.undone)
            del run  # before the next phase takes its memory
    if progress.undone:
        count, first = len(progress.undone), progress.undone[0]
        print(f"Warning: training left out {count} of its steps, from step {first}, which gave NaN.", file=sys.stderr)
    return avatar, progress.poses, progress.losses


class _PhaseRun:
    """A step that leaves a NaN anywhere is taken back and left out.

    Looking waits for the GPU, so it is done only before each checkpoint. After a NaN, the steps since the last look are
    taken again, with a look after each. The result therefore does not depend on when the looks, or kills, came.
    """

    def __init__(
        self, course: Course, phase: Phase, body: BodyModel, backdrop: Backdrop | None, progress: Progress
    ) -> None:
        self.course, self.phase, self.backdrop = course, phase, backdrop
        self.body = replace(body, template=progress.template, joints=progress.joints)
        self.sound = progress  # the last state that was seen to be finite
        self._go_back()
        if not progress.state:
            self._keep(progress.step)

    def finish(self, checkpoint: Path, bar: tqdm) -> None:
        step, saved, wary_until = self.sound.step, time.monotonic(), 0
        while step < self.phase.steps.stop:
            whole = self._step(step)
            step += 1
            due, last = time.monotonic() - saved >= CHECKPOINT_SECONDS, step == self.phase.steps.stop
            if not whole or ((due or last or step <= wary_until) and not self._is_finite()):
                if step == self.sound.step + 1:
                    self._leave_out(step - 1)
                else:
                    wary_until = step
                self._go_back()
                step = self.sound.step
            elif not last and (due or step <= wary_until):
                self._keep(step)
                if due:
                    self.sound.save(checkpoint)
                    saved = time.monotonic()
            bar.update(max(0, step - bar.n))

    def _step(self, number: int) -> bool:
        """False if it tripped over a NaN."""
        try:
            self.losses[number] = self.trainer.step(number)
            if self.backdrop:
                self.backdrop.advance((number + 1) / self.course.train.steps)
        except (RuntimeError, ValueError):  # from solvers, for the most part
            if self._is_finite():
                raise
            return False
        return True

    def _states(self) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        return self.trainer.state_dict(), self.backdrop.state() if self.backdrop else {}

    def _is_finite(self) -> bool:
        tensors = [self.losses, *(values for state in self._states() for values in state.values())]
        return all(values.sum().isfinite() for values in tensors if values.is_floating_point())

    def _keep(self, step: int) -> None:
        state, backdrop = map(_copied, self._states())
        losses = self.losses.to("cpu", copy=True)
        self.sound = replace(self.sound, step=step, losses=losses, state=state, backdrop=backdrop)

    def _leave_out(self, step: int) -> None:
        sound, undone = self.sound, (*self.sound.undone, step)
        in_a_row = undone[-_MOST_UNDONE_IN_A_ROW:] == tuple(range(step + 1 - _MOST_UNDONE_IN_A_ROW, step + 1))
        if in_a_row or len(undone) > _MOST_UNDONE_IN_A_ROW + _MOST_UNDONE_SHARE * self.course.train.steps:
            raise SplatarError(
                f"Training broke down: {len(undone)} steps from step {undone[0]} on gave NaN; try another train.seed."
            )
        sound.losses[step] = sound.losses[step - 1]  # no gap in the curve
        # The background's steps that went with it are left out too.
        backdrop = sound.backdrop | {"done": torch.tensor(self.backdrop.done)} if self.backdrop else {}
        self.sound = replace(sound, step=step + 1, undone=undone, backdrop=backdrop)

    def _go_back(self) -> None:
        """To the sound state, with a new trainer: the old one may hold NaN in what it derived from its state."""
        vars(self).pop("trainer", None)
        course, sound = self.course, self.sound
        if self.backdrop:
            if sound.backdrop:
                self.backdrop.restore(_copied(sound.backdrop))
            course = replace(course, targets=self.backdrop.person_targets(course.targets))
        for addon in course.addons:
            addon.zero_grad()
        self.trainer = Trainer(course, self.phase, self.body, sound.poses, sound.correctives)
        if sound.state:
            self.trainer.load_state_dict(sound.state)
        self.losses = sound.losses.to(course.device, copy=True)


def _copied(state: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: values.detach().to("cpu", copy=True) for name, values in state.items()}
