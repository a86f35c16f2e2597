"""The poses in which held-out views are drawn. The avatar itself never changes."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from splatar.avatar.model import Avatar
from splatar.capture.footage import Footage
from splatar.fit.evidence import Evidence
from splatar.fit.figure import Figure
from splatar.fit.following import near_gaps
from splatar.fit.freedom import Freedom
from splatar.fit.registration import calibrated, shown_freedom
from splatar.formats.motion import Pose
from splatar.formats.tensors import to_device
from splatar.train.alignment import align
from splatar.train.targets import Target

# Masks and landmarks err alike for many frames, so they deserve less say against smoothness than noise would.
_STEADINESS = 5.0
_ANCHORING = 10.0


@dataclass(frozen=True)
class HeldOut:
    avatar: Avatar
    footage: Footage
    evidence: Evidence  # of all T views
    known: Tensor  # (T,) not held out
    poses: Pose  # aligned to the pictures where known
    figure: Figure
    freedom: Freedom

    @staticmethod
    def of(avatar: Avatar, footage: Footage, evidence: Evidence, poses: Pose) -> "HeldOut":
        known = torch.tensor([not view.held_out for view in footage.capture.views])
        seen, body = evidence.select(known), to_device(avatar.body, "cpu")
        figure, freedom = calibrated(body, seen, poses[known]), shown_freedom(body, seen, face=True)
        return HeldOut(avatar, footage, evidence, known, poses, figure, freedom)

    def strict(self, steps: int) -> Pose:
        """All T poses, the held-out ones fitted to landmarks and masks only, and expected to move as the rest do."""
        habits = self.freedom.learnt_from(self.poses[self.known], self.evidence.times[self.known])
        habits = replace(habits, agility=habits.agility / _STEADINESS)
        near = near_gaps(self.known)
        seen, pinned = self.evidence.select(near), self.known[near]
        shrinks = [2] * (steps // 2) + [1] * (steps - steps // 2)
        poses = align(
            self.avatar, self.figure, seen, self._target, self.poses[near], habits, shrinks, pinned, colors=False
        )
        return self.poses.replaced(near, poses)

    def fitted(self, view: int, start: Pose, steps: int) -> Pose:
        """One view's pose, aligned to its picture."""
        shrinks = [4 if share < 0.1 else 2 if share < 0.35 else 1 for share in np.arange(steps) / steps]
        seen, target = self.evidence.select(slice(view, view + 1)), self._target(view)
        # One picture leaves depths open, so they stay near the start's.
        freedom = replace(self.freedom, rest=self.freedom.read(start), precision=_ANCHORING * self.freedom.precision)
        return align(self.avatar, self.figure, seen, lambda _: target, start[None], freedom, shrinks)[0]

    def _target(self, view: int) -> Target:
        return Target.cut_out(self.footage, view, self.evidence.cameras[view])
