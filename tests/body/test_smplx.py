"""Files in the formats of SMPL-X and FLAME give the meshes that the `smplx` package gives, and a whole body model."""

import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from splatar.body.expressions import ARKIT_NAMES, code_names, convert
from splatar.body.files import model_files
from splatar.body.parameters import to_poses
from splatar.body.parts import body_parts
from splatar.body.smplx.assets import FLAME_JOINTS, LIPS, read_assets
from splatar.body.smplx.mouth import POUCH_VERTICES
from splatar.cli.pipeline.requirements import missing_files
from splatar.errors import SplatarError
from splatar.fit.figure import Figure
from splatar.fit.supplied import supplied_identity
from splatar.formats.landmarks import FACE_68, LANDMARK_GROUPS
from splatar.formats.motion import Pose
from splatar.formats.parameters import Parameters
from splatar.formats.skeleton import JOINT
from splatar.geometry.cameras import CameraPath, intrinsics, look_at
from splatar.render.triangles import rasterize_triangles
from splatar.settings.body import BodySettings
from splatar.settings.load import resolve

from .downloads import stand_in

PARTS = {"global_orient": 3, "body_pose": 63, "jaw_pose": 3, "leye_pose": 3, "reye_pose": 3, "transl": 3}
PARTS |= {"left_hand_pose": 45, "right_hand_pose": 45, "expression": 50}
FACE = LANDMARK_GROUPS["face"].start + torch.tensor(FACE_68)


@pytest.fixture(scope="module")
def body():
    return stand_in().body


@pytest.fixture(scope="module")
def oracle(body):
    """The package's SMPL-X, with FLAME's expressions as ExAvatar puts them in."""
    options = {"num_betas": 100, "num_expression_coeffs": 50, "use_pca": False, "use_face_contour": True}
    model = pytest.importorskip("smplx").create(
        str(stand_in().folder / "models"), "smplx", gender="male", batch_size=4, **options
    )
    model.expr_dirs[body.flame_vertices] = torch.tensor(stand_in().flame_arrays["shapedirs"][..., 300:350]).float()
    return model.requires_grad_(False)


def random_values(**changes):
    torch.manual_seed(0)
    values = {name: 0.4 * torch.randn(4, size) for name, size in PARTS.items()}
    return values | {"betas": torch.randn(100).repeat(4, 1), "expression": torch.randn(4, 50)} | changes


def parameters_of(values, **others):
    return Parameters.of(values, "the test", relaxed_hands=True, expression_space="flame", **others)


def test_the_mesh_is_the_packages(body, oracle):
    values = random_values()
    mesh = body.posed(*body.shaped(values["betas"][0]), to_poses(parameters_of(values), body)[0])
    miss = (mesh[:, :-POUCH_VERTICES] - oracle(**values).vertices).norm(dim=-1).max()
    print(f"SMPL-X: {miss:.1e} m")
    assert miss < 1e-5


def test_flame_is_the_packages(body, tmp_path):
    arrays, flame, values = stand_in().flame_arrays, body.flame, random_values()
    (tmp_path / "FLAME_NEUTRAL.pkl").write_bytes(pickle.dumps(arrays))
    embedding = {"lmk_face_idx": np.zeros(51, int), "lmk_b_coords": np.ones((51, 3)) / 3}
    (tmp_path / "flame_static_embedding.pkl").write_bytes(pickle.dumps(embedding))
    model = pytest.importorskip("smplx").FLAME(str(tmp_path), num_betas=100, num_expression_coeffs=50, batch_size=4)
    turns = 0.3 * torch.randn(4, 5, 3)
    names = ("global_orient", "neck_pose", "jaw_pose", "leye_pose", "reye_pose")
    theirs = model(
        betas=values["betas"], expression=values["expression"], **dict(zip(names, turns.unbind(1), strict=True))
    )
    rotations = torch.zeros(4, 55, 3).index_copy(1, torch.tensor([JOINT[name] for name in FLAME_JOINTS]), turns)
    mesh = flame.posed(*flame.shaped(values["betas"][0]), Pose(rotations, theirs.joints[:, 0], values["expression"]))
    miss = (mesh - theirs.vertices).norm(dim=-1).max()
    print(f"FLAME: {miss:.1e} m")
    assert miss < 1e-5


