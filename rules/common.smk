# The plan, the folders and the helpers that all rules share.

import os
import sys

from snakemake.settings.types import DeploymentMethod

from splatar.cli.messages import plain_errors
from splatar.cli.pipeline.cache import CACHE_VARIABLE, cache_folder
from splatar.cli.pipeline.conda import environment_file
from splatar.cli.pipeline.failures import FailureWitness
from splatar.cli.pipeline.gpus import local_gpus
from splatar.cli.pipeline.plan import REQUEST_VARIABLE, Plan, driver_key
from splatar.cli.pipeline.recipes import recipe_key
from splatar.cli.pipeline.stages import STAGES
from splatar.cli.pipeline.subjects import SUMMARY_CSV, SUMMARY_HTML
from splatar.cli.pipeline.summary import summarise, summary_stamp
from splatar.settings.layers import as_layer

with plain_errors():
    PLAN = Plan.for_snakefile(config)
    PLAN.link_folders()
    if workflow.is_main_process:
        PLAN.check()

if not PLAN.subjects:
    logger.warning("There is no video in data/<subject>/ yet; see data/README.md.")

SUBJECT = PLAN.results / "{subject}"
WORK = SUBJECT / "work"
LOGS = SUBJECT / "logs"
BENCHMARKS = SUBJECT / "benchmarks"

if DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method:
    with plain_errors():
        PYTHON, ENVIRONMENT = "python", str(environment_file())
else:
    PYTHON, ENVIRONMENT = sys.executable, os.path.join(workflow.basedir, "envs", "splatar.yaml")

os.environ[CACHE_VARIABLE] = str(cache_folder())
GPUS = [] if workflow.remote_exec else local_gpus()
JOB_FUNCTIONS = os.path.join(workflow.basedir, "workflow", "scripts", "job.sh")
shell.prefix("set -euo pipefail; source {JOB_FUNCTIONS:q} {PYTHON:q} {GPUS:q}; ")

CONDITIONS = {}  # stage: the function of a subject's settings that says whether it runs
DOWNLOADS = {}  # stage: the function that fetches what it needs
EXTRA_OUTPUTS = []


wildcard_constraints:
    subject="[^/]+",
    stage="|".join(STAGES),
    variant=r"[\w-]+",


def settings_of(wildcards):
    return PLAN.settings(wildcards.subject, wildcards.get("variant"))


def run_if(stage, condition):
    """Declare that a stage runs only for subjects whose settings meet the condition."""
    CONDITIONS[stage] = condition


def on_request(stage):
    """Declare that a stage runs only when a target asks for its output."""
    run_if(stage, lambda settings: False)


def also_make(function):
    """Add to the default target what `function` lists for a subject's settings: paths in the subject's folder."""
    EXTRA_OUTPUTS.append(function)


def stages_of(subject):
    settings, until, stages = PLAN.settings(subject), PLAN.subjects[subject].until, list(STAGES)
    stages = stages[: stages.index(until) + 1] if until else stages
    return [stage for stage in stages if workflow.is_rule(stage) and CONDITIONS.get(stage, bool)(settings)]


def if_run(stage, path):
    """An input that is `path` if the stage runs for this subject, and otherwise nothing."""
    return lambda wildcards: str(path).format_map(wildcards) if stage in stages_of(wildcards.subject) else []


def option(name):
    """A param that is `--NAME=PATH` for each path of the input `name`, which may have none."""

    def options(wildcards, input):
        paths = input[name]
        return [f"--{name.replace('_', '-')}={path}" for path in ([paths] if isinstance(paths, str) else paths)]

    return options


def for_subjects(path, **wildcards):
    return expand(str(path), subject=PLAN.avatars(), **wildcards)


def add_variant(name, changes):
    """Name a change of settings, such as {"train.steps": 10}, that applies wherever {variant} is that name."""
    PLAN.variants[name] = as_layer(changes)


def recipe_path(subject, stage, variant=None):
    key = recipe_key(PLAN.recipe(subject, stage, variant))
    return str(WORK / "recipes" / (f"{stage}.{variant}" if variant else stage) / f"{key}.yaml").format(subject=subject)


def recipe(stage):
    return lambda wildcards: recipe_path(wildcards.subject, stage, wildcards.get("variant"))


def recipe_text(wildcards):
    return PLAN.recipe(wildcards.subject, *wildcards.label.split("."))


