"""First poses, for the solver to start from."""

from dataclasses import replace

import numpy as np
import roma
import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.fit.evidence import Evidence
from splatar.fit.figure import Figure, PosedFigure
from splatar.formats.landmarks import LANDMARK
from splatar.formats.motion import Pose
from splatar.formats.skeleton import JOINT


def interpolate_poses(poses: Pose, times: Tensor, wanted: Tensor) -> Pose:
    """The poses at the `wanted` times, held still before the first of `times` and after the last."""
    places = torch.from_numpy(np.interp(wanted.numpy(), times.numpy(), np.arange(len(times))))
    before, after, share = poses[places.floor().long()], poses[places.ceil().long()], places.frac().float()[:, None]
    rotations = before.rotations.lerp(after.rotations, share[..., None])
    turn = roma.rotvec_composition([after.rotations[:, 0], -before.rotations[:, 0]])
    rotations[:, 0] = roma.rotvec_composition([share * turn, before.rotations[:, 0]])
    translation = before.translation.lerp(after.translation, share)
    return Pose(rotations, translation, before.expression.lerp(after.expression, share))


def place_rigidly(figure: Figure, evidence: Evidence, landmarks: Tensor) -> Pose:
    """The figure at rest, turned to match the guesses of `landmarks` and moved to where they are seen.

    Views that show fewer than two of them take their neighbours' places.
    """
    shown = (evidence.confidence[:, landmarks] > 0).sum(1) >= 2
    seen, rest = evidence.select(shown), figure.body.rig.at_rest()[None]
    model = figure.posed(rest).locate(figure.first_landmark + landmarks).expand(len(seen.times), -1, -1)
    # Guesses are plausible even outside the frame, and two shoulders alone would leave the tilt open.
    turns, _ = roma.rigid_points_registration(model, seen.guesses[:, landmarks], seen.confidence[:, landmarks] + 0.1)
    turned = model @ turns.mT

    K, shares = seen.cameras.K, F.normalize(seen.confidence[:, landmarks], p=1, dim=1)[..., None]
    rays = (seen.points[:, landmarks] - K[:, None, :2, 2]) / K[:, :1, :1]
    ray, centre = (shares * rays).sum(1), (shares * turned).sum(1)
    extent = (shares * (turned - centre[:, None])[..., :2].square()).sum((1, 2))
    depth = (extent / (shares * (rays - ray[:, None]).square()).sum((1, 2)).clamp(min=1e-8)).sqrt().clamp(0.15, 50)
    pelvis = F.pad(ray, (0, 1), value=1.0) * depth[:, None] - centre

    poses = rest[torch.zeros(len(turns), dtype=torch.long)]
    poses.rotations[:, 0] = roma.rotmat_to_rotvec(seen.cameras.viewmats[:, :3, :3].mT @ turns)
    poses.translation[:] = seen.cameras.to_world((pelvis - seen.cameras.viewmats[:, :3, 3])[:, None])[:, 0]
    return interpolate_poses(poses, seen.times, evidence.times)


def aim_arm(figure: Figure, evidence: Evidence, poses: Pose, side: str, pinned: Tensor | None) -> Pose:
    """Bend an arm as guessed, then swing it there: from rest, the solver can settle on an elbow bent backwards."""
    marks = torch.tensor([LANDMARK[f"{side}_{name}"] for name in ("shoulder", "elbow", "wrist")])
    shown = (evidence.confidence[:, marks] > 0.3).all(1)
    if not shown.any():
        return poses
    seen, aimed, shoulder, elbow = (
        evidence.select(shown),
        poses[shown],
        JOINT[f"{side}_shoulder"],
        JOINT[f"{side}_elbow"],
    )
    wanted = F.normalize(seen.cameras.to_world(seen.guesses[:, marks]).diff(dim=1), dim=-1)
    hinge = torch.tensor([0, -1 if side == "left" else 1, 0])
    aimed.rotations[:, elbow] = wanted.prod(1).sum(-1, keepdim=True).clamp(-1, 1).acos() * hinge
    posed = figure.posed(aimed)
    bones = F.normalize(posed.locate(figure.first_landmark + marks).diff(dim=1), dim=-1)
    turns = roma.special_procrustes(wanted.mT @ bones + 0.1 * torch.eye(3))  # a straight arm keeps its twist
    aimed.rotations[:, shoulder] = _turned(posed, shoulder, turns)
    return _with_joints(poses, interpolate_poses(aimed, seen.times, evidence.times), [shoulder, elbow], pinned)


def turn_wrist(figure: Figure, evidence: Evidence, poses: Pose, side: str, pinned: Tensor | None) -> Pose:
    """Turn a wrist so that the palm matches its guess: from rest, the solver can settle on the mirror image."""
    palm = torch.tensor([LANDMARK[f"{side}_hand_{index}"] for index in (0, 1, 5, 9, 13, 17)])
    shown = (evidence.confidence[:, palm] > 0).all(1)
    if not shown.any():
        return poses
    seen, posed, wrist = evidence.select(shown), figure.posed(poses[shown]), JOINT[f"{side}_wrist"]
    guesses = seen.cameras.to_world(seen.guesses[:, palm])
    turns, _ = roma.rigid_points_registration(posed.locate(figure.first_landmark + palm), guesses)
    posed.poses.rotations[:, wrist] = _turned(posed, wrist, turns)
    return _with_joints(poses, interpolate_poses(posed.poses, seen.times, evidence.times), [wrist], pinned)


def _turned(posed: PosedFigure, joint: int, turns: Tensor) -> Tensor:
    """The joint's (T, 3) rotations after (T, 3, 3) `turns` about the world's axes, within its limits."""
    rig = posed.figure.body.rig
    local = posed.orientations[:, rig.parents[joint]].mT @ turns @ posed.orientations[:, joint]
    return roma.rotmat_to_rotvec(local).clamp(*rig.pose_limits[:, joint])


def _with_joints(poses: Pose, source: Pose, joints: list[int], pinned: Tensor | None) -> Pose:
    rotations = poses.rotations.clone()
    rotations[:, joints] = source.rotations[:, joints]
    changed = replace(poses, rotations=rotations)
    return changed if pinned is None else changed.replaced(pinned, poses[pinned])