def test_the_face_landmarks_and_the_sliding_jawline_are_the_packages(body, oracle):
    turns = torch.tensor([-1.0, -0.3, 0.0, 0.45])[:, None] * torch.tensor([0, 1, 0])
    values = random_values(global_orient=turns, body_pose=torch.zeros(4, 63), betas=torch.zeros(4, 100))
    viewmat = torch.diag(torch.tensor([1.0, -1, -1, 1]))
    viewmat[2, 3] = 1000
    cameras = CameraPath(viewmat.repeat(4, 1, 1), torch.eye(3).repeat(4, 1, 1), 1, 1)
    figure, poses = Figure.of(body.with_whole_body_landmarks()), to_poses(parameters_of(values), body)[0]
    posed, theirs = figure.posed(poses), oracle(**values).joints[:, 76:].roll(17, 1)  # It lists the jawline last.
    anchors, points = (
        posed.landmarks(FACE, cameras),
        figure.with_landmarks(body.posed(body.template, body.joints, poses), posed.joints),
    )
    assert_close(points[torch.arange(4)[:, None], anchors], theirs, atol=1e-5, rtol=0)
    # The fit poses the blend of a triangle's corners, where the package blends the posed corners.
    assert (posed.locate(anchors) - theirs).norm(dim=-1).mean() < 1e-4


def test_supplied_offsets_mean_what_they_do_in_exavatar(body, oracle):
    from smplx import lbs

    values = random_values()
    face = torch.zeros_like(body.template).index_copy(
        0, body.flame_vertices, 0.003 * torch.randn(len(body.flame_vertices), 3) + 0.004
    )
    face = face[:-POUCH_VERTICES]
    pivots = 0.01 * torch.randn(55, 3) * (torch.arange(55) > 2)[:, None]
    parameters = parameters_of(values, face_offsets=face.numpy(), joint_offsets=pivots.numpy())
    person = supplied_identity(parameters, body, offsets=True).applied(body)

    directions = torch.cat([oracle.shapedirs, oracle.expr_dirs], 2)
    rest = (
        oracle.v_template + face + lbs.blend_shapes(torch.cat([values["betas"], values["expression"]], 1), directions)
    )
    turns = lbs.batch_rodrigues(oracle(**values, return_full_pose=True).full_pose.view(-1, 3)).view(4, 55, 3, 3)
    transforms = lbs.batch_rigid_transform(turns, oracle.J_regressor @ rest + pivots, oracle.parents)[1]
    rest = rest + ((turns[:, 1:] - torch.eye(3)).flatten(1) @ oracle.posedirs).view_as(rest)
    blended = torch.einsum("vj,tjab->tvab", oracle.lbs_weights, transforms[..., :3, :])
    theirs = (blended[..., :3] @ rest[..., None])[..., 0] + blended[..., 3] + values["transl"][:, None]
    ours = person.posed(person.template, person.joints, to_poses(parameters, body)[0])
    assert_close(ours[:, :-POUCH_VERTICES], theirs, atol=1e-5, rtol=0)


def test_mediapipes_landmarks_land_where_they_are_on_the_body_that_the_files_were_made_from(body, body_model):
    ours, theirs = (
        model.posed_landmarks(
            model.template, model.joints, Pose(torch.zeros(55, 3), torch.zeros(3), torch.zeros(count))
        )
        for model, count in ((body, 50), (body_model, 52))
    )
    misses = (ours - theirs).norm(dim=1)
    assert misses[LANDMARK_GROUPS["face"]].mean() < 0.0015
    assert misses.max() < 0.02


def test_every_region_is_there(body, body_model):
    parts, wanted = body_parts(body), body_parts(body_model)
    assert parts.keys() == wanted.keys()
    assert {name for name, part in parts.items() if not part.any()} == {
        "teeth",
        "gums",
        "tongue",
        "eye_cavity",
        "lid_folds",
    }
    zero = body_model.posed(
        body_model.template, body_model.joints, Pose(torch.zeros(55, 3), torch.zeros(3), torch.zeros(52))
    )
    for name in "face", "scalp", "ears", "lips", "lids", "head", "neck":
        ours, theirs = body.template[parts[name]], zero[wanted[name]]
        assert torch.cdist(ours, theirs).amin(1).mean() < 0.002, name


def test_the_open_mouth_shows_its_inside_and_the_shut_one_hides_it(body):
    pose, cavity = body.rig.at_rest(), body.regions["mouth_cavity"][body.faces].all(1)
    pouch, centre = body.faces.amin(1) >= len(body.template) - POUCH_VERTICES, body.template[list(LIPS)].mean(0)
    viewmat = look_at(centre + torch.tensor([0, 0, 0.5]), centre)

    def shown(faces):
        mesh = body.posed(body.template, body.joints, pose)
        return rasterize_triangles(mesh, faces, viewmat, intrinsics(500, 100, 100), 100, 100).face.flatten()

    assert pouch[shown(body.faces)].sum() < 20  # pixels of a square millimetre
    pose.rotations[JOINT["jaw"], 0] = 0.3
    assert (cavity & ~pouch).sum() == 6
    assert pouch[~cavity | pouch][shown(body.faces[~cavity | pouch])].sum() > 300
    a, b, c = body.posed(body.template, body.joints, pose)[body.faces[cavity]].unbind(1)
    assert torch.linalg.cross(b - a, c - a)[:, 2].min() > -1e-6  # They all face forwards.


