"""Parameters in any axes play upright, on the floor, at their own speed."""

import json
import logging
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation
from torch.testing import assert_close

from splatar import Motion, SplatarError
from splatar.formats.motion import USUAL_LEG_LENGTH, leg_length
from splatar.formats.skeleton import JOINT
from splatar.geometry.cameras import look_at, transform
from splatar.motion.builtin import BUILT_IN
from splatar.motion.kinematics import joint_positions
from splatar.motion.playback import duration, poses_at, resampled
from splatar.motion.sources import read_motion, read_take

from .skeletons import degrees_off

COUNT = 60


def stroll(avatar):
    """(T, 55, 3) and (T, 3), with y up: knees that bend a little, and a steady 1 m/s along x."""
    rotations = np.tile(avatar.pose().rotations.numpy(), (COUNT, 1, 1))
    rotations[:, JOINT["left_knee"], 0] = 0.3 + 0.3 * np.sin(np.arange(COUNT) / 5)
    return rotations, avatar.pose().translation.numpy() + np.arange(COUNT)[:, None] * (1 / 30, 0, 0)


def turned(rotations, translation, degrees):
    world, rotations = Rotation.from_euler("xyz", degrees, degrees=True), rotations.copy()
    rotations[:, 0] = (world * Rotation.from_rotvec(rotations[:, 0])).as_rotvec()
    return rotations, world.apply(translation)


def soles(avatar, motion):
    return avatar.posed_mesh(motion.poses[::3])[..., 1].amin(1)


def layouts(rotations, translation):
    flat, hands = rotations.reshape(COUNT, -1), {"left_hand_pose": rotations[:, 25:40]}
    parts = {"global_orient": rotations[:, 0], "body_pose": rotations[:, 1:22], "transl": translation}
    matrices = Rotation.from_rotvec(rotations[:, 1:22]).as_matrix()
    return {
        "SMPL": {"poses": np.c_[flat[:, :66], np.zeros((COUNT, 6))], "trans": translation},
        "SMPL-H": {"poses": np.c_[flat[:, :66], flat[:, 75:]], "trans": translation, "mocap_framerate": 30},
        "SMPL-X": {"poses": flat, "trans": translation, "mocap_frame_rate": 30, "markers": np.array([{}])},
        "parts": parts | {"left_hand_pose": np.zeros((COUNT, 45))},
        "flat hands": parts | hands | {"right_hand_pose": rotations[:, 40:], "flat_hand_mean": True},
        "matrices": parts | {"body_pose": matrices},
    }


@pytest.mark.parametrize(
    ("layout", "degrees"),
    [
        *((name, (0, 0, 0)) for name in ("SMPL", "SMPL-H", "parts", "flat hands", "matrices")),
        *(("SMPL-X", (90, 0, 90)), ("SMPL-H", (90, 0, 0)), ("SMPL", (180, 0, 0)), ("parts", (160, 0, 0))),
    ],
)
def test_any_layout_and_axes_give_the_same_motion(avatar, tmp_path, layout, degrees):
    rotations, translation = stroll(avatar)
    np.savez(tmp_path / "take.npz", **layouts(*turned(rotations, translation, degrees))[layout])
    motion = read_motion(avatar, tmp_path / "take.npz")
    assert_close(motion.poses.rotations[:, 1:], torch.tensor(rotations[:, 1:]))
    assert motion.poses.rotations[:, 0].abs().max() < (0.1 if degrees[0] % 90 else 1e-4)
    speed = (motion.poses.translation[-1] - motion.poses.translation[0]) / duration(motion)
    assert_close(speed, torch.tensor([leg_length(avatar.body.joints) / USUAL_LEG_LENGTH, 0, 0]), atol=0.01, rtol=0)
    assert soles(avatar, motion).abs().max() < 0.01


def test_one_who_lies_on_the_floor_stays_there_and_up_overrules(avatar):
    poses = stroll(avatar)[0].reshape(COUNT, -1)  # along y, in AMASS's world with z up
    arrays = {"poses": poses, "trans": np.tile((0, 3, 0.12), (COUNT, 1)), "mocap_framerate": 30}
    lying, standing = (
        joint_positions(avatar.body, read_take(avatar, arrays, up=up).motion.poses) for up in (None, "y")
    )
    assert lying[0, JOINT["head"], 1] < 0.4
    assert standing[0, JOINT["head"], 1] > 1.3


def test_a_jump_is_kept_and_a_drift_is_not(avatar):
    rotations, translation = stroll(avatar)
    flight = np.clip(0.3 - 4.9 * ((np.arange(COUNT) - 30) / 30) ** 2, 0, None)
    translation[:, 1] += flight + np.linspace(0.5, 0.6, COUNT)
    motion = read_motion(avatar, layouts(rotations, translation)["SMPL"])
    assert_close(soles(avatar, motion), torch.tensor(flight[::3]).float(), atol=0.035, rtol=0)


def test_legs_that_were_never_seen_stand_still(avatar):
    wave = BUILT_IN["wave"](avatar)
    wave.poses.rotations[:, 0, 2] = 0.15 * torch.arange(len(wave.poses)).div(10).sin()
    poses = read_motion(avatar, replace(wave, leg_length=0.7)).poses
    ankles = joint_positions(avatar.body, poses)[:, JOINT["left_ankle"]]
    assert (ankles - ankles[0]).abs().max() < 0.04
    assert_close(poses.rotations[:, 0], wave.poses.rotations[:, 0])


@pytest.mark.parametrize("name", BUILT_IN)
def test_an_avatars_own_motion_is_left_as_it_is(avatar, tmp_path, name):
    motion = BUILT_IN[name](avatar)
    motion.save(tmp_path / "motion.npz")
    assert_close(vars(read_motion(avatar, tmp_path).poses), vars(motion.poses), atol=0, rtol=0)
    assert soles(avatar, motion).abs().max() < 0.005


