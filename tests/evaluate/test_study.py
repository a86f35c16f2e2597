"""A study's table repeats its variants' own scores, and its sheet has a row for each."""

import csv
import shutil

from splatar.evaluate import study
from splatar.evaluate.scores import METRICS_FILE, Metrics
from splatar.formats.images import read_image

from ..train.studio import small_run


def test_the_table_and_the_sheet_hold_every_variant(tmp_path_factory, tmp_path, monkeypatch):
    monkeypatch.setattr(study, "_TILE", 64)
    (tmp_path / "two.yaml").write_text("variants: {good: , unscored: }")
    for name, scores in ("good", {"strict": {4: {"psnr": 30}, 9: {"psnr": 31}}}), ("unscored", {}):
        Metrics.of(scores).save(tmp_path / f"two-{name}" / "eval" / METRICS_FILE)
        shutil.copy(small_run(tmp_path_factory)[1] / "avatar.safetensors", tmp_path / f"two-{name}")
    study.compare_variants(tmp_path / "two.yaml", tmp_path, tmp_path / "out")
    with (tmp_path / "out" / "table.csv").open(encoding="utf-8-sig") as file:
        assert [*csv.DictReader(file)] == [{"variant": "good", "protocol": "strict", "frames": "2", "psnr": "30.5"}]
    assert "| good | 2 | 30.500 |" in (tmp_path / "out" / "table.md").read_text()
    first, second = read_image(tmp_path / "out" / "sheet.png").reshape(2, 88, -1, 3)[:, 24:]
    assert (first == second).all() and first.std() > 10
