"""The manual's commands: the quick ones are run, and the others planned. A slow test runs those too."""

import os
import subprocess
import sys
import webbrowser
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from splatar.cli.main import app
from splatar.demo.rig import make_demo_rig
from splatar.settings.cache import cache_folder
from splatar.settings.load import gather, resolve

from ..fit.truth import demo_person
from ..forked import run_forked
from .inputs import VIDEOS, write_empty_models, write_false_rig, write_inputs, write_results
from .pages import ROOT, commands

# Of these, `test_references.py` checks the files, targets and options that they name.
OTHER_PROGRAMS = {"conda", "make", "npm", "pip", "pytest", "python", "source", "sudo"}
OURS = [command for command in commands() if command.words[0] in ("splatar", "snakemake") and not command.is_synopsis]
SMALL = {"animate": ["--size=64x64", "--speed=20"], "export": ["--texture-size=128"], "view": []}
TINY = {
    **{"frames.max_side": 320, "frames.max_count": 12, "fit.steps": 2, "avatar.max_splats": 40_000, "train.steps": 10},
    **{"train.alignments": 1, "scene.steps": 4, "eval.steps": 1, "eval.max_frames": 1, "caricature.steps": 4},
    **{"turntable.size": 64, "turntable.frame_count": 2},
}
# What asks for a GPU, a cluster, licensed files or a real dataset.
OUT_OF_REACH = ("--profile", "--workflow-profile", "stack=paper", "body.model=smplx")


def is_workflow(command):
    return command.words[0] == "snakemake" or command.words[1] == "run"


def is_quick(command):
    return command.words[1] in SMALL and not set(command.words) & set(VIDEOS)


def with_options(words, options):
    end = [*words, "--"].index("--")
    return [*words[:end], *options, *words[end:]]


def in_checkout(words):
    """The checkout's Snakefile, on the data in the current folder."""
    return with_options(words, [f"--snakefile={ROOT / 'Snakefile'}"]) if words[0] == "snakemake" else list(words)


def test_no_command_is_of_an_unknown_program():
    assert {command.words[0] for command in commands()} <= {"splatar", "snakemake", *OTHER_PROGRAMS}


@pytest.fixture(scope="module")
def bare_desk(demo, tmp_path_factory):
    """The inputs, no results, and an environment whose home has the licensed models' names."""
    folder = tmp_path_factory.mktemp("bare")
    write_inputs(folder, demo.video)
    write_false_rig(folder / "alice", demo.video)
    write_empty_models(folder)
    path = f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"
    return folder, os.environ | {"HOME": str(folder), "PATH": path, "SPLATAR_CACHE": str(cache_folder())}


@pytest.mark.parametrize("command", {one.words: one for one in OURS if is_workflow(one)}.values(), ids=str)
def test_a_dry_run_plans_an_avatar_or_prints_what_the_page_shows(command, bare_desk):
    done = run_forked(*with_options(in_checkout(command.words), ["--dry-run"]), cwd=bare_desk[0], env=bare_desk[1])
    if command.output:
        assert done.stdout + done.stderr == command.output
    else:
        assert done.returncode == 0, done.stderr
        assert "train" in done.stdout + done.stderr


@pytest.mark.parametrize("command", [one for one in OURS if is_quick(one)], ids=str)
def test_a_quick_command_writes_its_output(command, desk, monkeypatch):
    monkeypatch.chdir(desk)
    opened = []
    monkeypatch.setattr(webbrowser, "open", lambda address: opened.append(address) or True)
    words = command.words[1:]
    result = CliRunner().invoke(app, [*words, *SMALL[words[0]]], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    assert opened if words[0] == "view" else Path(words[words.index("--out") + 1]).stat().st_size


@pytest.mark.parametrize("command", [one for one in OURS if not is_workflow(one) and not is_quick(one)], ids=str)
def test_any_other_command_has_valid_options_and_settings(command):
    _, name, *arguments = command.words
    given = get_command(app).commands[name].make_context(name, arguments).params
    assert resolve(gather(given.get("preset"), None, given.get("overrides") or ()))


@pytest.mark.slow
@pytest.mark.parametrize("page", sorted({one.page for one in OURS if not one.output}))
def test_a_pages_commands_run_from_top_to_bottom(page, demo, tmp_path):
    runnable = [one for one in OURS if one.page == page and not one.output and not set(one.words) & set(OUT_OF_REACH)]
    if not runnable:
        pytest.skip("All of them need a GPU, a cluster or licensed files.")
    write_inputs(tmp_path, demo.video)
    if any("alice" in one.words for one in runnable):
        make_demo_rig(demo_person().body, tmp_path / "alice", (360, 480), 24)
    if not any(one.words[1] == "demo" for one in runnable):
        write_results(tmp_path, demo.results, ["demo"])
    (tmp_path / "tiny.yaml").write_text("".join(f"{key}: {value}\n" for key, value in TINY.items()))
    for command in runnable:
        option = "--configfile=tiny.yaml" if command.words[0] == "snakemake" else "--config=tiny.yaml"
        words = with_options(in_checkout(command.words), [] if is_quick(command) else [option])
        env = os.environ | {"BROWSER": "true"}
        done = subprocess.run([sys.executable, "-m", *words], cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, f"{command}\n{done.stderr[-2000:]}"
