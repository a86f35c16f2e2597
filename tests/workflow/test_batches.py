"""A batch gets one table whatever fails, grows by one subject at a time, and gives each job a GPU of its own."""

import csv
import json
import os
import re
import subprocess
import time

import pytest

from splatar.settings.home import workflow_home


def summary(checkout):
    with (checkout.results / "summary.csv").open(encoding="utf-8-sig") as file:
        return {row["subject"]: row["psnr"] or row["note"] for row in csv.DictReader(file)}


def test_a_failed_subject_is_a_row_of_the_table_until_it_leaves_the_batch(checkout):
    checkout.add_video("data/wall/take.mp4", "nobody")
    result = checkout.run("data", status=1)
    assert result.stderr.endswith("Error: wall: No person was found in the video.\n")
    assert "summary.csv" in result.stdout
    assert summary(checkout) == {"alice": "30.0", "wall": "No person was found in the video."}
    assert "No person was found" in (checkout.results / "summary.html").read_text()


@pytest.mark.slow
def test_a_sheet_in_data_gives_subjects_their_own_settings_and_a_snakemake_report(checkout):
    sheet = "subject,input,turntable.size\nalice,alice,\nsmall,alice,66\n"
    (checkout.root / "data" / "samples.csv").write_text(sheet)
    checkout.call("snakemake", "--cores", "1")
    sizes = [json.loads((checkout.results / name / "turntable.mp4").read_text()) for name in ("alice", "small")]
    assert [size["turntable"].split()[0] for size in sizes] == ["size=1024", "size=66"]
    assert summary(checkout) == {"alice": "30.0", "small": "30.0"}
    checkout.call("snakemake", "--report", "all.html")
    page = (checkout.root / "all.html").read_text()
    assert "summary.csv" in page and '"small"' in page

    checkout.add_video("data/bob/take.mp4")
    (checkout.root / "data" / "samples.csv").write_text(f"{sheet}bob,bob,\n")
    stale = checkout.run("data/samples.csv", "-n").stdout.splitlines()
    assert [line.partition(":")[0] for line in stale if "would run" in line] == ["bob", "summary.csv"]


@pytest.mark.slow
def test_stages_that_can_use_the_gpu_take_turns_and_no_other_is_given_it(checkout):
    (tools := checkout.root / "bin").mkdir()
    (tools / "nvidia-smi").write_text("#!/bin/sh\necho GPU-only\n")
    (tools / "nvidia-smi").chmod(0o755)
    checkout.add_video("data/bob/take.mp4")
    options = ("data", "--profile=gpu", "--cores=2", "--set=split.test_frames=[]")
    run = checkout.run(*options, "--", "--max-threads=1", "--until", "train", PATH=f"{tools}:{os.defpath}")
    assert "Done" not in run.stdout
    assert re.findall(r"rule train:|Rule: train\)", run.stderr) == ["rule train:", "Rule: train)"] * 2
    for name in ("alice", "bob"):
        assert json.loads((checkout.results / name / "avatar.safetensors").read_text())["gpu"] == "GPU-only"
        assert json.loads((checkout.results / name / "work/frames/capture.json").read_text())["gpu"] is None


def test_no_two_jobs_share_a_gpu_and_a_killed_job_frees_its_own(tmp_path):
    def start():
        script = 'set -euo pipefail; source "$0" python 3 MIG-a/1; take_gpu 1; echo $CUDA_VISIBLE_DEVICES; exec cat'
        return subprocess.Popen(
            ["bash", "-c", script, workflow_home() / "workflow" / "scripts" / "job.sh"],
            env=os.environ | {"SPLATAR_CACHE": str(tmp_path)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    with start() as first, start() as second:
        taken = [job.stdout.readline() for job in (first, second)]
        assert sorted(taken) == [b"3\n", b"MIG-a/1\n"]
        with start() as third:
            time.sleep(0.2)  # long enough to take a GPU that is not free
            second.kill()
            assert third.stdout.readline() == taken[1]
