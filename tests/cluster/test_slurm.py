"""Real stages on a real Slurm, through the slurm profile. See with_slurm.sh, without which this is skipped."""

import csv
import os
import re
import subprocess
import sys
import time

import pytest

from splatar.demo.video import make_demo_video
from splatar.train.loop import CHECKPOINT_SECONDS

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif("SPLATAR_TEST_SLURM" not in os.environ, reason="needs tests/cluster/with_slurm.sh"),
]

STEPS = 300
SETTINGS = (
    *("frames.max_count=12", "fit.steps=2", "avatar.max_splats=40000", f"train.steps={STEPS}", "train.alignments=0"),
    *("scene.enabled=false", "eval.steps=1", "turntable.size=64", "turntable.frame_count=2"),
)
# The node keeps no accounts, and has two cores.
SITE = ("--slurm-status-command=squeue", "--slurm-init-seconds-before-status-checks=2", "--max-threads=1")
SITE += ("--slurm-keep-successful-logs", "--seconds-between-status-checks=2")
ODD = "Zoë's $(take), 100%"


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def steps_shown(log):
    return [int(step) for step in re.findall(rf"(\d+)/{STEPS} \[", log.read_text(errors="replace"))]


def test_two_subjects_finish_although_one_training_is_cancelled_and_the_other_requeued(tmp_path, body_model):
    make_demo_video(body_model, tmp_path / "take.mp4", size=(240, 320), frame_count=24)
    (tmp_path / "sheet.csv").write_text(f'subject,input,train.seed\nalice,take.mp4,1\n"{ODD}",take.mp4,2\n')
    results = tmp_path / "my results"
    command = [sys.executable, "-m", "splatar", "run", tmp_path / "sheet.csv", "--out", results, "--profile=slurm"]
    with (tmp_path / "run.log").open("w") as output:
        run = subprocess.Popen(
            [*command, *(f"--set={setting}" for setting in SETTINGS), "--", *SITE],
            env=os.environ | {"TQDM_MININTERVAL": "0.1"},
            stdout=output,
            stderr=output,
        )
    logs = results / ".snakemake" / "slurm_logs" / "rule_train"

    def wait_for(find):
        while not (found := find()):
            assert run.poll() is None, (tmp_path / "run.log").read_text()
            time.sleep(0.1)
        return found

    # Suspending a job lets its checkpoint fall due midway, however fast the machine is.
    stopped = {}
    while len(stopped) < 2:
        log, *_ = wait_for(
            lambda: [
                log
                for log in logs.glob("*/*.log")
                if log.parent not in stopped and max(steps_shown(log), default=0) >= 10
            ]
        )
        slurm("scontrol", "suspend", log.stem)
        stopped[log.parent] = log
    time.sleep(CHECKPOINT_SECONDS)
    reached = {}
    for folder, log in stopped.items():
        reached[folder], resumed_at = max(steps_shown(log)), time.time()
        checkpoint = results / ("alice" if folder.name == "alice" else ODD) / "work" / "checkpoint.safetensors"
        slurm("scontrol", "resume", log.stem)
        wait_for(lambda path=checkpoint, since=resumed_at: path.exists() and path.stat().st_mtime > since)
        if folder.name == "alice":
            slurm("scancel", log.stem)
        else:
            slurm("scontrol", "requeue", log.stem)  # which is what pre-emption does
            wait_for(lambda job=log.stem: "JobState=PENDING" in slurm("scontrol", "show", "job", job))
            log.unlink()  # The second run writes to the same name.
            slurm("scontrol", "update", f"JobId={log.stem}", "StartTime=now")
    assert run.wait() == 0, (tmp_path / "run.log").read_text()

    for folder, log in stopped.items():
        last = max(folder.glob("*.log"), key=lambda path: int(path.stem))
        assert reached[folder] <= steps_shown(last)[0] < STEPS == steps_shown(last)[-1]
        before, after = (slurm("scontrol", "show", "job", job.stem) for job in (log, last))
        memory = [int(re.search(r"MinMemoryNode=(\d+)M", job)[1]) for job in (before, after)]
        assert re.search(r"TresPerJob=.*gpu:1", after)
        assert memory[1] == 2 * memory[0] if folder.name == "alice" else "Restarts=1" in after
    with (results / "summary.csv").open(encoding="utf-8-sig") as file:
        scored = {row["subject"] for row in csv.DictReader(file) if row["psnr"]}
    assert scored == {"alice", ODD}
    assert not re.search("rule_(body|recipe|summary)", slurm("squeue", "--states=all", "--format=%k"))
