"""Each way of writing SMPL, SMPL-H and SMPL-X parameters gives the same 55 rotations."""

import json

import numpy as np
import pytest

from splatar.errors import SplatarError
from splatar.formats.parameters import Parameters, read_exavatar_frames

ROTATIONS = np.random.default_rng(0).normal(size=(3, 55, 3)).astype(np.float32)
EXAVATAR = {"root_pose": 0, "body_pose": slice(1, 22), "jaw_pose": 22, "leye_pose": 23, "reye_pose": 24}
EXAVATAR |= {"lhand_pose": slice(25, 40), "rhand_pose": slice(40, 55)}


@pytest.mark.parametrize(
    ("model", "stored", "kept"),
    [
        ("smplx", [*range(55)], [*range(55)]),
        ("smplh", [*range(22), *range(25, 55)], [*range(22), *range(25, 55)]),
        ("smpl", [*range(22), 28, 43], [*range(22)]),
    ],
)
def test_whole_poses(model, stored, kept):
    found = Parameters.of({"poses": ROTATIONS[:, stored].reshape(3, -1)}, "a file", relaxed_hands=False)
    np.testing.assert_equal(found.rotations, ROTATIONS * np.isin(np.arange(55), kept)[:, None])
    assert (found.model, found.relaxed_hands) == (model, model == "smpl")


def test_exavatars_frames_in_order_and_without_the_faceless(tmp_path):
    for name, rotations in zip(("2.json", "010.json", "100.JSON"), ROTATIONS, strict=True):
        row = {key: rotations[joints].tolist() for key, joints in EXAVATAR.items()}
        (tmp_path / name).write_text(json.dumps(row | {"expr": [0.5] * 50, "trans": [1, 2, 3]}), encoding="utf-8-sig")
    (tmp_path / "5.json").write_text(json.dumps({"is_valid": False, "root_pose": None}))
    (tmp_path / "._2.json").write_bytes(b"\0")
    read_exavatar_frames(tmp_path).save(tmp_path / "saved.npz")
    found = Parameters.load(tmp_path / "saved.npz")
    np.testing.assert_equal(found.rotations, ROTATIONS)
    assert (found.frames.tolist(), found.transl[0].tolist(), found.expression.shape) == (
        [2, 10, 100],
        [1, 2, 3],
        (3, 50),
    )
    assert (found.relaxed_hands, found.in_camera, found.expression_space) == (True, True, "flame")


@pytest.mark.parametrize(
    "arrays",
    [
        {},
        {"poses": np.zeros((2, 75))},
        {"poses": np.zeros((0, 72))},
        {"poses": np.full((2, 72), np.nan)},
        {"poses": "text"},
    ],
)
def test_other_arrays_get_a_sentence(arrays):
    with pytest.raises(SplatarError, match="a file"):
        Parameters.of(arrays, "a file", relaxed_hands=False)
