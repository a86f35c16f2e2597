"""Which values of a pose a fit may move, and what is expected of them before looking.

A pose's values are its 165 rotation components, its 3 translation components, then its E expression weights.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.body.expressions import has_codes
from splatar.body.postures import relaxed_stand
from splatar.body.rig import Rig
from splatar.formats.motion import Pose
from splatar.formats.skeleton import FINGER_JOINTS, JOINT, JOINT_COUNT, JOINT_NAMES, SIDES
from splatar.geometry.moments import Moments
from splatar.geometry.rotations import compose

ROTATION_VALUES = 3 * JOINT_COUNT
SKELETAL_VALUES = ROTATION_VALUES + 3
FACE_JOINTS = ("jaw", "left_eye", "right_eye")
BODY_JOINTS = tuple(name for name in JOINT_NAMES if name not in FACE_JOINTS)

# How far each kind of joint usually is from rest about x, y and z, and how far it wanders in a second; radians.
_HABITS = {
    "pelvis": ((100, 100, 100), 0.6),
    "hip": ((0.35, 0.15, 0.15), 0.2),
    "knee": ((0.3, 0.04, 0.02), 0.25),
    "ankle": ((0.15, 0.15, 0.08), 0.2),
    "foot": ((0.04, 0.04, 0.04), 0.05),
    "spine": ((0.05, 0.07, 0.05), 0.05),
    "neck": ((0.12, 0.2, 0.12), 0.15),
    "head": ((0.15, 0.25, 0.12), 0.2),
    "collar": ((0.04, 0.08, 0.12), 0.07),
    "shoulder": ((0.4, 0.5, 0.7), 0.25),
    "elbow": ((0.2, 0.8, 0.1), 0.35),
    "wrist": ((0.7, 0.25, 0.35), 0.4),
    "jaw": ((0.15, 0.02, 0.02), 0.4),
    "eye": ((0.2, 0.3, 0.1), 0.8),
    "thumb": ((0.4, 0.4, 0.3), 0.4),
    "finger": ((0.15, 0.15, 0.7), 0.5),
}
_RESPONSE = 0.15  # seconds in which a velocity usually changes
_FEWEST_EXAMPLES = 10
_NOVELTY = 0.02  # the share of people's general variance that is added to one person's own
_LONG_FINGERS = ("index", "middle", "ring", "pinky")
_TRANSLATION = (100, 0.2)  # metres
# The same two for an expression, and its range.
_WEIGHTS, _CODES = ((0.25, 0.6), (0.0, 1.0)), ((1.0, 2.0), (-5.0, 5.0))
# Landmarks cannot see the tongue, and gaze belongs to the eye joints.
_UNFITTED_EXPRESSIONS = ("tongueOut", "eyeLook")


@dataclass(frozen=True)
class Freedom:
    """D free values."""

    values: Tensor  # (D,) rising indices into a pose's values
    rest: Tensor  # (D,), or (T, D) for a sequence
    precision: Tensor  # (D, D) of the distance from rest; it also ties joints that move together
    limits: Tensor  # (2, D)
    wander: Tensor  # (D,) the usual change in a second
    agility: Tensor  # (D,) likewise, of the velocity

    @staticmethod
    def of(rig: Rig, joints: Iterable[str], *, expressions: bool) -> "Freedom":
        """Free the translation, the named joints (the pelvis among them), and perhaps the expressions."""
        count = len(rig.expression_names)
        expression, (lowest, highest) = _CODES if has_codes(rig) else _WEIGHTS
        habits = [_HABITS[_kind(name)] for name in JOINT_NAMES]
        rotation = [(spread, wander) for spreads, wander in habits for spread in spreads]
        spreads, wander = torch.tensor([*rotation, *[_TRANSLATION] * 3, *[expression] * count]).T
        outer = torch.tensor([[-torch.inf] * 3 + [lowest] * count, [torch.inf] * 3 + [highest] * count])
        limits = torch.cat([rig.pose_limits.flatten(1), outer], 1)

        chosen = set(joints)
        fitted = [expressions and not name.startswith(_UNFITTED_EXPRESSIONS) for name in rig.expression_names]
        free = torch.tensor([name in chosen for name in JOINT_NAMES for _ in range(3)] + [True] * 3 + fitted)
        free[SKELETAL_VALUES:] &= ~rig.jaw_to_expression.any(0)
        values = (free & (limits[1] - limits[0] > 0.01)).nonzero()[:, 0]
        precision = torch.diag(spreads**-2) + _ties(rig)
        rest = flatten(rig.at_rest())
        wander = wander[values]
        return Freedom(
            values, rest[values], precision[values][:, values], limits[:, values], wander, wander / _RESPONSE
        )

    def learnt_from(self, poses: Pose, times: Tensor) -> "Freedom":
        """Expect what this person did in these poses, more than what people do in general."""
        firsts = Moments.of(times).firsts
        poses, times = poses[firsts], times[firsts]
        if len(poses) < _FEWEST_EXAMPLES:
            return self
        values, jointed = self.read(poses), self.precision.diagonal() > 0.01  # the root goes anywhere
        deviations = (values - values.mean(0)) * jointed
        usual = self.precision.double().inverse() * torch.where(jointed, _NOVELTY, 1.0)
        precision = (2 * deviations.T @ deviations / len(poses) + usual).inverse().float()
        gaps = times.diff()[:, None]
        velocities = self.difference(poses[1:], poses[:-1]) / gaps
        wander = (velocities.square().mean(0)).sqrt().maximum(0.1 * self.wander)
        agility = (velocities.diff(dim=0).square() / gaps[1:]).mean(0).sqrt().maximum(0.05 * self.agility)
        return replace(self, rest=values.mean(0), precision=precision, wander=wander, agility=agility)

    def with_face_held_to(self, poses: Pose, firmness: float) -> "Freedom":
        """Expect the jaw, gaze and expression of each of T `poses`, `firmness` times as surely as rest before."""
        jointed = torch.isin(self.joints, torch.tensor([JOINT[name] for name in FACE_JOINTS]))
        facial = F.pad(jointed, (0, len(self.expressions)), value=True)
        precision = torch.where(facial & facial[:, None], firmness * self.precision, self.precision)
        return replace(self, rest=torch.where(facial, self.read(poses), self.rest), precision=precision)

    @cached_property
    def skeletal(self) -> Tensor:
        """The free rotation and translation values, which come first."""
        return self.values[self.values < SKELETAL_VALUES]

    @cached_property
    def joints(self) -> Tensor:
        """The joint that each of `skeletal` moves; the translation moves the pelvis."""
        return self.skeletal // 3 % JOINT_COUNT

    @cached_property
    def expressions(self) -> Tensor:
        return self.values[self.values >= SKELETAL_VALUES] - SKELETAL_VALUES

    def read(self, poses: Pose) -> Tensor:
        """(..., D)."""
        return flatten(poses)[..., self.values]

    def difference(self, poses: Pose, others: Pose) -> Tensor:
        """The (..., D) step from `others` to `poses`."""
        turn = compose(poses.rotations[..., 0, :], -others.rotations[..., 0, :])
        return torch.cat([turn, (self.read(poses) - self.read(others))[..., 3:]], -1)

    def moved(self, poses: Pose, step: Tensor) -> Pose:
        """Take a (..., D) step. Its first three values turn the root about the world's axes."""
        values = flatten(poses).index_add(-1, self.values, step)
        values[..., :3] = compose(step[..., :3], poses.rotations[..., 0, :])
        rotations, translation, expression = values.tensor_split([ROTATION_VALUES, SKELETAL_VALUES], -1)
        return Pose(rotations.unflatten(-1, (JOINT_COUNT, 3)), translation, expression)


