"""From a BVH skeleton's poses to ours.

The body is first laid over the skeleton in one reference pose. From there each of its bones turns as its counterpart
does, so the file's rest pose, bone axes and extra joints make no difference.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.body.model import BodyModel
from splatar.errors import SplatarError
from splatar.formats.motion import Motion, Pose
from splatar.formats.skeleton import FINGERS, JOINT, JOINT_COUNT, JOINT_NAMES, JOINT_PARENTS, SIDES
from splatar.geometry.rotations import rotation_matrices, rotation_vectors
from splatar.motion.bvh.file import Bvh, read_bvh
from splatar.motion.bvh.names import Roles, find_roles
from splatar.motion.kinematics import zero_pose_joints
from splatar.motion.turns import angle_between, between, frame, mean_turn, swing
from splatar.motion.upright import AXES, World, nearest_axis

_LIMB_BONES = {"hip": "knee", "knee": "ankle", "shoulder": "elbow", "elbow": "wrist"}
_FINGER_BONES = {f"{finger}{number}": f"{finger}{number + 1}" for finger in FINGERS for number in (1, 2)}
_BONES = {f"{side}_{start}": f"{side}_{end}" for side in SIDES for start, end in (_LIMB_BONES | _FINGER_BONES).items()}
_COLLAR_SHARE = 0.2  # of the upper arm's swing, which a shoulder girdle takes
_LONGEST_LEAP = 5  # frames
_CHUNK = 1024  # frames at a time


def load_bvh(body: BodyModel, path: Path) -> tuple[Motion, World]:
    """The motion, in the file's axes and unit."""
    bvh = read_bvh(path)
    roles = find_roles(bvh, path)
    bvh = _without_calibration(bvh)
    transfer = _Transfer.of(body, bvh, roles, path)
    poses = Pose.concatenate([transfer.poses(values) for values in bvh.values.split(_CHUNK)])
    motion = Motion(poses, torch.arange(len(poses)), bvh.fps, (), transfer.leg_length)
    return motion, World(nearest_axis(transfer.reference[0, :, 1]), level=True)


def _without_calibration(bvh: Bvh) -> Bvh:
    """CMU's conversions, and others, start with a T-pose and leap from it to the take within a few frames."""
    turns = bvh.local(bvh.values[: 3 * _LONGEST_LEAP])[0]
    steps = angle_between(turns[:-1], turns[1:]).topk(4).values.mean(1)
    if len(steps) <= _LONGEST_LEAP:
        return bvh
    leaps = steps > max(0.2, 5 * float(steps[_LONGEST_LEAP:].max()))
    return replace(bvh, values=bvh.values[int(leaps.cumprod(0).sum()) :])


