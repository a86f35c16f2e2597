"""The GLB character is valid, and moves and looks in other people's programs as the avatar does."""

import json
import os
import shutil
import subprocess
from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F
import trimesh
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from splatar import export_avatar
from splatar.export.atlas import texture_layout
from splatar.export.texture import bake_texture
from splatar.formats.images import read_image
from splatar.formats.skeleton import JOINT, JOINT_NAMES
from splatar.motion.playback import poses_at

from .mannequin import SHAPE, kick, mannequin, pattern, psnr
from .outside import READERS, gltf_of, in_three, validator_messages

SHAPES = {SHAPE: 0.5}


def unshaded(avatar):
    """A texture cannot follow the view."""
    return replace(avatar, shading=0 * avatar.shading)


@pytest.fixture(scope="module")
def glb(tmp_path_factory):
    out, motions = tmp_path_factory.mktemp("secret folder") / "me.glb", {"kick": kick(mannequin())}
    export_avatar(unshaded(mannequin()), out, motions=motions, frame=13, shapes=SHAPES, texture_size=512)
    return out


def assert_same_surface(vertices, pose):
    """Only vertices on more than four bones may differ."""
    misses = torch.from_numpy(KDTree(mannequin().posed_mesh(pose, SHAPES)).query(vertices)[0])
    assert misses.quantile(0.9) < 1e-4
    assert misses.max() < 0.02


def test_khronos_finds_no_fault(glb):
    assert validator_messages(glb) == []
    assert b"secret" not in glb.read_bytes()


def test_three_js_finds_the_names_and_plays_the_motion(glb):
    avatar = mannequin()
    found, motion = in_three(glb, 0.1), kick(avatar)
    assert found["bones"][:55] == list(JOINT_NAMES)
    assert len(set(found["bones"])) == len(avatar.body.joints)
    assert found["targets"] == [*avatar.body.rig.expression_names, SHAPE]
    assert found["clips"] == ["kick"]
    assert_same_surface(found["standing"], motion.poses[-1])
    assert_same_surface(found["played"], motion.poses[1])


def test_rotations_take_the_short_way_between_keys(glb):
    gltf, data = gltf_of(glb), glb.read_bytes()
    view = gltf["bufferViews"][gltf["accessors"][gltf["animations"][0]["samplers"][0]["output"]]["bufferView"]]
    binary = bytearray(data[-gltf["buffers"][0]["byteLength"] :])
    quats = torch.frombuffer(binary, dtype=torch.float32, offset=view["byteOffset"], count=12).view(3, 4)
    assert ((quats[1:] * quats[:-1]).sum(1) > 0).all()


def test_trimesh_finds_each_place_in_its_colour_skirt_included(tmp_path):
    avatar = unshaded(mannequin(skirt=True))
    export_avatar(avatar, tmp_path / "me.glb", texture_size=512)
    (mesh,) = trimesh.load_scene(tmp_path / "me.glb", process=False).geometry.values()
    assert mesh.bounds[0, 1] == pytest.approx(0, abs=1e-6)
    colors = trimesh.visual.uv_to_color(mesh.visual.uv[mesh.faces].mean(1), mesh.visual.material.baseColorTexture)
    body = avatar.body
    misses = (torch.tensor(colors[:, :3]) / 255 - pattern(body.template[body.faces].mean(1))).abs().amax(1)
    for region in ("skirt", "face", "left_hand", "feet", "teeth"):
        assert misses[body.regions[region][body.faces].all(1)].mean() < 0.06, region


@pytest.mark.slow
def test_a_mesh_without_uvs_is_unwrapped():
    body = replace(mannequin().body, corner_uvs=0 * mannequin().body.corner_uvs)
    uvs, squares = texture_layout(body)
    texture = bake_texture(unshaded(replace(mannequin(), body=body)), uvs, 1024, 1024)
    places = (2 * uvs.mean(1) - 1)[None, None]
    colors = F.grid_sample(torch.from_numpy(texture).permute(2, 0, 1)[None] / 255, places, align_corners=False)
    misses = (colors[0, :, 0].T - pattern(body.template[body.faces].mean(1))).abs().amax(1)
    assert squares == 1
    assert misses.quantile(0.95) < 0.1


@pytest.mark.slow
def test_blender_plays_poses_and_renders_it(glb, tmp_path):
    if not (blender := shutil.which("blender")):
        pytest.skip("blender is not on the PATH")
    avatar, knee = unshaded(mannequin()), JOINT["left_knee"]
    played, posed = (poses_at(kick(avatar), torch.tensor([0.3]))[0] for _ in range(2))
    bent = Rotation.from_rotvec(posed.rotations[knee].numpy()) * Rotation.from_rotvec([0.8, 0, 0])
    posed.rotations[knee] = torch.from_numpy(bent.as_rotvec())
    posed.expression[avatar.body.rig.expression_names.index("mouthPucker")] = 1
    camera = avatar.camera(posed, 300, 400)
    job = {"glb": str(glb), "out": str(tmp_path), "fps": 10, "frame": 3, "size": [300, 400]}
    job |= {"turns": {"left_knee": [[1, 0, 0], 0.8]}, "keys": {"mouthPucker": 1}}
    job |= {"viewmat": camera.viewmat.tolist(), "focal": float(camera.K[0, 0])}
    (tmp_path / "job.json").write_text(json.dumps(job))
    script = ["--python-exit-code", "1", "--python", READERS / "in_blender.py", "--", tmp_path / "job.json"]
    # With this environment's Python on the PATH, Debian's Blender would take it for its own.
    environment = {"PATH": os.defpath, "HOME": str(tmp_path)}
    subprocess.run([blender, "--background", "--factory-startup", *script], check=True, env=environment)

    found = json.loads((tmp_path / "found.json").read_text())
    assert set(JOINT_NAMES) <= set(found["bones"])
    assert found["keys"] == [*avatar.body.rig.expression_names, SHAPE]
    assert_same_surface(found["played"], played)
    assert_same_surface(found["posed"], posed)
    picture = torch.from_numpy(read_image(tmp_path / "picture.png")) / 255
    wanted, alpha = avatar.render(posed, camera, SHAPES)
    theirs, ours = picture[..., 3] > 0.95, alpha > 0.95
    assert (theirs & ours).sum() / (theirs | ours).sum() > 0.85
    assert psnr(picture[..., :3], wanted, theirs & ours) > 22
