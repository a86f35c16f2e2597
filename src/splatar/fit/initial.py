"""First poses, for the solver to start from."""

from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.fit.evidence import Evidence
from splatar.fit.figure import Figure, PosedFigure
from splatar.fit.freedom import ROTATION_VALUES, SKELETAL_VALUES, Freedom, flatten
from splatar.fit.search import search_joints, search_turns
from splatar.fit.supplied import moved
from splatar.formats.landmarks import LANDMARK
from splatar.formats.motion import Pose
from splatar.formats.skeleton import JOINT, JOINT_COUNT, SIDES
from splatar.geometry.procrustes import fit_similarity, nearest_rotations
from splatar.geometry.rotations import compose, rotation_matrices, rotation_vectors
from splatar.geometry.triangulation import meeting_points, rays

TRUNK = [LANDMARK[f"{side}_{name}"] for side in SIDES for name in ("shoulder", "hip", "ear")]
# In a flat picture, only what lies in front of the trunk tells a turn to the left from one to the right.
_FACING = [
    *TRUNK,
    LANDMARK["nose"],
    *(LANDMARK[f"{side}_{name}"] for side in SIDES for name in ("eye", "heel", "foot_index")),
]
_PALM = (0, 1, 5, 9, 13, 17)


def interpolate_poses(poses: Pose, times: Tensor, wanted: Tensor) -> Pose:
    """The poses at the `wanted` times, held still before the first of `times` and after the last."""
    places = torch.from_numpy(np.interp(wanted.numpy(), times.numpy(), np.arange(len(times))))
    before, after, share = poses[places.floor().long()], poses[places.ceil().long()], places.frac().float()[:, None]
    rotations = before.rotations.lerp(after.rotations, share[..., None])
    turn = compose(after.rotations[:, 0], -before.rotations[:, 0])
    rotations[:, 0] = compose(share * turn, before.rotations[:, 0])
    translation = before.translation.lerp(after.translation, share)
    return Pose(rotations, translation, before.expression.lerp(after.expression, share))


def place_body(figure: Figure, evidence: Evidence) -> Pose:
    """The figure as a regressor expects it, or else at rest, where its trunk is seen."""
    trunk, shown = torch.tensor(TRUNK), regressed(evidence)
    telling = trunk if evidence.guessed(trunk) else torch.tensor(_FACING)
    if evidence.expected is None or not shown.any():
        return place_rigidly(figure, evidence, telling)
    rest = figure.body.rig.at_rest()[None][torch.zeros(int(shown.sum()), dtype=torch.long)]
    poses = replace(rest, rotations=evidence.expected[shown, :ROTATION_VALUES].view(-1, JOINT_COUNT, 3))
    poses = interpolate_poses(poses, evidence.times[shown], evidence.times)
    if evidence.from_rig:  # The regressor's root is in the space of whichever camera it was shown.
        return _with_joints(place_rigidly(figure, evidence, telling), poses, list(range(1, JOINT_COUNT)), None)
    return _moved_into_view(figure, evidence, poses[_showing(evidence, trunk)], trunk)


def place_rigidly(figure: Figure, evidence: Evidence, landmarks: Tensor) -> Pose:
    """The figure at rest, turned to match `landmarks` or their guesses, and moved to where they are seen.

    Views that show fewer than two of them take their neighbours' places.
    """
    seen, rest = evidence.select(_showing(evidence, landmarks)), figure.body.rig.at_rest()[None]
    model = figure.posed(rest).locate(figure.first_landmark + landmarks)
    if seen.guessed(landmarks):
        # Guesses are plausible even outside the frame, and two shoulders alone would leave the tilt open.
        weights = seen.confidence[:, landmarks] + 0.1
        turns = fit_similarity(model, seen.guesses[:, landmarks], weights).turn
    else:
        turns = torch.empty(len(seen.times), 3, 3)
        for rows in seen.by_camera():
            turns[rows] = search_turns(model[0], seen.select(rows), landmarks)
    poses = rest[torch.zeros(len(turns), dtype=torch.long)]
    poses.rotations[:, 0] = rotation_vectors(turns)
    return _moved_into_view(figure, evidence, poses, landmarks)


def with_expected_faces(evidence: Evidence, poses: Pose) -> Pose:
    """With the jaw and the expression that a face regressor expects, in the views that it has seen."""
    if evidence.expected is None or evidence.trust is None:
        return poses
    values, rotations = torch.where(evidence.trust > 0, evidence.expected, flatten(poses)), poses.rotations.clone()
    rotations[:, JOINT["jaw"]] = values[:, 3 * JOINT["jaw"] :][:, :3]
    return Pose(rotations, poses.translation, values[:, SKELETAL_VALUES:])


def start_limbs(
    figure: Figure, evidence: Evidence, poses: Pose, freedom: Freedom, pinned: Tensor | None, *, hands: bool
) -> Pose:
    """Set the arms, or the `hands`, near where they are: from rest, the solver can settle on a mirror image."""
    if regressed(evidence).any():
        return poses
    for side in SIDES:
        names = [f"{side}_wrist"] if hands else [f"{side}_shoulder", f"{side}_elbow"]
        joints = [JOINT[name] for name in names]
        marks = [f"{side}_hand_{index}" for index in _PALM] if hands else [*names, f"{side}_wrist"]
        landmarks = torch.tensor([LANDMARK[name] for name in marks])
        shown = (evidence.confidence[:, landmarks] > (0 if hands else 0.3)).all(1)
        if joints[-1] not in freedom.joints or not shown.any():
            continue
        seen, found = evidence.select(shown), poses[shown]
        if not seen.guessed(landmarks):
            found.rotations[:, joints] = search_joints(figure, seen, found, freedom, joints, landmarks)
        else:
            (_turn_wrist if hands else _aim_arm)(figure, seen, found, side, landmarks)
        if seen.from_rig:
            found = _agreed(found, seen, joints, landmarks)
        poses = _with_joints(poses, interpolate_poses(found, seen.times, evidence.times), joints, pinned)
    return poses


