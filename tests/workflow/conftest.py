"""A copy of the checkout whose stages are instant, so that the real Snakefile and commands can be run often."""

import os
import shutil
import signal
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

from splatar.cli.pipeline.stages import STAGES
from splatar.settings.home import workflow_home

from ..forked import run_forked

QUICK_BAKE = """
def bake_anny(out):
    with open(out, "a") as file:
        file.write("baked;")
"""


class Checkout:
    def __init__(self, root):
        self.root, self.results, self.package = root, root / "results", root / "src" / "splatar"

    def environment(self, variables):
        # No virtual environment on PATH: the rules must find their own Python.
        env = os.environ | {"PATH": os.defpath, "PYTHONPATH": str(self.root / "src")}
        return env | {"SPLATAR_CACHE": str(self.root / "cache"), **variables}

    def start(self, program, *arguments, cwd=None, within=(), **variables):
        return subprocess.Popen(
            [*within, Path(sys.executable).with_name(program), *arguments],
            cwd=cwd or self.root,
            env=self.environment(variables),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background shell passes on "ignore".
        )

    def call(self, *arguments, status=0, cwd=None, within=None, **variables):
        """In a fork, which starts sooner. With `within`, even if empty, as the installed command."""
        if within is None:
            done = run_forked(*arguments, cwd=cwd or self.root, env=self.environment(variables))
        else:
            process = self.start(*arguments, cwd=cwd, within=within, **variables)
            printed = process.communicate(timeout=200)
            done = subprocess.CompletedProcess(arguments, process.returncode, *printed)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def run(self, *arguments, **options):
        return self.call("splatar", "run", *arguments, **options)

    def stale(self, *arguments):
        """The stages that would run, by subject."""
        lines = [line.rpartition(": ") for line in self.run("data", "--dry-run", *arguments).stdout.splitlines()]
        return {name: [] if s == "up to date" else s.removeprefix("would run ").split(", ") for name, _, s in lines}

    def add_video(self, path, content=None):
        video = self.root / path
        video.parent.mkdir(parents=True, exist_ok=True)
        video.write_text(content or path)
        return video


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A checkout in which plain `snakemake` has turned data/alice into results/alice."""
    checkout = Checkout(tmp_path_factory.mktemp("checkout"))
    shutil.copy(workflow_home() / "Snakefile", checkout.root)
    for folder in ("src", "rules", "envs", "workflow", "config", "profiles"):
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(workflow_home() / folder, checkout.root / folder, symlinks=True, ignore=ignore)
    shutil.copy(Path(__file__).with_name("quick_stage.py"), checkout.root / "src")
    (checkout.package / "body" / "anny" / "__init__.py").write_text(QUICK_BAKE)
    (checkout.package / "train" / "rehearsal.py").write_text("def rehearse(): pass")
    sources = defaultdict(lambda: "import quick_stage\n")
    for name, stage in STAGES.items():
        if name != "body":
            sources[stage.module] += f"def {stage.function}(**arguments): quick_stage.run({name!r}, arguments)\n"
    for module, source in sources.items():
        (checkout.root / "src" / f"{module.replace('.', '/')}.py").write_text(source)
    checkout.add_video("data/alice/take.MP4")
    checkout.call("snakemake", "--cores", "2", within=())
    return checkout


@pytest.fixture
def checkout(built, tmp_path):
    """A copy of `built` to change. Snakemake's own records stay behind, as when a user moves the results."""
    shutil.copytree(built.root, tmp_path / "copy", symlinks=True, ignore=shutil.ignore_patterns(".snakemake"))
    return Checkout(tmp_path / "copy")
