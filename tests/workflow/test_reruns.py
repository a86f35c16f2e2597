"""A change reruns the stage that it touches and those after it, and nothing else."""

import json
import os
import shutil

import pytest

from splatar.settings.load import gather, resolve

TO_FIT = ["frames", "landmarks", "cameras", "masks", "body", "fit"]
FROM_TRAIN = ["train", "evaluate", "turntable", "report"]


def test_snakemake_builds_what_is_in_data(built):
    alice = built.results / "alice"
    for name in ("avatar.safetensors", "motion.npz", "cameras.json", "turntable.mp4", "eval/metrics.json"):
        assert (alice / name).is_file()
    for stage in TO_FIT + FROM_TRAIN:
        assert (alice / "logs" / f"{stage}.log").is_file()
        assert (alice / "benchmarks" / f"{stage}.tsv").is_file()
    report = json.loads((alice / "report.html").read_text())
    assert report["name"] == "alice"
    assert report["body"].startswith(str(built.root / "cache"))
    assert all(f"benchmarks/{stage}.tsv" in report["benchmarks"] for stage in TO_FIT + FROM_TRAIN if stage != "report")
    assert [path.name for path in (built.root / "data" / "alice").iterdir()] == ["take.MP4"]


def test_a_second_run_does_nothing_by_either_command_on_any_number_of_cores(built):
    assert "Nothing to be done" in built.call("snakemake", "--cores", "1").stderr
    again = built.run("data", "--cores", "1")
    assert again.stdout.startswith("Up to date. results/alice")
    assert again.stderr == ""


@pytest.mark.parametrize(
    ("setting", "stages"),
    [
        ("split.test_frames=[[1,2]]", [stage for stage in TO_FIT + FROM_TRAIN if stage != "body"]),
        ("subject.height=1.8", ["fit", *FROM_TRAIN]),
        ("eval.steps=7", ["evaluate", "report"]),
    ],
)
def test_a_changed_setting(built, setting, stages):
    assert built.stale("--set", setting) == {"alice": stages}


def test_snakemakes_own_config_lies_over_the_preset_and_counts_for_both_commands(checkout):
    (checkout.root / "config" / "presets" / "tiny.yaml").write_text("turntable: {size: 66, frame_count: 5}")
    (checkout.root / "mine.yaml").write_text("turntable: {size: 100}")
    checkout.call("snakemake", "--cores", "1", "--configfile", "mine.yaml", "--config", "preset=tiny")
    used = json.loads((checkout.results / "alice" / "turntable.mp4").read_text())
    assert (used["turntable"], used["omp"]) == ("size=100 frame_count=5", "1")
    assert checkout.stale("--preset", "tiny", "--config", "mine.yaml") == {"alice": []}
    assert checkout.stale() == {"alice": ["turntable", "report"]}  # The report shows the timings.


def test_a_changed_source(checkout):
    with (checkout.package / "train" / "stage.py").open("a") as file:
        file.write("# changed\n")
    assert checkout.stale() == {"alice": FROM_TRAIN}
    with (checkout.package / "body" / "anny" / "__init__.py").open("a") as file:
        file.write("# changed\n")
    assert checkout.stale() == {"alice": ["body", "fit", *FROM_TRAIN]}


def test_a_video_is_known_by_its_content_not_its_date(checkout):
    video = checkout.root / "data" / "alice" / "take.MP4"
    os.utime(video, (4e9, 4e9))
    assert checkout.stale() == {"alice": []}
    video.write_text("another take")
    os.utime(video, (1, 1))
    (checkout.results / "alice" / ".input.json").unlink()  # It names the checkout that was copied.
    assert checkout.stale()["alice"][:2] == ["frames", "landmarks"]


def test_a_new_subject_leaves_the_others_alone_even_with_the_cache_gone(checkout):
    checkout.add_video("data/bob/take.mp4")
    shutil.rmtree(checkout.root / "cache")
    assert checkout.stale() == {"alice": [], "bob": TO_FIT + FROM_TRAIN, "summary.csv": ["summary"]}


def test_the_demo_is_filmed_once_and_built_with_the_preview_preset(checkout):
    (checkout.package / "demo" / "video.py").write_text(
        "def make_demo_video(body, out, skirt, moving): out.write_text(body)"
    )
    (checkout.package / "body" / "model.py").write_text("class BodyModel: load = lambda path: path.read_text()")
    assert "[demo] video" in checkout.call("splatar", "demo", "--out", "shown", "--set", "train.seed=9").stderr
    trained = json.loads((checkout.root / "shown" / "demo" / "avatar.safetensors").read_text())
    assert trained["train"] == str(resolve(gather("preview", None, ["train.seed=9"])).train)
    again = checkout.call("splatar", "demo", "--out", "shown", "--set", "train.seed=9")
    assert again.stdout.startswith("Up to date") and again.stderr == ""
