"""The demo person, written out in each layout, goes through the real stages as one batch."""

import csv
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from splatar.demo.video import demo_camera, film, handheld_cameras
from splatar.formats.landmarks import WHOLE_BODY
from splatar.formats.skeleton import FINGER_JOINTS
from splatar.render.triangles import rasterize_triangles

from ..capture.written import Recording, write_exavatar, write_images, write_neuman, write_xhumans
from ..fit.truth import demo_person, observe, true_height

pytestmark = pytest.mark.slow

SIZE, COUNT = (240, 320), 30
PELVIS = np.array([0, -0.35, 0.01])  # where SMPL-X's files have it
SETTINGS = (
    *("fit.steps=4", "avatar.max_splats=40000", "train.steps=200", "train.alignments=2", "scene.steps=100"),
    *("eval.steps=4", "turntable.size=64", "turntable.frame_count=2"),
)


def record(cameras):
    person = demo_person()
    poses = person.motion(COUNT).poses
    depths, keypoints = [], np.zeros((COUNT, 133, 3))
    for row, camera in enumerate(cameras):
        depth = rasterize_triangles(person.surface(poses[row]), person.faces, camera.viewmat, camera.K, *SIZE).depth
        depths.append(depth.nan_to_num(posinf=0))
        seen = observe(person.landmarks(poses[row : row + 1]), camera)
        keypoints[row, list(WHOLE_BODY)] = np.c_[seen.points[0], seen.confidence[0]][list(WHOLE_BODY.values())]
    rotations, fingers = poses.rotations.clone(), slice(FINGER_JOINTS["left"].start, None)
    rotations[:, fingers] -= person.body.rig.rest_pose[fingers]
    return Recording(
        images=np.stack(list(film(person, (poses[row] for row in range(COUNT)), cameras))),
        depths=torch.stack(depths).float().numpy(),
        K=cameras[0].K.double().numpy(),
        viewmats=torch.stack([camera.viewmat for camera in cameras]).double().numpy(),
        keypoints=keypoints,
        rotations=rotations.double().numpy(),
        transl=poses.translation.double().numpy() - PELVIS,
        points=np.random.default_rng(0).uniform((-2, 0, -2), (2, 0, 1), (500, 3)),  # the floor
    )


def in_the_cameras_space(recording):
    """As ExAvatar has a still camera: at the origin."""
    turn, shift = recording.viewmats[0, :3, :3], recording.viewmats[0, :3, 3]
    rotations = recording.rotations.copy()
    rotations[:, 0] = (Rotation.from_matrix(turn) * Rotation.from_rotvec(rotations[:, 0])).as_rotvec()
    transl = (recording.transl + PELVIS) @ turn.T + shift - PELVIS
    return replace(recording, rotations=rotations, transl=transl, viewmats=np.tile(np.eye(4), (COUNT, 1, 1)))


def test_every_layout_makes_an_avatar_that_covers_the_person_in_the_held_out_frames(tmp_path):
    moving, still, sets = record(handheld_cameras(SIZE, COUNT)), record([demo_camera(SIZE)] * COUNT), tmp_path / "sets"
    write_neuman(sets / "bike", moving)
    on_white = replace(moving, images=np.where(moving.depths[..., None] > 0, moving.images, 255).astype(np.uint8))
    takes = {"train/Take1": range(14), "test/Take2": range(14, 17), "train/Take3": range(17, COUNT)}
    write_xhumans(sets / "00028", on_white, takes)
    write_exavatar(sets / "preprocessed", in_the_cameras_space(still), test=[3, 20])
    write_images(sets / "photos", still)
    (sheet := tmp_path / "sheet.csv").write_text(
        "input,frames.fps\nsets/bike,3\nsets/00028,3\nsets/preprocessed,3\nsets/photos,3\n"
    )
    settings = [f"--set={setting}" for setting in (*SETTINGS, f"subject.height={true_height()}")]
    command = [sys.executable, "-m", "splatar", "run", sheet, "--out", tmp_path / "results", "--cores=1", *settings]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr[-2000:]

    with (tmp_path / "results" / "summary.csv").open(encoding="utf-8-sig") as file:
        rows = {(row["subject"], row["protocol"]): row for row in csv.DictReader(file)}
    for name, frames in {"bike": 3, "00028": 3, "preprocessed": 2, "photos": 2}.items():
        assert int(rows[name, "strict"]["frames"]) == frames
        assert float(rows[name, "strict"]["iou"]) > 0.8, name
    assert ("bike", "background_fitted") in rows and ("00028", "geometry") in rows
    assert not [protocol for name, protocol in rows if name == "00028" and protocol.split("_")[-1] == "fitted"]
    assert not (tmp_path / "results" / "00028" / "scene.ply").exists()
    assert rows["00028", "masked_unfitted"]["published_psnr"] == "30.58"
