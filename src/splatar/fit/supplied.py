"""Regressors' guesses, which start and steady the fit, and a dataset's own fit, which replaces it."""

from dataclasses import replace

import torch
from torch import Tensor

from splatar.body.expressions import convert, has_codes
from splatar.body.model import BodyModel
from splatar.body.parameters import shape_values, to_poses
from splatar.body.smplx.mouth import POUCH_VERTICES
from splatar.errors import SplatarError
from splatar.fit.evidence import Evidence
from splatar.fit.flame import with_pouch
from splatar.fit.freedom import FACE_JOINTS, ROTATION_VALUES, SKELETAL_VALUES, flatten
from splatar.fit.identity import Identity
from splatar.formats.motion import Pose
from splatar.formats.parameters import Parameters
from splatar.formats.skeleton import FINGER_JOINTS, JOINT
from splatar.geometry.cameras import CameraPath, transform
from splatar.geometry.rotations import rotation_matrices, rotation_vectors

# By how much a regressor usually misses: radians, and for the codes standard deviations.
_BODY_SPREAD, _FINGER_SPREAD, _JAW_SPREAD, _CODE_SPREAD = 0.1, 0.25, 0.03, 0.4
_PELVIS_SPREAD = 0.02  # metres between two body models' pelvis joints


def guided(
    evidence: Evidence,
    frames: Tensor,
    body: BodyModel,
    poses: Parameters | None,
    faces: Parameters | None,
    *,
    calibrated: bool = False,
) -> Evidence:
    """The evidence of the (T,) source `frames`, with what a body regressor and a face regressor expect of each.

    Poses in the world of `calibrated` cameras also say how far away the person is, which one camera cannot see.
    """
    if poses is None and faces is None:
        return evidence
    expected = flatten(body.rig.at_rest()).repeat(len(frames), 1)
    spreads, jaw = torch.full_like(expected, torch.inf), slice(3 * JOINT["jaw"], 3 * JOINT["jaw"] + 3)
    if poses is not None:
        known, found = poses_at(poses, frames, body)
        if calibrated and not poses.in_camera:
            place = slice(ROTATION_VALUES, SKELETAL_VALUES)
            expected[known, place], spreads[known, place] = found.translation, _PELVIS_SPREAD
        if not poses.in_camera:
            found = moved(evidence.cameras.viewmats[known], found)
        usual = torch.full((len(JOINT), 3), _BODY_SPREAD)
        usual[FINGER_JOINTS["left"].start :] = _FINGER_SPREAD
        usual[[JOINT[name] for name in ("pelvis", *FACE_JOINTS)]] = torch.inf
        expected[known, :ROTATION_VALUES], spreads[known, :ROTATION_VALUES] = (
            found.rotations.flatten(1),
            usual.flatten(),
        )
    if faces is not None:
        known, found = poses_at(faces, frames, body)
        expected[known, jaw], spreads[known, jaw] = found.rotations[:, JOINT["jaw"]], _JAW_SPREAD
        if has_codes(body.rig):
            expected[known, SKELETAL_VALUES:], spreads[known, SKELETAL_VALUES:] = found.expression, _CODE_SPREAD
    return replace(evidence, expected=expected, trust=spreads**-2)


def with_expected_head(body: BodyModel, faces: Parameters) -> BodyModel:
    """With the shape that a face regressor expects as the mean of the body's FLAME, if it has one."""
    if body.flame is None:
        return body
    template, joints = body.flame.shaped(shape_values(faces, len(body.flame.shape_basis)))
    return replace(body, flame=replace(body.flame, template=template, joints=joints))


def poses_at(parameters: Parameters, frames: Tensor, body: BodyModel) -> tuple[Tensor, Pose]:
    """Which of the (T,) source `frames` the parameters cover, and those frames' poses."""
    rows = {frame: row for row, frame in enumerate(parameters.frames.tolist())}
    poses, names = to_poses(parameters, body)
    chosen = torch.tensor([rows[frame] for frame in frames.tolist() if frame in rows], dtype=torch.long)
    return torch.tensor([frame in rows for frame in frames.tolist()]), convert(poses[chosen], names, body.rig)[0]


def moved(maps: Tensor, poses: Pose) -> Pose:
    """Each of T poses after its own (4, 4) rigid map, or all after one."""
    rotations = poses.rotations.clone()
    rotations[:, 0] = rotation_vectors(maps[..., :3, :3] @ rotation_matrices(rotations[:, 0]))
    return Pose(rotations, transform(maps, poses.translation[:, None])[:, 0], poses.expression)


def supplied_poses(
    parameters: Parameters,
    faces: Parameters | None,
    frames: Tensor,
    body: BodyModel,
    given: CameraPath,
    used: CameraPath,
) -> tuple[Tensor, Pose]:
    """Like `poses_at`, in the world of the `used` cameras. DECA's `faces` replace SMPL-X's own expression codes."""
    known, poses = poses_at(parameters, frames, body)
    if not parameters.in_camera:
        poses = moved(given.viewmats[known], poses)
    if faces is not None and parameters.expression_space != "flame":
        shown, found = poses_at(faces, frames[known], body)
        poses = replace(poses, expression=poses.expression.index_put((shown,), found.expression))
    return known, moved(used.viewmats[known].inverse(), poses)


def supplied_identity(parameters: Parameters, body: BodyModel, *, offsets: bool) -> Identity:
    """The person exactly as ExAvatar's SMPL-X has them: its face offsets move joints, and its joint offsets no skin."""
    identity = replace(Identity.mean(body), shape=shape_values(parameters, len(body.shape_basis)))
    if not offsets:
        return identity
    sizes = (len(body.template) - POUCH_VERTICES, 3), (len(body.joints), 3)
    face, pivots = (
        torch.tensor(given, dtype=torch.float32) if given.size else torch.zeros(size)
        for given, size in zip((parameters.face_offsets, parameters.joint_offsets), sizes, strict=True)
    )
    if (face.shape, pivots.shape) != sizes or body.joint_regressor is None:
        raise SplatarError("The supplied face and joint offsets were made for another body model.")
    face = with_pouch(body, face)
    shifts = body.joint_regressor @ face + pivots - (body.displaced(face).joints - body.joints)
    shifts[0] = 0
    return replace(identity, face_offsets=face, pivot_offsets=shifts)
