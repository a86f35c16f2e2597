"""Giving one body's motion to another: the same joint rotations and timing, with steps to scale and on the floor."""

import math
from dataclasses import dataclass, replace

import torch
from scipy.ndimage import gaussian_filter1d, grey_opening
from torch import Tensor

from splatar.body.model import BodyModel
from splatar.formats.motion import Motion, Pose, leg_length
from splatar.formats.skeleton import JOINT, SIDES
from splatar.geometry.rotations import rotation_matrices, rotation_vectors
from splatar.motion.kinematics import moves, orientation, outermost, over_surface
from splatar.motion.upright import AXES, World, find_up, upright_turn

LEGS = [JOINT[f"{side}_{name}"] for side in SIDES for name in ("knee", "ankle")]
ARMS = [JOINT[f"{side}_{name}"] for side in SIDES for name in ("shoulder", "elbow", "wrist")]
_HIPS = [JOINT[f"{side}_hip"] for side in SIDES]
_LONGEST_JUMP = 1.0  # seconds; a body that stays higher for longer is taken to be on the floor
_LOWEST_JUMP = 0.04  # metres
_SHORTEST_WALK = 0.4  # metres; with legs that never move, less than this is swaying


@dataclass(frozen=True)
class Placement:
    """The map `x -> scale * turn @ x + shift` from a motion file's world to the one with y up and the floor at 0."""

    turn: Tensor  # (3, 3)
    scale: float
    shift: Tensor  # (3,)

    @staticmethod
    def identity() -> "Placement":
        return Placement(torch.eye(3), 1.0, torch.zeros(3))

    def poses(self, poses: Pose) -> Pose:
        rotations = poses.rotations.clone()
        rotations[:, 0] = rotation_vectors(self.turn @ orientation(rotations, 0))
        return Pose(rotations, self.scale * poses.translation @ self.turn.T + self.shift, poses.expression)

    def viewmats(self, viewmats: Tensor) -> Tensor:
        """The (..., 4, 4) cameras that see the placed world as these saw the file's."""
        placed = viewmats.clone()
        placed[..., :3, :3] = viewmats[..., :3, :3] @ self.turn.T
        placed[..., :3, 3] = self.scale * viewmats[..., :3, 3] - placed[..., :3, :3] @ self.shift
        return placed

    def inverse(self) -> "Placement":
        return Placement(self.turn.T, 1 / self.scale, -self.shift @ self.turn / self.scale)


def is_own(body: BodyModel, motion: Motion) -> bool:
    return math.isclose(motion.leg_length, leg_length(body.joints), rel_tol=1e-5)


def retarget(body: BodyModel, motion: Motion, world: World | None, up: str | None = None) -> tuple[Motion, Placement]:
    """`world` is None for splatar's own format, whose heading stays. `up` names the file's up axis, if it is known."""
    legs = leg_length(body.joints)
    placement = Placement(torch.eye(3), legs / motion.leg_length, torch.zeros(3))
    poses = placement.poses(motion.poses)
    upward = AXES[up] if up else find_up(body, poses, world or World())
    placement = replace(placement, turn=upright_turn(poses, upward, keep_heading=world is None))
    poses = placement.poses(motion.poses)

    shift = -poses.translation.mean(0)
    if world is None and is_own(body, motion):  # It fits already, and must go on matching its cameras.
        shift[1] = -_lowest(body, poses).median()
        if upward.equal(AXES["y"]) and shift[1].abs() < 0.05:
            return motion, Placement.identity()
        placement = replace(placement, shift=shift)
        return replace(motion, poses=placement.poses(motion.poses)), placement

    steps = not motion.poses.translation.eq(motion.poses.translation[0]).all()
    if not moves(poses, LEGS + _HIPS):
        poses, steps = _planted(poses), False
    lowest = _lowest(body, poses)
    floor = _floor(lowest, float(motion.frames.diff().median()) / motion.fps) if steps else lowest
    shift[1] = -floor.median()
    translation = poses.translation + shift
    translation[:, 1] = poses.translation[:, 1] - floor
    placed = replace(motion, poses=replace(poses, translation=translation), leg_length=legs)
    return placed, replace(placement, shift=shift)


def _lowest(body: BodyModel, poses: Pose) -> Tensor:
    """(T,) the height of the body's lowest point."""
    return over_surface(body, poses, outermost(body), lambda points, _: points[..., 1].amin(1))


def _floor(lowest: Tensor, interval: float) -> Tensor:
    """(T,) where the floor must be under each pose, so that the body touches it except while it jumps."""
    under = grey_opening(lowest.numpy(), size=math.ceil(min(_LONGEST_JUMP / interval, len(lowest))) | 1, mode="nearest")
    smooth = gaussian_filter1d(under, min(0.1 / interval, len(lowest)), mode="nearest")
    clearance = (lowest - torch.from_numpy(smooth)).clamp(min=0)
    return lowest - clearance * (clearance / _LOWEST_JUMP - 0.5).clamp(0, 1)


def _planted(poses: Pose) -> Pose:
    """Legs that the source never saw would swing with the pelvis. They stand still instead, or only turn with it."""
    pelvis = orientation(poses.rotations, JOINT["pelvis"])
    heading = torch.atan2(-pelvis[:, 2, 0], pelvis[:, 0, 0])
    usual = torch.atan2(heading.sin().mean(), heading.cos().mean())
    heading = usual.expand_as(heading) if (heading - usual).cos().min() > math.cos(0.6) else heading
    upright = pelvis.mT @ rotation_matrices(heading[:, None] * AXES["y"])
    rotations, translation = poses.rotations.clone(), poses.translation
    rotations[:, _HIPS] = rotation_vectors(upright[:, None] @ rotation_matrices(rotations[:, _HIPS]))
    if (translation.amax(0) - translation.amin(0)).norm() < _SHORTEST_WALK:
        translation = translation.mean(0).expand_as(translation)
    return Pose(rotations, translation, poses.expression)
