# The plan, the folders and the helpers that all rules share.

import os
import sys

from snakemake.settings.types import DeploymentMethod

from splatar.cli.messages import plain_errors
from splatar.cli.pipeline.plan import Plan
from splatar.cli.pipeline.recipes import recipe_key
from splatar.cli.pipeline.stages import STAGES
from splatar.settings.home import PACKAGE

with plain_errors():
    PLAN = Plan.for_snakefile(config)
    PLAN.link_folders()

if not PLAN.subjects:
    logger.warning("There is no video in data/<subject>/ yet; see data/README.md.")

SUBJECT = PLAN.results / "{subject}"
WORK = SUBJECT / "work"
LOGS = SUBJECT / "logs"
BENCHMARKS = SUBJECT / "benchmarks"
ENVIRONMENT = os.path.join(workflow.basedir, "envs", "splatar.yaml")

if DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method:
    PYTHON = "python"
    # For envs/splatar.post-deploy.sh.
    os.environ.update(SPLATAR_HOME=str(workflow.basedir), SPLATAR_PACKAGE=str(PACKAGE))
else:
    PYTHON = sys.executable

# `splatar` in a rule needs no activated environment, and `exec` lets the stage notice Snakemake's death.
shell.prefix('set -euo pipefail; splatar() {{ exec {PYTHON:q} -P -m splatar "$@"; }}; ')


wildcard_constraints:
    subject="[^/]+",
    stage="|".join(STAGES),


def recipe_path(subject, stage):
    key = recipe_key(PLAN.recipe(subject, stage))
    return str(WORK / "recipes" / stage / f"{key}.yaml").format(subject=subject)


def recipe(stage):
    return lambda wildcards: recipe_path(wildcards.subject, stage)


def recipe_text(wildcards):
    return PLAN.recipe(wildcards.subject, wildcards.stage)


def subject_video(wildcards):
    return PLAN.subjects[wildcards.subject].video


def subject_name(wildcards):
    return PLAN.subjects[wildcards.subject].name


def training_memory():
    """Megabytes: the program and the splats, and five bytes for each pixel of 16:9 frames that the person fills."""
    frames, train = PLAN.settings.frames, PLAN.settings.train
    return 2500 + 5 * train.max_frames * frames.max_side**2 * 9 // 16 // 10**6


def checkpoint_path(wildcards):
    """Not an output, which Snakemake would delete just when it is needed."""
    return str(WORK / "checkpoint.safetensors").format(subject=wildcards.subject)


def benchmark_options(wildcards, input):
    return [f"--benchmark={path}" for path in input.benchmarks]


def every_output():
    """Snakemake remakes a missing file only if something asks for it, even though older results stand after it."""
    patterns = [str(path) for stage in STAGES for path in getattr(rules, stage).output]
    recipes = [recipe_path(subject, stage) for subject in PLAN.subjects for stage in STAGES]
    return [*expand(patterns, subject=list(PLAN.subjects)), *recipes]


def show_outcome():
    finished, failed = PLAN.outcome()
    for line in finished:
        logger.info(f"Done. {line}")
    for line in failed:
        logger.error(f"Error: {line}")


onstart:
    with plain_errors():
        PLAN.start()


onsuccess:
    show_outcome()


onerror:
    show_outcome()
