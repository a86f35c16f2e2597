"""Skinning agrees with Anny's own code, and obeys the laws of a symmetric, rigid skeleton."""

import math
from dataclasses import replace

import pytest
import roma
import torch
from anny.skinning.skinning import dense_linear_blend_skinning
from anny.utils.kinematics import forward_kinematic, get_kinematic_chain

from splatar.body.postures import curled_fingers, mirrored, symmetric_pose
from splatar.formats.motion import Pose
from splatar.formats.skeleton import FINGERS, JOINT, JOINT_COUNT

FLIP = torch.tensor([-1.0, 1.0, 1.0])


def noise(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(0))


def pose_of(body, rotations):
    return replace(body.rig.at_rest(), rotations=rotations)


def mesh(body, rotations):
    return body.posed(body.template, body.joints, pose_of(body, rotations))


def joints(body, rotations):
    transforms = body.rig.bone_transforms(body.joints, pose_of(body, rotations))
    moved = (transforms[..., :3] @ body.joints[..., None])[..., 0] + transforms[..., 3]
    return dict(zip(JOINT, moved, strict=False))


def test_skinning_agrees_with_annys_kinematics(body_model):
    rig = replace(body_model.rig, twist_shares=torch.zeros_like(body_model.rig.twist_shares))
    body = replace(body_model, rig=rig)
    vertices, heads = body.shaped(noise(len(body.shape_basis)))
    rotations = 0.5 * noise(JOINT_COUNT, 3)
    rotations[JOINT["jaw"]] = 0

    # In Anny's terms, a bone's rest orientation is the inverse of bind_to_zero, and its reference the identity.
    count = len(heads)
    rest = roma.Rigid(rig.bind_to_zero.mT, heads).to_homogeneous()
    local = roma.rotvec_to_rotmat(torch.cat([rotations, torch.zeros(count - JOINT_COUNT, 3)]))
    deltas = roma.Rigid(local, torch.zeros(count, 3)).to_homogeneous()
    chain = get_kinematic_chain(rig.parents.tolist())
    transforms, _ = forward_kinematic(chain, rest[None], deltas[None], "local-bone", torch.eye(3).expand(count, 3, 3))
    expected = dense_linear_blend_skinning(vertices[None], body.weights, transforms)[0]

    torch.testing.assert_close(body.posed(vertices, heads, pose_of(body, rotations)), expected, atol=1e-5, rtol=0)


def test_the_zero_pose_is_a_t_with_flat_hands(body_model):
    zero = torch.zeros(JOINT_COUNT, 3)
    at = joints(body_model, zero)
    for start, end, direction in [
        ("left_shoulder", "left_wrist", (1, 0, 0)),
        ("left_wrist", "left_middle3", (1, 0, 0)),
        ("left_hip", "left_ankle", (0, -1, 0)),
        ("pelvis", "head", (0, 1, 0)),
    ]:
        cosine = torch.cosine_similarity(at[end] - at[start], torch.tensor(direction).float(), dim=0)
        assert cosine > math.cos(math.radians(8)), (start, end)
    assert at["left_thumb3"][2] > at["left_index3"][2] > at["left_pinky3"][2]
    vertices, regions = mesh(body_model, zero), body_model.regions
    height, depth = (vertices[regions["left_hand"], axis].aminmax() for axis in (1, 2))
    assert height.max - height.min < 0.4 * (depth.max - depth.min)


def test_a_mirrored_pose_gives_the_mirrored_body(body_model):
    vertices, heads = body_model.shaped(noise(len(body_model.shape_basis)))
    rotations = 0.4 * noise(JOINT_COUNT, 3)
    rotations[JOINT["jaw"]] = 0
    one, other = (body_model.posed(vertices, heads, pose_of(body_model, r)) for r in (rotations, mirrored(rotations)))
    torch.testing.assert_close(one[body_model.mirror] * FLIP, other, atol=2e-4, rtol=0)


def test_the_pelvis_moves_the_body_rigidly(body_model):
    rotations = 0.4 * noise(JOINT_COUNT, 3)
    rotations[0] = 0
    turn, shift = torch.tensor([0.3, 2.0, -1.0]), torch.tensor([1.0, 2.0, 3.0])
    pose = Pose(torch.cat([turn[None], rotations[1:]]), shift, body_model.rig.at_rest().expression)
    expected = mesh(body_model, rotations) @ roma.rotvec_to_rotmat(turn).T + shift
    moved = body_model.posed(body_model.template, body_model.joints, pose)
    torch.testing.assert_close(moved, expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize(("joint", "axis"), [("left_wrist", 0), ("left_shoulder", 0), ("left_hip", 1)])
def test_twist_bones_keep_a_twisted_limb_from_pinching(body_model, joint, axis):
    def worst_pinch(rig):
        """The most volume that skinning takes from the neighbourhood of any vertex."""
        rotations = torch.zeros(JOINT_COUNT, 3)
        rotations[JOINT[joint], axis] = -1.5
        bones = rig.bone_transforms(body_model.joints, pose_of(body_model, rotations))[..., :3]
        return 1 - torch.linalg.det(torch.tensordot(body_model.weights, bones, 1)).min()

    plain = replace(body_model.rig, twist_shares=0 * body_model.rig.twist_shares)
    assert worst_pinch(body_model.rig) < 0.75 * worst_pinch(plain)


def test_the_jaw_joint_opens_the_mouth_and_swings_it(body_model):
    closed = mesh(body_model, torch.zeros(JOINT_COUNT, 3))
    for rotation, axis, sign in [((0.2, 0, 0), 1, -1), ((0, 0.1, 0), 0, 1)]:
        moved = mesh(body_model, symmetric_pose({"jaw": rotation})) - closed
        assert (sign * moved[body_model.regions["teeth"], axis]).max() > 0.005
        assert not moved[body_model.regions["left_hand"]].any()


def test_limits_hold_the_relaxed_stand_and_a_fist_and_are_symmetric(body_model):
    low, high = limits = body_model.rig.pose_limits
    for rotations in (body_model.rig.rest_pose, curled_fingers(dict.fromkeys(FINGERS, 1.0))):
        assert ((low <= rotations) & (rotations <= high)).all()
    torch.testing.assert_close(mirrored(limits).sort(0).values, limits)


def test_a_fist_brings_the_fingers_under_the_palm(body_model):
    at = joints(body_model, curled_fingers(dict.fromkeys(FINGERS, 1.0)))
    for finger in ("index", "middle", "ring", "pinky"):
        assert at[f"left_{finger}3"][0] < at[f"left_{finger}1"][0]
        assert at[f"left_{finger}3"][1] < at[f"left_{finger}1"][1] - 0.01
