"""One performance gives one motion, however its BVH file is written."""

import bvhio
import numpy as np
import pytest
import torch
from torch.testing import assert_close

from splatar import SplatarError
from splatar.formats.motion import leg_length
from splatar.formats.skeleton import JOINT
from splatar.motion.kinematics import joint_positions, orientation
from splatar.motion.sources import read_motion
from splatar.motion.turns import angle_between

from .skeletons import FPS, FRAMES, LIMBS, NAMINGS, SPEED, bvh_text, degrees_off, performance


@pytest.fixture
def read(avatar, tmp_path):
    def read(content, name="take.bvh"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_motion(avatar, tmp_path / name)

    return read


@pytest.mark.parametrize(
    "style",
    [
        *({"naming": naming} for naming in NAMINGS),
        *({"rest": rest} for rest in ("A", "arms down", "knot")),
        *({"axes": axes} for axes in ((90, 0, 0), (180, 0, 0), (0, 90, 0), (0, 0, -90))),
        *({"unit": 1}, {"unit": 17.7}, {"order": "XYZ"}, {"positions": "whole"}, {"positions": "added"}),
        {"naming": "Mixamo", "rest": "knot", "axes": (90, 0, 0), "unit": 1},
    ],
    ids=str,
)
def test_limbs_head_and_steps_follow_the_file(avatar, read, style):
    motion, (turns, places) = read(bvh_text(**style)), performance()
    fingers = [(f"{side}_index2", f"{side}_index3") for side in ("left", "right")]
    assert degrees_off(avatar, motion.poses, places, LIMBS + fingers).max() < (4 if "knot" in style.values() else 0.2)
    head = orientation(motion.poses.rotations, JOINT["head"])
    assert angle_between(head, torch.tensor(turns["head"].as_matrix()).float()).max() < 0.05
    assert (motion.fps, len(motion.poses)) == (FPS, FRAMES)
    travel = motion.poses.translation[-1] - motion.poses.translation[0]
    assert float(travel[2]) == pytest.approx(
        SPEED * (FRAMES - 1) / FPS * leg_length(avatar.body.joints) / 0.9, abs=0.01
    )
    assert avatar.posed_mesh(motion.poses[::4])[..., 1].amin(1).abs().max() < 0.06


@pytest.mark.parametrize("rest", ["A", "arms down", "knot"])
def test_the_rest_pose_does_not_twist_the_limbs(read, rest):
    plain, other = (read(bvh_text(rest=name)).poses.rotations for name in ("T", rest))
    for name in "left_shoulder", "right_elbow", "left_wrist", "right_hip", "left_ankle":
        assert angle_between(orientation(plain, JOINT[name]), orientation(other, JOINT[name])).max() < 0.3, name


def test_a_t_pose_before_the_take_is_left_out(read):
    lines = bvh_text().replace(f"Frames: {FRAMES}", f"Frames: {FRAMES + 1}").splitlines()
    lines.insert(-FRAMES, " ".join("0" for _ in lines[-1].split()))
    assert_close(read("\n".join(lines)).poses.rotations, read(bvh_text()).poses.rotations)


def test_rigifys_head_is_found_and_a_nameless_one_is_reported(read, caplog):
    assert_close(read(bvh_text().replace("Head", "spine.006")).poses.rotations, read(bvh_text()).poses.rotations)
    assert not caplog.text
    read(bvh_text().replace("Head", "Joint7"))
    assert "head stays still" in caplog.text


def test_a_file_from_windows_reads_the_same(read):
    text = bvh_text("Mixamo").replace("mixamorig", "Zoë").replace("\n", " \r\n").replace(" ", "\t")
    saved = read(("\r\n" + text + "\r\n").encode("utf-8-sig"), "Zoë's take.BVH")
    assert_close(saved.poses.rotations, read(bvh_text()).poses.rotations)


@pytest.mark.parametrize("share", [0, 0.01, 0.1, 0.2, 0.5, 0.99])
def test_a_file_cut_short_is_refused(read, share):
    text = bvh_text()
    with pytest.raises(SplatarError, match=r"cut short|not a BVH"):
        read(text[: int(share * len(text))])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("LeftForeArm", "Joint7", "left elbow"),
        ("Xrotation", "Wrotation", "skeleton"),
        ("}\n}", "}", "skeleton"),
        ("Time: 0.041667", "Time: 0", "frame time"),
        ("Frames: 24", "Frames: 900000000", "limits"),
        ("100.00000", "nan", "damaged"),
    ],
)
def test_a_damaged_or_foreign_file_is_refused(read, old, new, message):
    with pytest.raises(SplatarError, match=message):
        read(bvh_text().replace(old, new))


@pytest.mark.parametrize(
    ("name", "limbs", "skipped"),
    [("walk", "Hip Knee Ankle Shoulder Elbow Wrist", 0), ("dance", "UpLeg Leg Foot Arm ForeArm Hand", 1)],
)
def test_real_files_agree_with_another_library(avatar, samples, name, limbs, skipped):
    """bvhio's own reading of the frames, and its own kinematics."""
    path = samples / "motions" / f"{name}.bvh"
    poses, root = read_motion(avatar, path).poses, bvhio.readAsHierarchy(str(path))
    ours = dict(zip(("hip", "knee", "ankle", "shoulder", "elbow", "wrist"), limbs.split(), strict=True))
    names = {f"{side.lower()}_{name}": side + part for side in ("Left", "Right") for name, part in ours.items()}
    rows, places = list(range(0, len(poses), len(poses) // 20)), {name: [] for name in names}
    for row in rows:
        joints = {joint.Name: joint for joint, _, _ in root.loadPose(row + skipped).layout()}
        for name, theirs in names.items():
            places[name].append(np.array(joints[theirs].PositionWorld))
    assert degrees_off(avatar, poses[rows], places).mean() < 0.5
    joints = joint_positions(avatar.body, poses)
    assert (joints[:, JOINT["head"], 1] > joints[:, JOINT["pelvis"], 1] + 0.3).all()


def test_a_take_past_the_limits_is_refused_from_its_header(read):
    header = bvh_text().partition("Frames:")[0]
    with pytest.raises(SplatarError, match="the limits are 500,000 poses and 4 hours"):
        read(header + "Frames: 500001\nFrame Time: 0.01\n")
