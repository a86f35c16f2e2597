"""The named poses are ones that a body can take, and do what their names say."""

import pytest

from splatar.formats.skeleton import JOINT
from splatar.motion.poses import BODY_POSES, EXPRESSIONS, HAND_POSES, named_pose


def region(avatar, name, **pose):
    return avatar.posed_mesh(named_pose(avatar, **pose))[avatar.body.regions[name]]


@pytest.mark.parametrize(
    "names",
    [
        {kind: name}
        for kind, table in (("body", BODY_POSES), ("face", EXPRESSIONS), ("hands", HAND_POSES))
        for name in table
    ],
    ids=str,
)
def test_every_pose_stands_on_its_feet_within_the_joints_limits(avatar, names):
    pose, (lowest, highest) = named_pose(avatar, **names), avatar.body.rig.pose_limits
    outside = ((pose.rotations < lowest - 1e-6) | (pose.rotations > highest + 1e-6)).any(1)
    assert [name for name, joint in JOINT.items() if outside[joint]] == []
    assert region(avatar, "feet", **names)[:, 1].min() == pytest.approx(0, abs=1e-5)


def test_the_body_poses_are_hard(avatar):
    crown = region(avatar, "head")[:, 1].max()
    assert region(avatar, "left_hand", body="arms overhead")[:, 1].min() > crown
    assert region(avatar, "head", body="squat")[:, 1].max() < 0.75 * crown
    assert region(avatar, "feet", body="high kick")[:, 1].max() > 0.7 * crown
    assert region(avatar, "right_hand", body="T-pose")[:, 0].min() < -0.45 * crown


def test_a_squat_keeps_the_soles_flat(avatar):
    standing, squatting = (region(avatar, "feet", body=name)[:, 1] for name in (None, "squat"))
    assert squatting[standing < 0.005].max() < 0.03


def test_a_stride_has_both_feet_down_and_far_apart(avatar):
    feet = region(avatar, "feet", body="full stride")
    front, rear = feet[feet[:, 2] > 0], feet[feet[:, 2] < 0]
    assert max(front[:, 1].min(), rear[:, 1].min()) < 0.03
    assert front[:, 2].mean() - rear[:, 2].mean() > 0.7


@pytest.mark.parametrize("hand", ["left_hand", "right_hand"])
def test_spread_fingers_are_wider_and_longer_than_a_fist(avatar, hand):
    fist, spread = (region(avatar, hand, body="hands up", hands=name) for name in ("fist", "spread fingers"))
    assert ((spread.amax(0) - spread.amin(0))[:2] > 1.4 * (fist.amax(0) - fist.amin(0))[:2]).all()


@pytest.mark.parametrize(
    ("face", "part"), [("smile", "lips"), ("open mouth", "teeth"), ("blink", "face"), ("gaze aside", "iris")]
)
def test_each_expression_moves_its_part_of_the_face(avatar, face, part):
    assert (region(avatar, part, face=face) - region(avatar, part)).norm(dim=1).max() > 0.003