def test_expressions_convert_there_and_back(body, body_model):
    def change(model, pose):
        still = replace(pose, rotations=torch.zeros(55, 3), expression=0 * pose.expression)
        after, before = (model.posed_landmarks(model.template, model.joints, p) for p in (pose, still))
        return (after - before)[FACE]

    weights = {"mouthSmileLeft": 0.8, "browInnerUp": 0.6, "jawOpen": 0.3}
    names = body_model.rig.expression_names
    arkit = Pose(torch.zeros(55, 3), torch.zeros(3), torch.tensor([weights.get(name, 0.0) for name in names]))
    codes, left_out = convert(arkit, names, body.rig)
    back, _ = convert(codes, code_names("flame"), body_model.rig, body.rig.expression_overlaps)
    wanted = change(body_model, arkit)
    assert not left_out
    assert codes.rotations[JOINT["jaw"], 0] > 0.02
    assert (change(body, codes) - wanted).norm() < 0.25 * wanted.norm()
    assert (change(body_model, back) - wanted).norm() < 0.25 * wanted.norm()
    assert 0 <= back.expression.min() <= back.expression.max() <= 1
    assert convert(codes, code_names("flame"), body_model.rig)[1] == list(code_names("flame"))
    assert set(ARKIT_NAMES) == set(names)


def test_smplxs_own_codes_become_flames(body):
    torch.manual_seed(0)
    own, face = Pose(torch.zeros(55, 3), torch.zeros(3), torch.randn(100)), body.regions["face"]
    wanted = torch.tensordot(own.expression, read_assets(files_in(stand_in().folder)).smplx.expressions, 1)[
        face[:-POUCH_VERTICES]
    ]
    found = body.posed(body.template, body.joints, convert(own, code_names("smplx"), body.rig)[0]) - body.template
    assert (found[face] - wanted).norm() < 0.1 * wanted.norm()


def files_in(folder):
    return model_files(BodySettings(model="smplx", folder=folder))


def test_all_that_is_missing_is_listed_at_once_with_its_source(tmp_path):
    (tmp_path / "FLAME2019").mkdir()
    (tmp_path / "FLAME2019" / "generic_model.pkl").touch()
    (tmp_path / "smplx_male.NPZ").touch()
    regressors = {
        "body": "hand4whole",
        "face": "deca",
        "deca": tmp_path,
        "hand4whole": tmp_path,
        "python": sys.executable,
    }
    missing = missing_files(resolve({"body": {"model": "smplx", "folder": tmp_path}, "regressors": regressors}))
    names = {item.name for item in missing}
    assert {"generic_model.pkl", "MANO_SMPLX_vertex_ids.pkl", "data/deca_model.tar", "demo/snapshot_6.pth.tar"} < names
    assert "SMPLX_MALE.npz" not in names
    assert all("https://" in str(item) for item in missing)
    assert not missing_files(resolve({}))


def test_listing_it_imports_nothing_heavy():
    code = "import sys, splatar.cli.pipeline.requirements; assert not {'torch', 'scipy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_another_version_or_a_broken_download_is_named(tmp_path):
    files, arrays = files_in(stand_in().folder), stand_in().flame_arrays
    (old := tmp_path / "generic_model.pkl").write_bytes(
        pickle.dumps(arrays | {"shapedirs": arrays["shapedirs"][..., :20]})
    )
    with pytest.raises(SplatarError, match=r"generic_model\.pkl is damaged, or is not FLAME 2020"):
        read_assets(replace(files, flame=old))
    with files.smplx.open("rb") as whole:
        (cut := tmp_path / "SMPLX_MALE.npz").write_bytes(whole.read(1 << 20))
    with pytest.raises(SplatarError, match=r"SMPLX_MALE\.npz is damaged, or is not SMPL-X 1\.1"):
        read_assets(replace(files, smplx=cut))


def test_flame_2019_says_which_vertices_are_expressive(tmp_path):
    arrays = stand_in().flame_arrays
    directions = np.zeros_like(arrays["shapedirs"], np.float32)
    directions[:7, 1, 349], directions[7:, 1, 350] = 1, 1
    (old := tmp_path / "generic_model.pkl").write_bytes(pickle.dumps(arrays | {"shapedirs": directions}))
    assert read_assets(replace(files_in(stand_in().folder), flame_2019=old)).moved.nonzero()[:, 0].tolist() == [
        *range(7)
    ]