def regressed(evidence: Evidence) -> Tensor:
    """(T,) whether a regressor has guessed the body's pose."""
    return torch.zeros(len(evidence.times), dtype=torch.bool) if evidence.trust is None else evidence.trust[:, 3] > 0


def _showing(evidence: Evidence, landmarks: Tensor) -> Tensor:
    return (evidence.confidence[:, landmarks] > 0).sum(1) >= 2


def _moved_into_view(figure: Figure, evidence: Evidence, poses: Pose, landmarks: Tensor) -> Pose:
    """Poses in the world for all views, from one at the origin of each camera's space that shows the `landmarks`."""
    seen = evidence.select(_showing(evidence, landmarks))
    turned = figure.posed(poses).skeleton_only().locate(figure.first_landmark + landmarks)
    K, shares = seen.cameras.K, F.normalize(seen.confidence[:, landmarks], p=1, dim=1)[..., None]
    slopes = (seen.points[:, landmarks] - K[:, None, :2, 2]) / K[:, :1, :1]
    ray, centre = (shares * slopes).sum(1), (shares * turned).sum(1)
    extent = (shares * (turned - centre[:, None])[..., :2].square()).sum((1, 2))
    depth = (extent / (shares * (slopes - ray[:, None]).square()).sum((1, 2)).clamp(min=1e-8)).sqrt().clamp(0.15, 50)
    pelvis = F.pad(ray, (0, 1), value=1.0) * depth[:, None] - centre

    poses = moved(seen.cameras.viewmats.inverse(), replace(poses, translation=pelvis))
    if seen.from_rig:
        poses = _on_all_rays(figure, seen, _agreed(poses, seen, [JOINT["pelvis"]], landmarks), landmarks)
    return interpolate_poses(poses, seen.times, evidence.times)


def _agreed(poses: Pose, seen: Evidence, joints: list[int], landmarks: Tensor) -> Pose:
    """Each view's own guess gives way to that of its time which is most like the others in these joints."""
    moments, turns = seen.moments, rotation_matrices(poses.rotations[:, joints]).flatten(1)
    return poses[moments.most_typical(turns, seen.confidence[:, landmarks].sum(1))[moments.rows]]


def _on_all_rays(figure: Figure, seen: Evidence, poses: Pose, landmarks: Tensor) -> Pose:
    """Moved until the `landmarks` lie nearest to the rays on which all views of a time see them."""
    located, rows = figure.posed(poses).skeleton_only().locate(figure.first_landmark + landmarks), seen.moments.rows
    origins, directions = rays(seen.cameras, seen.points[:, landmarks])
    origins, directions, weights = (
        one.flatten(0, 1) for one in (origins - located, directions, seen.confidence[:, landmarks])
    )
    shifts, solid = meeting_points(origins, directions, weights, rows.repeat_interleave(len(landmarks)))
    return replace(poses, translation=poses.translation + (shifts * solid[:, None])[rows])


def _aim_arm(figure: Figure, seen: Evidence, poses: Pose, side: str, marks: Tensor) -> None:
    """Bend an arm as guessed, then swing it there."""
    shoulder, elbow = JOINT[f"{side}_shoulder"], JOINT[f"{side}_elbow"]
    wanted = F.normalize(seen.cameras.to_world(seen.guesses[:, marks]).diff(dim=1), dim=-1)
    hinge = torch.tensor([0, -1 if side == "left" else 1, 0])
    poses.rotations[:, elbow] = wanted.prod(1).sum(-1, keepdim=True).clamp(-1, 1).acos() * hinge
    posed = figure.posed(poses)
    bones = F.normalize(posed.locate(figure.first_landmark + marks).diff(dim=1), dim=-1)
    turns = nearest_rotations(wanted.mT @ bones + 0.1 * torch.eye(3))  # a straight arm keeps its twist
    poses.rotations[:, shoulder] = _turned(posed, shoulder, turns)


def _turn_wrist(figure: Figure, seen: Evidence, poses: Pose, side: str, palm: Tensor) -> None:
    posed, wrist = figure.posed(poses), JOINT[f"{side}_wrist"]
    guesses = seen.cameras.to_world(seen.guesses[:, palm])
    turns = fit_similarity(posed.locate(figure.first_landmark + palm), guesses).turn
    poses.rotations[:, wrist] = _turned(posed, wrist, turns)


def _turned(posed: PosedFigure, joint: int, turns: Tensor) -> Tensor:
    """The joint's (T, 3) rotations after (T, 3, 3) `turns` about the world's axes, within its limits."""
    rig = posed.figure.body.rig
    local = posed.orientations[:, rig.parents[joint]].mT @ turns @ posed.orientations[:, joint]
    return rotation_vectors(local).clamp(*rig.pose_limits[:, joint])


def _with_joints(poses: Pose, source: Pose, joints: list[int], pinned: Tensor | None) -> Pose:
    rotations = poses.rotations.clone()
    rotations[:, joints] = source.rotations[:, joints]
    changed = replace(poses, rotations=rotations)
    return changed if pinned is None else changed.replaced(pinned, poses[pinned])