@dataclass(frozen=True)
class _Transfer:
    bvh: Bvh
    roles: Roles
    zero: Tensor  # (55, 3) the body's joints in its zero pose
    relaxed: Tensor  # (55, 3, 3) rotations for the joints that the file lacks
    undo: Tensor  # (J, 3, 3) the inverse of each of the file's orientations in the reference pose
    reference: Tensor  # (55, 3, 3) the body's orientations in that pose
    stiff_collars: bool
    leg_length: float

    @staticmethod
    def of(body: BodyModel, bvh: Bvh, roles: Roles, path: Path) -> "_Transfer":
        turns, offsets = bvh.local(bvh.values[:: len(bvh.values) // 300 + 1])
        orientations, places = bvh.posed(torch.eye(3).expand_as(turns[0]), offsets[0])
        at = {name: places[joint] for name, joint in roles.joints.items()}
        lengths = [(at[f"{s}_{end}"] - at[f"{s}_{start}"]).norm() for s in SIDES for start, end in _LIMB_BONES.items()]
        if min(lengths) == 0:
            raise SplatarError(f"{path} cannot be played: a bone of its limbs has no length.")
        stands = _stands(at)
        if not stands:  # Each bone lies along its own axis, say, and the rest pose is a knot. The mean pose has to do.
            orientations, places = bvh.posed(mean_turn(turns), offsets[0])
            at = {name: places[joint] for name, joint in roles.joints.items()}
        collars = [roles.joints[name] for side in SIDES if (name := f"{side}_collar") in roles.joints]
        stiff = not collars or angle_between(turns[:, collars], turns[:1, collars]).max() < 0.02
        zero = zero_pose_joints(body)
        return _Transfer(
            bvh,
            roles,
            zero,
            rotation_matrices(body.rig.rest_pose),
            orientations.mT,
            _laid_over(zero, at, at_rest=stands),
            bool(stiff),
            float(sum(lengths[:2] + lengths[4:6]) / 2),
        )

    def poses(self, values: Tensor) -> Pose:
        orientations, places = self.bvh.posed(*self.bvh.local(values))
        changes, joints = orientations @ self.undo, self.roles.joints
        # Where the file splits a thigh or an upper arm in two, the lower part has the whole twist.
        followed = joints | {
            name: self.bvh.parents[joints[end]] for name, end in _BONES.items() if name.endswith(("hip", "shoulder"))
        }
        change = {name: changes[:, joint] for name, joint in followed.items()}
        for names, chain in (("spine1", "spine2", "spine3"), self.roles.spine), (("neck", "head"), self.roles.neck):
            change |= {name: _along(changes[:, chain], step / len(names)) for step, name in enumerate(names, 1)}
        world = {name: turn @ self.reference[JOINT[name]] for name, turn in change.items()}

        for name, end in _BONES.items():
            if end in joints:
                bone = world[name] @ (self.zero[JOINT[end]] - self.zero[JOINT[name]])
                world[name] = swing(bone, places[:, joints[end]] - places[:, joints[name]]) @ world[name]
        for side in SIDES if self.stiff_collars else ():
            arm = (world["spine3"].mT @ world[f"{side}_shoulder"]) @ _bone(self.zero, f"{side}_shoulder")
            world[f"{side}_collar"] = world["spine3"] @ swing(_bone(self.zero, f"{side}_shoulder"), arm, _COLLAR_SHARE)

        local = self.relaxed.repeat(len(values), 1, 1, 1)
        for joint, (name, parent) in enumerate(zip(JOINT_NAMES, JOINT_PARENTS, strict=True)):
            above = world[JOINT_NAMES[parent]] if joint else torch.eye(3)
            local[:, joint] = above.mT @ world.setdefault(name, above @ local[:, joint])
        hips = [JOINT[f"{side}_hip"] for side in SIDES]
        scale = self.leg_length / float(sum(_bone(self.zero, f"left_{name}").norm() for name in ("hip", "knee")))
        pelvis = places[:, [joints[JOINT_NAMES[hip]] for hip in hips]].mean(1)
        pelvis -= scale * world["pelvis"] @ (self.zero[hips].mean(0) - self.zero[0])
        return Pose(rotation_vectors(local), pelvis, torch.zeros(len(values), 0))


def _stands(at: dict[str, Tensor]) -> bool:
    """Whether the pose has the legs under the trunk, and the shoulders square with the hips."""
    trunk = _trunk(at, snap=False)
    legs = [F.normalize(at[f"{side}_hip"] - at[f"{side}_ankle"], dim=0) @ trunk[:, 1] for side in SIDES]
    return bool(min(*legs, F.normalize(at["left_shoulder"] - at["right_shoulder"], dim=0) @ trunk[:, 0]) > 0.8)


def _trunk(at: dict[str, Tensor], *, snap: bool) -> Tensor:
    """(3, 3) with the columns left, up and forward. A modelled rest pose is square with the file's axes."""
    left = F.normalize(at["left_hip"] - at["right_hip"], dim=0)
    up = F.normalize(at["left_shoulder"] + at["right_shoulder"] - at["left_hip"] - at["right_hip"], dim=0)
    if snap:
        left, up = (axis if (axis := AXES[nearest_axis(own)]) @ own > 0.95 else own for own in (left, up))
    return frame(left, up)


def _laid_over(zero: Tensor, at: dict[str, Tensor], *, at_rest: bool) -> Tensor:
    """(55, 3, 3) orientations in which the body's limbs and fingers lie along those of the joints `at`."""
    trunk = _trunk(at, snap=at_rest)
    world = trunk.repeat(JOINT_COUNT, 1, 1)

    def bones(start: str, end: str) -> tuple[Tensor, Tensor]:
        """The body's, in the zero pose, and the skeleton's."""
        return zero[JOINT[end]] - zero[JOINT[start]], at[end] - at[start]

    for joint, name in list(enumerate(JOINT_NAMES))[1:]:
        side, _, part = name.partition("_")
        turn = world[JOINT_PARENTS[joint]]
        if part == "collar":
            ours, theirs = bones(f"{side}_shoulder", f"{side}_elbow")
            turn = swing(turn @ ours, theirs, _COLLAR_SHARE) @ turn
        elif _BONES.get(name) in at:
            ours, theirs = bones(name, _BONES[name])
            turn = swing(turn @ ours, theirs) @ turn
            if part in ("shoulder", "hip"):  # A bent elbow or knee shows how the bone above it is rolled.
                lower = bones(_BONES[name], _BONES[_BONES[name]])[1]
                if F.cosine_similarity(theirs, lower, 0) < 0.9:
                    turn = frame(theirs, lower) @ frame(ours, AXES["z" if part == "shoulder" else "-z"]).T
        elif part == "wrist":
            knuckles = [f"{side}_{finger}1" for finger in ("middle", "index", "pinky")]
            if all(knuckle in at for knuckle in knuckles):
                along, across = bones(name, knuckles[0]), bones(knuckles[2], knuckles[1])
                turn = frame(along[1], across[1]) @ frame(along[0], across[0]).T
        elif part == "ankle" and at_rest:  # A foot at rest is flat, wherever in it the skeleton has its joints.
            turn = trunk @ rotation_matrices(rotation_vectors(trunk.T @ turn) * torch.tensor([0, 1, 1]))
        world[joint] = turn
    return world


def _bone(zero: Tensor, name: str) -> Tensor:
    return zero[JOINT[_BONES[name]]] - zero[JOINT[name]]


def _along(chain: Tensor, share: float) -> Tensor:
    """(t, 3, 3) a share of the way along (t, n, 3, 3) rotations."""
    position = share * (chain.shape[1] - 1)
    before, after = chain[:, int(position)], chain[:, min(int(position) + 1, chain.shape[1] - 1)]
    return between(before, after, position % 1)
