"""Photometric alignment as a term of the fit.

Each small cell of the image says, by Lucas and Kanade's linearisation, how far the surface in it should slide for the
render to match the photo. A few Gauss-Newton steps on that do what hundreds of gradient steps on the pose would.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from splatar.avatar.model import Avatar
from splatar.fit.evidence import Evidence
from splatar.fit.figure import Errors, Figure, PosedFigure
from splatar.fit.freedom import Freedom
from splatar.fit.landmarks import body_sets, face_set, image_errors
from splatar.fit.problem import Term, fit_poses
from splatar.fit.schedule import TOLERANCE
from splatar.formats.motion import Pose
from splatar.formats.skeleton import FINGER_JOINTS, JOINT, SIDES
from splatar.formats.tensors import to_device
from splatar.train.formulas import CELL
from splatar.train.kernels import kernels_for
from splatar.train.targets import Target

_MOST_CELLS = 4000
_ARM_JOINTS = [
    *(JOINT[f"{side}_{name}"] for side in SIDES for name in ("collar", "shoulder", "elbow", "wrist")),
    *range(FINGER_JOINTS["left"].start, FINGER_JOINTS["right"].stop),
]
_LOOSENESS = (3, 5)  # factors on the landmarks' noise, across and in depth


@dataclass(frozen=True)
class PhotoTerm:
    avatar: Avatar
    target: Callable[[int], Target]  # of a view
    shrink: int  # smaller pictures align larger errors
    colors: bool  # if not, only the mask is compared

    def errors(self, posed: PosedFigure, evidence: Evidence, tolerance: float) -> list[Errors]:
        views = [
            self._cells(posed.poses[row], view, evidence.cameras.K[row, 0, 0])
            for row, view in enumerate(evidence.views.tolist())
        ]
        anchors, positions, directions, values = (
            pad_sequence(list(parts), batch_first=True) for parts in zip(*views, strict=True)
        )
        return [image_errors(anchors, positions, directions, values, evidence.cameras)]

    def _cells(self, pose: Pose, view: int, focal: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Two errors for each of the most telling cells: anchors, world positions, image directions and values."""
        target, kernels = to_device(self.target(view).shrunk(self.shrink), focal.device), kernels_for(focal)
        camera = target.camera
        splats, chosen = self.avatar.splats(pose, camera)
        image, alpha = splats.draw(camera)
        grid = -(-camera.height // CELL), -(-camera.width // CELL)
        nearest = _spread(kernels.front_splats(splats.means, splats.opacities, camera.K @ camera.viewmat[:3], *grid))
        rows = kernels.slides(image, alpha, target.completed_by(image, alpha), self.colors, nearest >= 0).view(-1, 2, 3)

        # Empty cells come last, and their rows are zero. A GPU keeps some, or the host would wait to count them.
        count = min(_MOST_CELLS, int((nearest >= 0).sum())) if rows.is_cpu else _MOST_CELLS
        best = rows[..., :2].square().sum((1, 2)).argsort(descending=True, stable=True)[:count]
        front, kept = nearest.flatten()[best, None].clamp(min=0).expand(-1, 2).flatten(), rows[best].flatten(0, 1)
        anchors = self.avatar.binding.corners[chosen[front], 0].long()
        return anchors, splats.means[front], kept[:, :2] * (camera.K[0, 0] / focal), kept[:, 2]


def _spread(front: Tensor) -> Tensor:
    """A cell with no splat of its own, marked -1, takes that of a cell beside it."""
    padded = F.pad(front, (1, 1, 1, 1), value=-1)
    for beside in padded[1:-1, 2:], padded[1:-1, :-2], padded[2:, 1:-1], padded[:-2, 1:-1]:
        front = torch.where(front < 0, beside, front)
    return front


def with_agility(freedom: Freedom, arms: float, others: float) -> Freedom:
    """Factors on how abruptly the arms and hands may move, and all else. Hands dart about; a trunk does not."""
    in_arms = F.pad(torch.isin(freedom.joints, torch.tensor(_ARM_JOINTS)), (0, len(freedom.expressions)))
    return replace(freedom, agility=freedom.agility * torch.where(in_arms, arms, others))


@torch.no_grad()
def align(
    avatar: Avatar,
    figure: Figure,
    evidence: Evidence,
    target: Callable[[int], Target],
    poses: Pose,
    freedom: Freedom,
    shrinks: Iterable[int],
    pinned: Tensor | None = None,
    *,
    colors: bool = True,
) -> Pose:
    """One step for each of `shrinks`. Landmarks hold what the pictures leave open, such as a bare arm's twist.

    It runs on the evidence's device. The avatar and the targets may lie there already; the rest is on the CPU.
    """
    landmarks = [marks.loosened(*_LOOSENESS) for marks in (*body_sets(figure)[:-1], face_set())]
    avatar = to_device(avatar, evidence.device)
    for shrink in shrinks:
        terms: list[Term] = [PhotoTerm(avatar, target, shrink, colors), *landmarks]
        poses = fit_poses(figure, evidence, poses, terms, freedom, [TOLERANCE], pinned)
    return poses
