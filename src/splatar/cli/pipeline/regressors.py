"""The regressors' stages, and their conda environments, which are built once from the files under envs/."""

import os
import shutil
import subprocess
from pathlib import Path

from splatar.body.files import refuse_without
from splatar.cli.pipeline.cache import cached
from splatar.cli.pipeline.digests import short_digest
from splatar.errors import SplatarError
from splatar.formats.atomic import write_text
from splatar.perceive.regressors.checkouts import checkout, chosen, conda, missing_for
from splatar.perceive.regressors.guesses import Regressor, guess_faces, guess_poses
from splatar.settings.body import RegressorSettings
from splatar.settings.cache import cache_folder
from splatar.settings.home import workflow_home


def run_deca(frames: Path, landmarks: Path, out: Path, regressors: RegressorSettings, device: str = "auto") -> None:
    guess_faces(frames, landmarks, _ready(regressors, "deca", device)).save(out)


def run_hand4whole(
    frames: Path, landmarks: Path, out: Path, regressors: RegressorSettings, device: str = "auto"
) -> None:
    guess_poses(frames, landmarks, _ready(regressors, "hand4whole", device)).save(out)


def build_environments(regressors: RegressorSettings, device: str) -> None:
    for name in chosen(regressors):
        _ready(regressors, name, device)


def _ready(regressors: RegressorSettings, name: str, device: str) -> Regressor:
    refuse_without(missing_for(regressors, name))
    return Regressor(name, regressors.python or _environment(name, device), checkout(regressors, name), device)


def _environment(name: str, device: str) -> Path:
    """Its Python."""
    recipe = workflow_home() / "envs" / f"{name}.yaml"
    # Conda picks torch for the GPUs that it sees, and a cluster's head node has none.
    variables = {"CONDA_OVERRIDE_CUDA": "12.9"} | dict(os.environ) if device == "cuda" else None
    key = short_digest(recipe.read_bytes() + bytes([device == "cuda"]))
    prefix = cache_folder() / "envs" / f"{name}-{key}"

    def build(note: Path) -> None:
        shutil.rmtree(prefix, ignore_errors=True)  # what a killed build left
        # Conda writes pip's list beside the recipe, whose own folder may be read-only.
        copy = shutil.copyfile(recipe, prefix.with_suffix(".yaml"))
        command = [str(conda()), "env", "create", "--yes", "--quiet", "--prefix", str(prefix), "--file", str(copy)]
        if subprocess.run(command, env=variables, stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT).returncode:
            raise SplatarError(f"Conda could not build {recipe}; build it yourself, and set regressors.python.")
        write_text(note, f"{recipe}\n")

    cached(prefix.with_suffix(".built"), build)
    return prefix / "bin" / "python"
