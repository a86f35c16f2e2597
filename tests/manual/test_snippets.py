"""The manual's Python runs, and its settings and sheets are read."""

import json
from pathlib import Path

import pytest
import torch

import splatar
from splatar.capture.rig.ingest import open_rig
from splatar.cli.pipeline.subjects import find_subjects
from splatar.settings.load import gather, resolve
from splatar.settings.studies import read_study

from .pages import ROOT, blocks


def test_every_block_is_in_a_language_that_is_tested():
    assert {block.language for block in blocks()} <= {"sh", "python", "yaml", "csv", "json", "text"}


@pytest.mark.parametrize("page", sorted({block.page for block in blocks("python")}))
def test_a_pages_python_runs_from_top_to_bottom(page, desk, monkeypatch):
    monkeypatch.chdir(desk)
    names = {}
    for block in blocks("python", pages=[page]):
        exec(compile("\n" * block.line + block.text, page, "exec"), names)
        if isinstance(alpha := names.pop("alpha", None), torch.Tensor):
            assert names["image"].shape[:2] == alpha.shape
            assert alpha.mean() > 0.03, f"{block} draws nothing"


@pytest.mark.parametrize("block", blocks("yaml"), ids=str)
def test_yaml_is_settings_or_a_study(block, tmp_path):
    (file := tmp_path / "mine.yaml").write_text(block.text, encoding="utf-8")
    layers = [variant.changes for variant in read_study(file)] if "variants:" in block.text else [gather(config=file)]
    assert all(resolve(layer) != resolve({}) for layer in layers)


@pytest.mark.parametrize("block", blocks("csv"), ids=str)
def test_csv_is_a_sample_sheet(block, desk, monkeypatch):
    monkeypatch.chdir(desk)
    Path("sheet.csv").write_text(block.text, encoding="utf-8")
    assert len(find_subjects([Path("sheet.csv")])) >= block.text.count("\n") - 1


@pytest.mark.parametrize("block", blocks("json"), ids=str)
def test_json_is_a_rigs_calibration(block, demo, tmp_path):
    (tmp_path / "calibration.json").write_text(block.text, encoding="utf-8")
    for name in (names := list(json.loads(block.text)["cameras"])):
        (tmp_path / f"{name}.mp4").symlink_to(demo.video)
    assert list(open_rig(tmp_path).cameras) == names


def test_the_api_page_names_all_that_is_public():
    text = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
    assert [name for name in splatar.__all__ if f"splatar.{name}" not in text] == []
    assert all(hasattr(kind, "to") for kind in (splatar.Motion, splatar.Pose, splatar.Camera, splatar.Scene))
