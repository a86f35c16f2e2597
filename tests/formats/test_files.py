"""Every format comes back as it was written, and anything else is refused in one sentence."""

import json
import pickle
from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from splatar.errors import SplatarError
from splatar.formats.capture import Capture, View
from splatar.formats.landmarks import LANDMARK_NAMES
from splatar.formats.motion import MOTION_VERSION, Motion, Pose
from splatar.formats.observations import Observations
from splatar.formats.tensors import load_record, save_record


@dataclass(frozen=True)
class Inner:
    indices: torch.Tensor
    names: tuple[str, ...]


@dataclass(frozen=True)
class Record:
    inner: Inner
    table: dict[str, torch.Tensor]
    empty: dict[str, torch.Tensor]
    count: int

    def save(self, path, kind="sample", version=1):
        save_record(self, path, kind, version)

    @staticmethod
    def load(path):
        return load_record(Record, path, "sample", 1)


def random(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


POSES = Pose(*(torch.from_numpy(random(3, *shape)) for shape in ((55, 3), (3,), (2,))))
MOTION = Motion(POSES, torch.tensor([0, 2, 7]), 29.97, ("jawOpen", "émoi"))
COUNT = len(LANDMARK_NAMES)
OBSERVATIONS = Observations(random(2, COUNT, 2), random(2, COUNT), random(2, COUNT, 3), np.array([True, False]))
RECORD = Record(Inner(torch.arange(4).int(), ("a", "b")), {"x.y": POSES.rotations.mT, "z": torch.ones(2) > 0}, {}, 3)
CAPTURE = Capture(fps=25, frame_count=9, width=4, height=6, views=(View(image="é.jpg", frame=3, held_out=True),))
each_format = pytest.mark.parametrize("saved", [MOTION, OBSERVATIONS, RECORD, CAPTURE], ids=lambda x: type(x).__name__)


def plain(value):
    if isinstance(value, torch.Tensor | np.ndarray):
        return value.dtype, value.tolist()
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    return plain(vars(value)) if hasattr(value, "__dict__") else value


def refusal(saved, path):
    with pytest.raises(SplatarError) as error:
        type(saved).load(path)
    sentence = str(error.value)
    assert path.name in sentence
    assert sentence.endswith(".")
    assert "\n" not in sentence
    return sentence


@pytest.fixture
def path(tmp_path):
    return tmp_path / "Zoë's file"


@each_format
def test_round_trip(saved, path):
    saved.save(path)
    assert plain(type(saved).load(path)) == plain(saved)


@each_format
def test_a_missing_file_and_a_folder_are_refused(saved, path):
    refusal(saved, path)
    path.mkdir()
    refusal(saved, path)


@each_format
@pytest.mark.parametrize("share", [0, 0.02, 0.5, 0.98])
def test_a_truncated_file_is_refused(saved, path, share):
    saved.save(path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    refusal(saved, path)


@pytest.mark.parametrize("saved", [MOTION, OBSERVATIONS], ids=["Motion", "Observations"])
def test_an_archive_with_a_changed_byte_is_refused_or_unharmed(saved, path):
    saved.save(path)
    whole = path.read_bytes()
    for place in np.linspace(0, len(whole) - 1, 150).astype(int):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0xFF]) + whole[place + 1 :])
        try:
            assert plain(type(saved).load(path)) == plain(saved)
        except SplatarError as error:
            assert path.name in str(error)


@each_format
def test_the_other_formats_are_refused(saved, path):
    for other in (MOTION, OBSERVATIONS, RECORD, CAPTURE):
        if other is not saved:
            other.save(path)
            refusal(saved, path)


@each_format
@pytest.mark.parametrize("kind", ["npy", "npz", "safetensors", "noise"])
def test_a_foreign_file_is_refused(saved, path, kind):
    with path.open("wb") as file:
        {
            "npy": lambda: np.save(file, random(3)),
            "npz": lambda: np.savez(file, poses=random(3, 165)),
            "safetensors": lambda: save_file({"weight": torch.ones(2)}, path),
            "noise": lambda: file.write(random(100).tobytes()),
        }[kind]()
    refusal(saved, path)


class MakesFolder:
    def __init__(self, folder):
        self.folder = folder

    def __reduce__(self):
        return self.folder.mkdir, ()


@each_format
def test_a_pickle_is_refused_and_never_run(saved, path):
    trap = MakesFolder(path.with_name("ran"))
    path.write_bytes(pickle.dumps(trap))
    refusal(saved, path)
    with path.open("wb") as file:
        np.savez(file, names=np.array([trap]), splatar_motion_version=np.array([trap]))
    refusal(saved, path)
    assert not trap.folder.exists()


def test_newer_versions_are_refused(path):
    RECORD.save(path, version=2)
    assert "format 2" in refusal(RECORD, path)
    with path.open("wb") as file:
        np.savez(file, splatar_motion_version=MOTION_VERSION + 1)
    assert f"format {MOTION_VERSION + 1}" in refusal(MOTION, path)
    path.write_text(json.dumps(CAPTURE.model_dump() | {"version": 2}))
    refusal(CAPTURE, path)


def test_a_record_of_another_kind_is_named(path):
    RECORD.save(path, kind="body model")
    assert "body model" in refusal(RECORD, path)


@pytest.mark.parametrize(
    "motion",
    [
        replace(MOTION, frames=torch.tensor([0, 1])),
        replace(MOTION, frames=torch.tensor([0, 7, 2])),
        replace(MOTION, fps=0.0),
    ],
    ids=["too few frames", "frames out of order", "no frame rate"],
)
def test_a_motion_that_cannot_be_played_is_refused(motion, path):
    motion.save(path)
    refusal(motion, path)


@pytest.mark.parametrize(
    "spoilt",
    [
        replace(MOTION, poses=replace(POSES, translation=torch.nan * POSES.translation)),
        replace(RECORD, table={"z": torch.tensor([1, -torch.inf])}),
    ],
)
def test_what_is_not_finite_replaces_no_file(spoilt, path):
    path.write_text("the last sound one")
    with pytest.raises(SplatarError, match="not finite"):
        spoilt.save(path)
    assert path.read_text() == "the last sound one"


def test_equal_records_are_equal_bytes_that_safetensors_reads(path):
    RECORD.save(path)
    first = path.read_bytes()
    Record.load(path).save(path)
    assert path.read_bytes() == first
    assert torch.equal(load_file(path)["table.x.y"], RECORD.table["x.y"])
