"""Records keep their optional parts, and move between devices whole."""

from dataclasses import dataclass

import pytest
import torch

from splatar.formats.motion import Pose
from splatar.formats.tensors import load_record, save_record, to_device


@dataclass(frozen=True)
class Record:
    named: dict[str, torch.Tensor]
    pose: Pose | None
    extra: torch.Tensor | None = None
    names: tuple[str, ...] = ()


POSE = Pose(torch.ones(55, 3), torch.ones(3), torch.ones(2))


@pytest.mark.parametrize("pose, extra", [(None, None), (POSE, torch.ones(2, dtype=torch.uint8))])
def test_optional_fields_come_back_as_saved(tmp_path, pose, extra):
    save_record(Record({"a": torch.ones(1)}, pose, extra, ("x",)), tmp_path / "file", "record", 1)
    loaded = load_record(Record, tmp_path / "file", "record", 1)
    assert loaded.names == ("x",)
    torch.testing.assert_close([loaded.pose and vars(loaded.pose), loaded.extra], [pose and vars(pose), extra])


def test_every_tensor_moves_and_a_record_in_place_is_kept():
    record = Record({"a": torch.ones(1)}, POSE, None, ("x",))
    assert to_device(record, "cpu") is record
    moved = to_device(record, "meta")
    assert moved.named["a"].is_meta and moved.pose.expression.is_meta
    assert (moved.extra, moved.names) == (None, ("x",))
