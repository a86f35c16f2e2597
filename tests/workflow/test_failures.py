"""Failures, kills and awkward names cost neither a finished avatar nor a manual repair."""

import json
import os
import shutil
import signal
import time

import psutil
import pytest


def wait_until(condition):
    deadline = time.monotonic() + 100
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_bad_video_gets_one_sentence_and_starts_no_bake(checkout):
    shutil.rmtree(checkout.root / "cache")
    result = checkout.run(checkout.add_video("empty.mp4", "nobody"), status=1)
    assert result.stdout == ""
    assert [line for line in result.stderr.splitlines() if line and "frames" not in line] == [
        "Error: No person was found in the video."
    ]
    assert not (checkout.root / "cache" / "body").exists()


def test_awkward_names_stay_text_and_a_bad_video_stops_no_other(checkout, tmp_path):
    names = ['-r Zoë\'s "$HOME" `id` *', "{subject} <results>"]
    for name in names:
        checkout.add_video(f"in {{put}}/{name}/{name}.mov")
    checkout.add_video("in {put}/wall/wall.mp4", "nobody")
    shutil.rmtree(checkout.root / "cache")
    out = tmp_path / "-o {ut} $é"
    command = (checkout.root / "in {put}", f"--out={out.name}")
    result = checkout.run(*command, cwd=tmp_path, status=1)
    assert result.stderr.endswith("Error: wall: No person was found in the video.\n")
    for name in names:
        assert json.loads((out / name / "report.html").read_text())["name"] == name
        assert f"Done. {out.name}/{name}:" in result.stdout
        assert f"[{name}] train:" in result.stderr
    assert [file.read_text() for file in (checkout.root / "cache").rglob("*.safetensors")] == ["baked;"]
    assert checkout.run(*command, "-n", cwd=tmp_path).stdout.count("up to date") == 2


def test_a_crash_names_its_log_keeps_the_old_avatar_and_is_not_taken_for_success(checkout):
    alice = checkout.results / "alice"
    before = (alice / "avatar.safetensors").read_bytes()
    result = checkout.run("data", "--set", "train.steps=7", QUICK_CRASH="train", status=1)
    log = alice / "logs" / "train.log"
    assert result.stderr.endswith(f"Error: The train stage failed unexpectedly; see {log}.\n")
    assert "progress 1/2" in result.stderr and "progress 1/2" not in log.read_text()
    assert "progress 2/2" in log.read_text()
    for text in ("Traceback", "a fault of ours", "a library's warning"):
        assert text in log.read_text() and text not in result.stderr
    assert (alice / "avatar.safetensors").read_bytes() == before
    assert checkout.stale("--set", "train.steps=7")["alice"][0] == "train"


@pytest.mark.parametrize("death", ["kill -9", "Ctrl-C"])
def test_the_same_command_finishes_a_killed_run(checkout, death):
    avatar, pid = checkout.results / "alice" / "avatar.safetensors", checkout.root / "pid"
    before, command = avatar.read_bytes(), ("data", "--set", "train.steps=7")
    first = checkout.start("splatar", "run", *command, QUICK_HANG="train", QUICK_PID=str(pid))
    wait_until(lambda: first.poll() is not None or (pid.exists() and pid.read_text()))
    if death == "kill -9":
        assert "Another run is writing" in checkout.run(*command, status=1).stderr
        assert "Another run is writing" in checkout.call("snakemake", "--cores", "1", status=1).stderr
        first.kill()
    else:
        os.killpg(first.pid, signal.SIGINT)
    said = first.communicate(timeout=100)[1]
    if death == "Ctrl-C":
        assert first.returncode == 130
        assert "Interrupted" in said and "Traceback" not in said
    wait_until(lambda: is_gone(int(pid.read_text())))
    assert avatar.read_bytes() == before

    assert checkout.run(*command).stdout.startswith("Done.")
    assert "steps=7" in avatar.read_text()
    assert not list(checkout.results.rglob("*partial*"))


def test_a_terminated_run_does_not_wait_for_its_stage(checkout):
    pid = checkout.root / "pid"
    run = checkout.start("splatar", "run", "data", "--set", "eval.steps=7", QUICK_HANG="evaluate", QUICK_PID=str(pid))
    wait_until(lambda: run.poll() is not None or (pid.exists() and pid.read_text()))
    run.terminate()
    run.communicate(timeout=100)
    assert run.returncode == 143
    wait_until(lambda: is_gone(int(pid.read_text())))


def test_snakemake_explains_a_mistake_in_one_sentence_too(checkout):
    checkout.add_video("data/alice/second.mp4")
    said = checkout.call("snakemake", "--cores", "1", status=1).stderr.splitlines()
    assert said[-1].startswith("Error: data/alice holds more than one video")
    assert len(said) <= 2  # Snakemake announces its profile.
