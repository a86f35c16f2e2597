"""The poses in which held-out views are drawn. The avatar itself never changes."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from splatar.avatar.model import Avatar
from splatar.capture.footage import Footage
from splatar.capture.splits import spread
from splatar.fit.evidence import Evidence
from splatar.fit.figure import Figure
from splatar.fit.following import near_gaps
from splatar.fit.freedom import Freedom
from splatar.fit.registration import calibrated, shown_freedom
from splatar.formats.landmarks import LANDMARK_GROUPS
from splatar.formats.motion import Pose
from splatar.formats.tensors import to_device
from splatar.train.alignment import align, with_agility
from splatar.train.targets import Target

_FURTHER_TIMES = 80  # held-out times that are fitted only to steady the scored ones
# Factors on the landmarks' weights. An outline says nothing of a face, or of a hand in front of the body.
_WITHOUT_COLORS = {"left_hand": 9, "right_hand": 9, "face": 3}
# Factors on the known poses' agility. Masks err alike for many frames, so they deserve little say against smoothness.
_ARM_AGILITY, _OTHER_AGILITY = 2.0, 0.2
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

    def strict(self, views: list[int], steps: int) -> Pose:
        """All T poses, those of `views` fitted to landmarks and masks only, and expected to move as the known do."""
        times = self.evidence.times
        habits = self.freedom.learnt_from(self.poses[self.known], times[self.known])
        habits = with_agility(habits, _ARM_AGILITY, _OTHER_AGILITY)
        unknown = times[~self.known].unique()
        further = unknown[spread(list(range(len(unknown))), _FURTHER_TIMES)]
        wanted = torch.isin(times, torch.cat([times[views], further]))
        near = near_gaps(self.known, self.evidence) & (self.known | wanted)
        seen, pinned = self.evidence.select(near), self.known[near]
        for group, factor in _WITHOUT_COLORS.items():
            seen.confidence[:, LANDMARK_GROUPS[group]] *= factor
        shrinks = [2] * (steps // 2) + [1] * (steps - steps // 2)
        poses = align(
            self.avatar, self.figure, seen, self._target, self.poses[near], habits, shrinks, pinned, colors=False
        )
        return self.poses.replaced(near, poses)

    def fitted(self, view: int, start: Pose, steps: int) -> Pose:
        """One view's pose, aligned to its picture, and to the valid ones that a rig took at the same time."""
        shrinks = [4 if share < 0.1 else 2 if share < 0.35 else 1 for share in np.arange(steps) / steps]
        together = (self.evidence.times == self.evidence.times[view]).nonzero()[:, 0].tolist()
        targets = {row: self._target(row) for row in together if row == view or self.footage.observations.valid[row]}
        seen, starts = self.evidence.select(torch.tensor([*targets])), start[None][[0] * len(targets)]
        # One picture leaves depths open, so they stay near the start's.
        freedom = replace(self.freedom, rest=self.freedom.read(start), precision=_ANCHORING * self.freedom.precision)
        return align(self.avatar, self.figure, seen, targets.__getitem__, starts, freedom, shrinks)[0]

    def _target(self, view: int) -> Target:
        return Target.cut_out(self.footage, view, self.evidence.cameras[view])