def download(stage, function, when=bool):
    """An input that has `function`, a dotted name, called first on the machine that runs Snakemake."""
    DOWNLOADS[stage] = function
    note = str(WORK / "downloads" / stage)
    return lambda wildcards: note.format_map(wildcards) if when(settings_of(wildcards)) else []


def download_recipe(wildcards):
    return recipe_path(wildcards.subject, wildcards.stage)


def download_function(wildcards):
    return DOWNLOADS[wildcards.stage]


def growing(amount):
    """A resource that doubles on each retry. `amount` is a number, or a function of the subject's settings."""
    return lambda wildcards, attempt: (amount(settings_of(wildcards)) if callable(amount) else amount) << attempt - 1


def gpu(when=bool):
    """The `gpu` resource of a stage that can use one, under the settings that meet `when`."""

    def count(wildcards):
        settings = settings_of(wildcards)
        offered = bool(GPUS) or workflow.non_local_exec  # A cluster without GPUs is for `device: cpu` to declare.
        return int(when(settings) and (settings.device == "cuda" or (settings.device == "auto" and offered)))

    return count


def driver_work(video):
    """The work folder of a driving video, which the plan takes as far as the fit."""
    return PLAN.results / driver_key(video) / "work"


def subject_video(wildcards):
    return PLAN.subjects[wildcards.subject].source


def subject_name(wildcards):
    return PLAN.subjects[wildcards.subject].name


def subject_label(wildcards):
    return {"subject": subject_name(wildcards)}


def training_memory(settings):
    """Megabytes: the program and the splats, and five bytes for each pixel of 16:9 frames that the person fills."""
    side, scene = settings.frames.max_side, settings.scene
    pixels = side**2 + scene.enabled * min(scene.max_side, side) ** 2
    return 2500 + (5 * settings.train.max_frames * pixels * 9 // 16 + scene.enabled * 2000 * scene.max_splats) // 10**6


def checkpoint_path(wildcards):
    """Not an output, which Snakemake would delete just when it is needed."""
    return str(WORK / "checkpoint.safetensors").format(subject=wildcards.subject)


def earlier_benchmarks(wildcards):
    """The report does not wait for the stages that the table of stages lists after it."""
    stages = stages_of(wildcards.subject)
    stages = stages[: stages.index("report")]
    return expand(str(BENCHMARKS / "{stage}.tsv"), subject=wildcards.subject, stage=stages)


def every_output(wildcards):
    """Snakemake remakes a missing file only if something asks for it, even though older results stand after it."""
    wanted = list(rules.summary.output) if PLAN.has_summary() else []
    for subject in PLAN.subjects:
        for stage in stages_of(subject):
            wanted += [str(path).format(subject=subject) for path in getattr(rules, stage).output]
            wanted.append(recipe_path(subject, stage))
        if not PLAN.subjects[subject].until:
            paths = [path for function in EXTRA_OUTPUTS for path in function(PLAN.settings(subject))]
            wanted += [str(PLAN.results / subject / path) for path in paths]
    return wanted


def limit_gpus():
    """Start no more GPU jobs than this machine has GPUs. Only now is it known whether the jobs run here."""
    if GPUS and workflow.local_exec and "gpu" not in workflow.global_resources:
        workflow.register_resource("gpu", len(GPUS))
        workflow.scheduler.global_resources["gpu"] = len(GPUS)  # register_resource leaves this copy as it was.


def summarise_the_rest():
    """A failed subject keeps the table's rule from running, but must not cost the others their table."""
    waiting = list(workflow.dag.needrun_jobs())
    if PLAN.failures() and any(job.name == "summary" for job in waiting):
        summarise(PLAN, unfinished={job.wildcards.subject for job in waiting if job.name == "evaluate"})


def show_outcome():
    if REQUEST_VARIABLE in os.environ:
        return  # `splatar run` says it, with the paths as the user wrote them.
    finished, failed = PLAN.outcome()
    for line in finished:
        logger.info(f"Done. {line}")
    for line in failed:
        logger.error(f"Error: {line}")


onstart:
    with plain_errors():
        PLAN.start()
    logger.addFilter(FailureWitness(PLAN.results))
    limit_gpus()


onsuccess:
    show_outcome()


onerror:
    summarise_the_rest()
    show_outcome()