def test_cameras_go_with_the_motion_into_the_upright_world(avatar):
    rotations, translation = (torch.tensor(part).float() for part in turned(*stroll(avatar), (130, 20, 0)))
    own = BUILT_IN["turntable"](avatar, COUNT)
    own = replace(own, poses=replace(own.poses, rotations=rotations, translation=translation))
    take, viewmat = read_take(avatar, own), look_at(torch.tensor([1.0, 2, 3]), torch.zeros(3))
    assert soles(avatar, take.motion).abs().max() < 0.02
    before, after = (joint_positions(avatar.body, motion.poses) for motion in (own, take.motion))
    assert_close(transform(take.placement.viewmats(viewmat), after), transform(viewmat, before), atol=1e-4, rtol=0)
    assert_close(take.placement.inverse().poses(take.motion.poses).translation, translation, atol=1e-4, rtol=0)


def test_resampling_keeps_the_timing_over_gaps_and_the_short_way_round(avatar):
    motion = BUILT_IN["turntable"](avatar, 61)
    again = resampled(motion.select([0, 7, 25, 40, 60]), 15)
    assert len(again.poses) == 31
    assert_close(
        *(joint_positions(avatar.body, poses) for poses in (again.poses, motion.poses[::2])), atol=1e-4, rtol=0
    )
    assert_close(poses_at(motion.select([3]), torch.tensor([-1.0, 9.0])).rotations, motion.poses.rotations[[3, 3]])


def test_an_exavatar_folder_plays_and_names_the_codes_left_out(avatar, tmp_path, caplog):
    rotations, translation = turned(*stroll(avatar), (180, 0, 0))
    (folder := tmp_path / "smplx_optimized" / "smplx_params_smoothed").mkdir(parents=True)
    for frame in range(5, COUNT, 2):
        values = {"root_pose": rotations[frame, 0], "body_pose": rotations[frame, 1:22], "trans": translation[frame]}
        values |= {"jaw_pose": np.array([0.2, 0, 0]), "lhand_pose": np.zeros((15, 3)), "expr": np.ones(50)}
        (folder / f"{frame}.json").write_text(json.dumps({name: value.tolist() for name, value in values.items()}))
    with caplog.at_level(logging.WARNING):
        motion = read_motion(avatar, tmp_path)
    assert duration(motion) == pytest.approx(54 / 30)
    assert motion.poses.rotations[:, 0].abs().max() < 0.1
    assert (motion.poses.rotations[:, JOINT["jaw"], 0] == 0.2).all()
    assert not motion.poses.expression.any()
    assert "flame_0 and 49 more" in caplog.text


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"weights": np.zeros(3)}, "holds no motion"),
        ({"poses": np.zeros((5, 17))}, "no SMPL"),
        ({"poses": np.zeros((0, 72))}, "no SMPL|no pose"),
        ({"poses": np.full((5, 72), np.nan)}, "not finite"),
        ({"poses": np.zeros((5, 72)), "fps": 0}, "frame rate"),
        ({"poses": np.zeros((5, 72)), "fps": 1e-6}, "limits"),
        ({"poses": np.full((5, 72), 1e30)}, "beyond"),
        ({"poses": np.array([print])}, "damaged"),
    ],
)
def test_a_foreign_archive_is_refused(avatar, tmp_path, arrays, message):
    np.savez(tmp_path / "take.npz", **arrays)
    with pytest.raises(SplatarError, match=message):
        read_motion(avatar, tmp_path / "take.npz")


def test_a_motion_saved_after_retargeting_stays_the_same(avatar, tmp_path):
    motion = read_motion(avatar, layouts(*stroll(avatar))["SMPL"])
    motion.save(tmp_path / "kept.npz")
    assert_close(vars(read_motion(avatar, Motion.load(tmp_path / "kept.npz")).poses), vars(motion.poses))


def test_tensors_play_as_arrays_do_and_unnamed_numbers_or_fbx_get_advice(avatar, tmp_path):
    rows = torch.linspace(0, 0.2, 3 * 63).view(3, 63)
    plain, fitted = (read_motion(avatar, {"body_pose": each}) for each in (rows.numpy(), rows.clone().requires_grad_()))
    assert_close(vars(fitted.poses), vars(plain.poses))
    (tmp_path / "Samba Dancing.FBX").touch()
    for source, advice in (rows.numpy(), "name them"), (tmp_path / "Samba Dancing.FBX", "Blender"):
        with pytest.raises(SplatarError, match=advice):
            read_motion(avatar, source)


def test_amass_agrees_with_its_own_markers(avatar, samples):
    """The markers lie on the skin, a few centimetres from the joints."""
    path = samples / "motions" / "amass-smplh.npz"
    take, file = read_take(avatar, path), np.load(path)
    markers = dict(zip(file["marker_labels"].astype(str), file["marker_data"].swapaxes(0, 1), strict=True))
    pairs = {"knee": ("KNE", "KNI"), "ankle": ("ANK",), "elbow": ("ELB", "IEL"), "wrist": ("IWR", "OWR")}
    places = {
        f"{side}_{name}": np.mean([markers[side[0].upper() + label] for label in labels], 0)
        @ take.placement.turn.T.numpy()
        for side in ("left", "right")
        for name, labels in pairs.items()
    }
    bones = [
        (f"{side}_{a}", f"{side}_{b}") for side in ("left", "right") for a, b in (("knee", "ankle"), ("elbow", "wrist"))
    ]
    assert take.placement.turn[1].tolist() == [0, 0, 1]
    assert degrees_off(avatar, take.motion.poses, places, bones).mean() < 10
