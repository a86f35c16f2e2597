"""An avatar poses and renders from its own file, and refuses a damaged one."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
import roma
import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch.testing import assert_close

from splatar import Avatar, SplatarError
from splatar.avatar.file import AVATAR_VERSION
from splatar.avatar.rows import AXES

from ..train.studio import small_run


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return small_run(tmp_path_factory)[1] / "avatar.safetensors"


@pytest.fixture(scope="module")
def avatar(file):
    return Avatar.load(file)


@pytest.fixture(scope="module")
def pose(avatar):
    return avatar.pose({"left_shoulder": (0, 0, 0.3), "right_knee": (1, 0, 0)}, {"mouthPucker": 1})


def test_saving_keeps_the_picture(avatar, pose, tmp_path):
    torch.manual_seed(0)
    rows = avatar.rows.clone()
    rows[:, AXES] = (rows[:, AXES].view(-1, 3, 3) @ torch.randn(len(rows), 3, 3)).flatten(1)  # skewed and mirrored
    changed = replace(avatar, rows=rows, blend_shapes={"big.nose": 0.01 * torch.randn_like(avatar.body.template)})
    changed.save(tmp_path / "Zoë's avatar")
    view = pose, avatar.camera(pose, 96, 128), {"big.nose": 0.5}
    assert_close(Avatar.load(tmp_path / "Zoë's avatar").render(*view), changed.render(*view), atol=5e-3, rtol=0)


def test_the_file_needs_no_other(file, avatar, tmp_path):
    shutil.copy(file, tmp_path / "me")
    script = "import splatar; me = splatar.Avatar.load('me'); pose = me.pose()\n"
    script += "print(float(me.render(pose, me.camera(pose, 64, 64))[0].sum()))"
    homeless = os.environ | {"SPLATAR_CACHE": str(tmp_path / "cache")}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=homeless)
    assert float(printed) == pytest.approx(avatar.render(avatar.pose(), avatar.camera(avatar.pose(), 64, 64))[0].sum())
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize("size", [(96, 128), (128, 40)])
def test_the_default_camera_frames_the_person(avatar, pose, size):
    covered = avatar.render(pose, avatar.camera(pose, *size))[1] > 0.5
    assert covered.sum() == covered[1:-1, 1:-1].sum()
    assert max(covered.any(0).float().mean(), covered.any(1).float().mean()) > 0.75


def test_moving_person_and_camera_together_changes_nothing(avatar, pose):
    camera, world = avatar.camera(pose, 96, 128), torch.eye(4)
    world[:3, :3], world[:3, 3] = roma.rotvec_to_rotmat(turn := torch.tensor([0.3, 2.0, -0.5])), torch.tensor([1, 2, 3])
    moved = replace(pose, rotations=torch.cat([turn[None], pose.rotations[1:]]))
    moved = replace(moved, translation=world[:3, :3] @ pose.translation + world[:3, 3])
    after = avatar.render(moved, replace(camera, viewmat=camera.viewmat @ world.inverse()))[0]
    assert (after - avatar.render(pose, camera)[0]).abs().mean() < 1e-4


def test_a_camera_that_looks_away_sees_nothing(avatar, pose):
    behind = replace(pose, translation=torch.tensor([0, 0, 50.0]))
    assert not avatar.render(behind, avatar.camera(pose, 32, 32))[1].any()


def test_blend_shapes_add_to_the_bind_pose_by_their_weights(avatar, pose):
    wide, deep = (avatar.body.template * torch.tensor(axis) for axis in ([0.3, 0, 0], [0, 0, 0.5]))
    shaped, camera = replace(avatar, blend_shapes={"wide": wide, "deep": deep}), avatar.camera(pose, 96, 128)
    assert torch.equal(shaped.render(pose, camera, {"wide": 0})[0], avatar.render(pose, camera)[0])
    expected = replace(avatar, body=avatar.body.displaced(0.5 * wide - deep)).posed_mesh(pose)
    assert_close(shaped.posed_mesh(pose, {"wide": 0.5, "deep": -1}), expected)
    assert shaped.render(pose, camera, {"wide": 1})[1].sum() > 1.1 * avatar.render(pose, camera)[1].sum()


def test_unknown_names_are_refused_with_the_known_ones(avatar, pose):
    with pytest.raises(SplatarError, match=r"joint 'tail'.*left_knee"):
        avatar.pose({"tail": (0, 0, 1)})
    with pytest.raises(SplatarError, match=r"expression 'smirk'.*mouthPucker"):
        avatar.pose(expression={"smirk": 1})
    with pytest.raises(SplatarError, match="blend shape 'wide'"):
        avatar.posed_mesh(pose, {"wide": 1})


def contents(file):
    with safe_open(file, "pt") as opened:
        return {name: opened.get_tensor(name) for name in opened.keys()}, opened.metadata()  # noqa: SIM118


def test_a_truncated_foreign_or_newer_file_is_refused(file, body_path, tmp_path):
    tensors, metadata = contents(file)
    header = json.loads(metadata["splatar"]) | {"version": AVATAR_VERSION + 1}
    save_file(tensors, tmp_path / "newer", {"splatar": json.dumps(header)})
    (tmp_path / "cut").write_bytes(file.read_bytes()[:-1])
    for path, reason in {tmp_path / "newer": "format", tmp_path / "cut": "damaged", body_path: "body model"}.items():
        with pytest.raises(SplatarError, match=reason):
            Avatar.load(path)


DAMAGES = {
    "shortened": lambda array: array[:-1].contiguous(),
    "out of range": lambda array: torch.full_like(array, torch.nan if array.is_floating_point() else 10**6),
    "retyped": lambda array: array.double(),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_file_with_a_damaged_array_is_refused_or_still_renders(file, tmp_path, damage):
    tensors, metadata = contents(file)
    failures = {}
    for name, array in tensors.items():
        if name.startswith(("body.regions.", "body.landmarks.")) or not array.numel():
            continue  # no render reads these
        save_file(tensors | {name: DAMAGES[damage](array)}, tmp_path / "damaged", metadata)
        try:
            avatar = Avatar.load(tmp_path / "damaged")
            image, alpha = avatar.render(avatar.pose(), avatar.camera(avatar.pose(), 32, 32))
            assert image.isfinite().all() and alpha.any(), "no picture"
        except SplatarError as error:
            assert "damaged" in str(error)
        except Exception as error:
            failures[name] = type(error).__name__
    assert not failures
