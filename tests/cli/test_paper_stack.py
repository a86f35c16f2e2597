"""What a batch under the paper's preset and stack needs of the plan."""

import csv
import os
import subprocess
import sys

import pytest

from splatar.cli.pipeline.plan import Plan
from splatar.cli.pipeline.subjects import find_subjects
from splatar.cli.pipeline.summary import summarise
from splatar.evaluate.scores import METRICS_FILE, Metrics
from splatar.formats.capture import CAPTURE_FILE, Capture, View

from ..capture.written import noise, write_neuman

# Fails, as rtmlib's download does, if two run at once.
FETCH = """
import os, time
def fetch():
    os.mkdir("unpacking")
    while len([name for name in os.listdir("s/logs") if name.endswith(".log")]) < 2:
        time.sleep(0.05)
    time.sleep(0.5)
    os.rmdir("unpacking")
"""


def test_sequences_of_different_lengths_share_the_mean_beside_the_papers_table(tmp_path):
    for name, count in {"bike": 14, "citron": 10, "jogging": 13, "seattle": 11, "lab": 12}.items():
        write_neuman(tmp_path / "dataset" / name, noise(count, 4, 4))
    plan = Plan(find_subjects([tmp_path / "dataset"]), {"preset": "paper", "stack": "paper"}, tmp_path / "results")
    assert len({plan.settings(key).train.steps for key in plan.subjects}) == 5
    views = (View(image="2.png", frame=2, held_out=True),)
    for key in plan.subjects:
        capture = Capture(layout="neuman", fps=5, frame_count=10, width=4, height=4, views=views)
        capture.save(plan.folder(key) / "work" / "frames" / CAPTURE_FILE)
        Metrics.of({"masked_fitted": {2: {"psnr": 30.0}}}).save(plan.folder(key) / "eval" / METRICS_FILE)
    summarise(plan)
    with (tmp_path / "results" / "summary.csv").open(encoding="utf-8-sig") as file:
        published = {row["subject"]: psnr for row in csv.DictReader(file) if (psnr := row.get("published_psnr"))}
    assert published == {"mean of bike, citron, jogging, seattle": "34.8"}


@pytest.mark.parametrize(
    ("stage", "file"),
    [("deca", "data/deca_model.tar"), ("hand4whole", "demo/snapshot_6.pth.tar"), ("sam", "model.safetensors")],
)
def test_replaced_weights_rerun_their_own_stage(tmp_path, stage, file):
    (video := tmp_path / "take.mp4").touch()
    (weights := tmp_path / file).parent.mkdir(exist_ok=True)
    folder = str(tmp_path)
    layer = {"regressors": {"deca": folder, "hand4whole": folder}, "masks": {"sam_folder": folder}}

    def recipes(content):
        weights.write_text(content)
        plan = Plan(find_subjects([video]), layer, tmp_path / "results")
        return {name: plan.recipe("take", name) for name in ("deca", "hand4whole", "sam")}

    before, after = recipes("first"), recipes("retrained")
    assert [name for name in before if before[name] != after[name]] == [stage]


def test_subjects_take_turns_to_download(tmp_path):
    (tmp_path / "weights.py").write_text(FETCH)
    (tmp_path / "recipe.yaml").write_text("{}")
    (tmp_path / "s" / "logs").mkdir(parents=True)
    command = [sys.executable, "-m", "splatar.cli.pipeline.download", "weights.fetch", "recipe.yaml"]
    variables = os.environ | {"SPLATAR_CACHE": str(tmp_path / "cache")}
    jobs = [subprocess.Popen([*command, f"s/logs/{name}.log"], cwd=tmp_path, env=variables) for name in "ab"]
    assert [job.wait() for job in jobs] == [0, 0]
