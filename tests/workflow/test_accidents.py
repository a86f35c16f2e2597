"""After any accident nothing is left running or lying about, the old avatar is whole, and the same command finishes."""

import os
import shutil
import signal
import subprocess
from itertools import cycle
from pathlib import Path

import psutil
import pytest

from .test_failures import is_gone, wait_until

COMMANDS = {
    "splatar": ("splatar", "run", "data", "--cores=1", "--config=changed.yaml"),
    "snakemake": ("snakemake", "--cores=1", "--configfile=changed.yaml"),
}
DEATHS = {
    "kill -9 of the run": lambda run, stage: run.kill(),
    "Ctrl-C": lambda run, stage: os.killpg(run.pid, signal.SIGINT),
    "kill -9 of the stage": lambda run, stage: stage.kill(),
    "kill -INT of the run": lambda run, stage: run.send_signal(signal.SIGINT),
    "kill -9 of both": lambda run, stage: os.killpg(run.pid, signal.SIGKILL),
}


def litter(*folders):
    patterns = "*.partial*", "*.previous-*", "splatar-scratch-*", "backups/*"
    return [path for folder in folders for pattern in patterns for path in folder.rglob(pattern)]


def namespace(script, *options):
    """The start of a command that runs in mounts of its own, after `script`."""
    unshare = [shutil.which("unshare") or "false", "--map-root-user", "--mount", *options]
    if subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("This machine gives no namespaces.")
    return [*unshare, "sh", "-ec", f'{script}; exec "$@"', "sh"]


@pytest.mark.slow
@pytest.mark.parametrize("program", COMMANDS)
def test_a_run_is_killed_in_every_stage_in_turn(checkout, tmp_path, program):
    (checkout.root / "changed.yaml").write_text("frames: {max_side: 700}")
    avatar, pid, temporary = checkout.results / "alice" / "avatar.safetensors", tmp_path / "pid", tmp_path / "tmp"
    temporary.mkdir()
    stages = ["frames", "landmarks", "cameras", "masks", "fit", "train", "evaluate", "report"]
    for name, death in zip(stages, cycle(DEATHS if program == "splatar" else reversed(DEATHS))):
        before = avatar.read_bytes() if name != "evaluate" else None
        run = checkout.start(*COMMANDS[program], QUICK_HANG=name, QUICK_PID=str(pid), TMPDIR=str(temporary))
        wait_until(lambda run=run: run.poll() is not None or (pid.exists() and pid.read_text()))
        stage = psutil.Process(int(pid.read_text()))
        family = [stage, *stage.children()]
        DEATHS[death](run, stage)
        said = run.communicate(timeout=60)[1]
        wait_until(lambda family=family: all(is_gone(member.pid) for member in family))
        assert run.returncode and "Traceback" not in said, said
        assert before in (None, avatar.read_bytes())
        if run.returncode != -signal.SIGKILL:
            assert (f"The {name} stage was killed" if death == "kill -9 of the stage" else "Interrupted") in said
            assert not litter(checkout.results, temporary), (name, death)
        pid.unlink()
    checkout.call(*COMMANDS[program], TMPDIR=str(temporary))
    assert not litter(checkout.results, temporary)
    assert checkout.stale("--config=changed.yaml") == {"alice": []}
    assert [(file.name, file.read_text()) for file in (checkout.root / "data" / "alice").iterdir()] == [
        ("take.MP4", "data/alice/take.MP4")
    ]


def test_a_lost_scene_or_an_emptied_file_within_a_folder_reruns_its_stage(checkout):
    alice = checkout.results / "alice"
    (alice / "scene.ply").unlink()
    assert checkout.stale()["alice"][0] == "train"
    (alice / "work" / "masks" / "masks.json").write_text("")
    assert checkout.stale()["alice"][0] == "masks"


@pytest.mark.slow
def test_an_output_that_outlasts_its_failed_rerun_is_still_out_of_date(checkout):
    wanted, file = "--set=outputs.animations={hi: {motion: wave}}", checkout.results / "alice/animations/hi.mp4"
    checkout.run("data", wanted)
    before, wanted = file.read_bytes(), wanted.replace("wave", "expressions")
    checkout.run("data", wanted, QUICK_CRASH="animation", status=1)
    assert file.read_bytes() == before
    assert checkout.stale(wanted) == {"alice": ["animation"]}


def test_results_replace_neither_a_namesakes_avatar_nor_a_folder_of_the_users(checkout):
    other = checkout.add_video("elsewhere/alice.mp4")
    shutil.rmtree(checkout.results / "alice" / "work")
    assert "holds the avatar of" in checkout.run(other, status=1).stderr
    notes = checkout.add_video("mine/alice/eval/notes.txt")
    assert "holds files that are not splatar's" in checkout.run(other, "--out=mine", status=1).stderr
    assert notes.exists()


def test_missing_inputs_and_model_files_come_in_one_error(checkout):
    said = checkout.run("a.mp4", "b.mp4", "--set=body={model: smplx, folder: none}", status=1).stderr
    assert said.count("Error") == 1
    assert all(name in said for name in ("a.mp4", "b.mp4", "SMPLX_MALE.npz"))


@pytest.mark.slow
@pytest.mark.parametrize("room", ["none", "some"])
def test_a_full_disk_gets_one_sentence_and_costs_no_avatar(checkout, tmp_path, room):
    # The results move to a small file system, and are copied back when the run has ended.
    fill = "cat /dev/zero > results/filler 2> /dev/null || true" if room == "none" else "true"
    script = f"""cp -a results kept; mount -t tmpfs -o size=3m none results; cp -a kept/. results; {fill}
        status=0; "$@" || status=$?; rm -rf kept results/filler; cp -a results kept; exit $status"""
    avatar, changed = Path("alice", "avatar.safetensors"), ("data", "--set=train.steps=7")
    before = (checkout.results / avatar).read_bytes()
    said = checkout.run(*changed, within=namespace(script), QUICK_BYTES_train="1000000", status=1).stderr
    assert said.splitlines()[-1].startswith("Error: There is no space left on the disk of") and "Traceback" not in said
    shutil.rmtree(checkout.results)
    (checkout.root / "kept").rename(checkout.results)
    assert (checkout.results / avatar).read_bytes() == before
    assert not litter(checkout.results)
    checkout.run(*changed)
    assert "steps=7" in (checkout.results / avatar).read_text()


@pytest.mark.slow
def test_a_run_needs_no_network_and_writes_neither_to_the_installation_nor_at_home(checkout, tmp_path):
    within = namespace(f"mount --bind -o ro {checkout.root} {checkout.root}", "--net")
    places = {"HOME": str(checkout.root), "XDG_CACHE_HOME": "", "SPLATAR_CACHE": str(tmp_path / "cache")}
    command = checkout.root / "data", f"--out={tmp_path / 'out'}"
    assert checkout.run(*command, within=within, cwd=tmp_path, **places).stdout.startswith("Done.")


def test_the_first_run_compiled_kernels_ahead(built):
    assert len(list((built.root / "cache" / "kernels").glob(".rehearsed-*"))) == 1