def flatten(poses: Pose) -> Tensor:
    return torch.cat([poses.rotations.flatten(-2), poses.translation, poses.expression], -1)


def _kind(joint: str) -> str:
    kind = joint.rpartition("_")[2].rstrip("123")
    return kind if kind in _HABITS else "finger"


def _ties(rig: Rig) -> Tensor:
    """The precision that makes both eyes, both sides of the face and neighbouring finger joints move together."""
    size = SKELETAL_VALUES + len(rig.expression_names)
    ties = []

    def tie(first: Tensor, second: Tensor, spread: float) -> None:
        ties.append((first - second) / spread)

    def value(index: int) -> Tensor:
        return F.one_hot(torch.tensor(index), size).float()

    def along(joint: str, axis: Tensor) -> Tensor:
        return F.pad(axis, (3 * JOINT[joint], size - 3 * JOINT[joint] - 3))

    def curl(joint: str) -> Tensor:
        return along(joint, hinges[JOINT[joint]])

    for axis in torch.eye(3):
        tie(along("left_eye", axis), along("right_eye", axis), 0.02)
        tie(along("neck", axis), along("head", axis), 0.15)
    for index, name in enumerate(rig.expression_names):
        if name.endswith("Left") and (twin := name.replace("Left", "Right")) in rig.expression_names:
            tie(value(SKELETAL_VALUES + index), value(SKELETAL_VALUES + rig.expression_names.index(twin)), 0.15)
    hinges = F.normalize(relaxed_stand(), dim=-1)  # a relaxed finger is slightly curled about its hinges
    for side in SIDES:
        for joint in JOINT_NAMES[FINGER_JOINTS[side]]:
            if not joint.endswith("1"):
                for axis in torch.eye(3):
                    tie(along(joint, axis), axis @ hinges[JOINT[joint]] * curl(joint), 0.08)
        for finger in _LONG_FINGERS:
            tie(curl(f"{side}_{finger}3"), 0.65 * curl(f"{side}_{finger}2"), 0.2)
        for finger, neighbour in pairwise(_LONG_FINGERS):
            for bone in (1, 2):
                tie(curl(f"{side}_{finger}{bone}"), curl(f"{side}_{neighbour}{bone}"), 0.4)
    rows = torch.stack(ties)
    return rows.T @ rows
